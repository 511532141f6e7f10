package team

import "testing"

func TestASourceWithATokenIsNotExported(t *testing.T) {
	for source, refused := range map[string]bool{
		"https://example.com/a.zip?private_token=made-up": true,
		"https://example.com/a.zip?ref=main":              false,
	} {
		if err := (Plugin{Terms: Terms{Source: source}}).checkForTokens(); (err != nil) != refused {
			t.Errorf("%s: got %v", source, err)
		}
	}
}
