package export

import (
	"strings"
	"testing"

	"paddock/manifest"
	"paddock/supervisor/project"
)

func TestAFileThatWasEditedBadlySaysWhere(t *testing.T) {
	for text, want := range map[string]string{
		"{\r\n\"paddock\": 1,\r\n<<<<<<< HEAD\r\n":                           "line 3",
		`{"paddock": 1, "plugins": [{"name": "a", "disabled_tool": ["b"]}]}`: `"disabled_tool"`,
	} {
		if _, err := Read(nil, strings.NewReader(text), project.Place{}, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}

func TestASourceWithATokenIsNotExported(t *testing.T) {
	for source, refused := range map[string]bool{
		"https://example.com/a.zip?private_token=made-up":  true,
		"npm:@a/b@https://example.com/b.tgz?token=made-up": true,
		"https://example.com/ghp_madeUp0123456789/a.zip":   true,
		"https://example.com/a.zip?ref=main":               false,
	} {
		if err := (Plugin{Terms: Terms{Source: source}}).checkForTokens(); (err != nil) != refused {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestAPasswordInAServersWordsIsNotExported(t *testing.T) {
	for _, server := range []manifest.Server{
		{Env: map[string]string{"DB_PW": "made-up"}}, {Env: map[string]string{"DB_PW": "made${cd}up"}},
		{Args: []string{"--pass=made-up"}}, {Args: []string{"-c", "DB_PW=made-up server"}},
	} {
		if err := (Plugin{Terms: Terms{Server: &manifest.Plugin{Servers: []manifest.Server{server}}}}).checkForTokens(); err == nil {
			t.Errorf("%v passed", server)
		}
	}
}
