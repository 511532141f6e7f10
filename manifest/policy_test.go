package manifest

import (
	"os"
	"strings"
	"testing"
)

func loadPolicy(t testing.TB, text string) (Policy, error) {
	file := t.TempDir() + "/policy.toml"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadPolicy(file, func(string) error { return nil })
}

func TestAMistakeInAPolicyIsNeverIgnored(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                                         "it is empty",
		"deny = [\n'terminal',\n'termnal']":           "policy.toml:3: deny",
		"[limits]\ndeny = 'terminal'":                 "move it above the first [table]",
		"limits.disk_mb = 0":                          "from 1 to",
		"questions = 'no'":                            "questions",
		"sources = 'catalog:ours/*'":                  "write its address",
		"sources = 'example.com/*'":                   "is no source",
		"publishers = 'me'":                           "not a minisign public key",
		"publishers = []\nrequire_signatures = false": "remove one of the two",
	} {
		if _, err := loadPolicy(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAnEmptyListAllowsNothing(t *testing.T) {
	policy, err := loadPolicy(t, "\ufeffsources = []\r\npublishers = []\r\nquestions = true")
	if err != nil || policy.Sources == nil || policy.Publishers == nil || !policy.RequireSignatures || policy.NoQuestions {
		t.Errorf("got %+v, %v", policy, err)
	}
}

func TestSourcePatterns(t *testing.T) {
	for _, test := range []struct{ pattern, matches, others string }{
		{"npm:@corp/*", "npm:@corp/a", "npm:@corps/a npm:corp"},
		{"npm:a.b", "npm:a.b", "npm:axb npm:a.bc"},
		{"https://*.corp.test/*", "https://a.corp.test/b/c", "https://evil.test/.corp.test/ https://evil.test#.corp.test/ https://a.corp.test.evil.test/"},
		{"https://git.test/corp/*", "https://git.test/corp/a", "https://git.test/corp/../evil https://git.test/corp/%2E%2E/evil"},
		{"command:/opt/*", "command:/opt/a/b", "command:/opt/../tmp/a"},
	} {
		for want, sources := range map[bool]string{true: test.matches, false: test.others} {
			for source := range strings.FieldsSeq(sources) {
				if SourcePattern(test.pattern).Matches(source) != want {
					t.Errorf("%s and %s: want %v", test.pattern, source, want)
				}
			}
		}
	}
}
