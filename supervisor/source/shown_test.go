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

func TestAListedCatalogShowsNoCredential(t *testing.T) {
	catalogs := Catalogs(t.TempDir())
	if err := catalogs.shelf().put("shop", Catalog{Name: "shop", Location: "https://me:made-up@localhost/shop?token=made-up"}); err != nil {
		t.Fatal(err)
	}
	if listed, err := catalogs.List(); err != nil || len(listed) != 1 || listed[0].Location != "https://localhost/shop?…" {
		t.Errorf("got %v, %v", listed, err)
	}
}
