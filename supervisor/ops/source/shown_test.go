package source

import "testing"

func TestShownHoldsNoToken(t *testing.T) {
	for location, want := range map[string]string{
		"https://me:hunter2@example.com/p.zip?token=hunter2": "https://example.com/p.zip?…",
		"https://example.com/p.zip":                          "https://example.com/p.zip",
		"/plugins/why?":                                      "/plugins/why?",
	} {
		if got := Shown(location); got != want {
			t.Errorf("Shown(%q) = %q, want %q", location, got, want)
		}
	}
}
