package client

import (
	"go/format"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock/capability/host"
)

func files(t *testing.T, language string) map[string]string {
	t.Helper()
	texts, err := Files(language)
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

func TestEachClientCallsEveryMethod(t *testing.T) {
	for _, language := range Languages() {
		var all string
		for _, text := range files(t, language) {
			all += text
		}
		for _, m := range host.Methods() {
			if !strings.Contains(all, `"`+m.Name+`"`) && !strings.Contains(all, "paddock_call "+m.Name+" ") {
				t.Errorf("the client in %s lacks %s", language, m.Name)
			}
		}
	}
}

func TestTheGoClientIsFormatted(t *testing.T) {
	for name, text := range files(t, "go") {
		if formatted, err := format.Source([]byte(text)); err != nil || string(formatted) != text {
			t.Errorf("gofmt would change %s: %v", name, err)
		}
	}
}

func TestTheExamplesClientsAreCurrent(t *testing.T) {
	dirs, _ := filepath.Glob("../../../examples/*")
	used := map[string]bool{}
	for _, dir := range dirs {
		for _, language := range In(os.DirFS(dir)) {
			used[language] = true
			for name, want := range files(t, language) {
				if got, _ := fs.ReadFile(os.DirFS(dir), name); string(got) != want {
					t.Errorf("%s is out of date; run go run ./cmd/paddock generate examples/%s", name, filepath.Base(dir))
				}
			}
		}
	}
	if len(used) != len(Languages()) {
		t.Errorf("the examples use only %v of %v", used, Languages())
	}
}
