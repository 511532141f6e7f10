package walk

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"
)

type failer interface {
	Fatal(...any)
	Fatalf(string, ...any)
}

func write(t failer, root, path, text string) {
	path = filepath.Join(root, path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestAgreesWithGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	root := t.TempDir()
	git := func(t failer, dir string, args ...string) string {
		command := exec.Command("git", args...)
		command.Dir, command.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		output, err := command.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(output)
	}
	git(t, root, "init")
	var paths []string
	for _, folder := range []string{"", "a/", "a/b/", "b/", "b/a/b/"} {
		for _, name := range []string{"x", "x.log", "y.o", "{x}", "#x", "x ", "é"} {
			paths = append(paths, folder+name)
			write(t, root, folder+name, "")
		}
	}
	patterns := strings.Split(`a|b|x|*|*.log|x*|?|*.[oa]|[!x]*|{x}|\#x|#x|x\ |x  |a/b|a/*|a/**|**/b|**/x|a/**/x|b/**/b|*/x|é`, "|")
	rule := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!", "/", "!/"}).Draw(t, "start") + rapid.SampledFrom(patterns).Draw(t, "pattern") +
			rapid.SampledFrom([]string{"\n", "\n", "/\n", "\r\n"}).Draw(t, "end")
	})
	tree, ctx := Tree{Root: root}, t.Context()
	rapid.Check(t, func(t *rapid.T) {
		for _, file := range []string{".gitignore", "a/.gitignore", ".git/info/exclude"} {
			write(t, root, file, "\ufeff"+strings.Join(rapid.SliceOfN(rule, 0, 3).Draw(t, file), ""))
		}
		want := strings.FieldsFunc(git(t, root, "ls-files", "-z", "--others", "--exclude-standard"), func(r rune) bool { return r == 0 })
		found, err := tree.Find(ctx, ".", func(e Entry) bool { return !e.Folder })
		var got []string
		for _, entry := range found {
			got = append(got, entry.Path)
		}
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			t.Fatalf("found %q, %v; git lists %q", got, err, want)
		}
		if path := rapid.SampledFrom(paths).Draw(t, "path"); tree.Ignores(path, false) == slices.Contains(want, path) {
			t.Fatalf("Ignores(%q) disagrees with git, which lists %q", path, want)
		}
	})
}

func TestRulesAroundAWorkspace(t *testing.T) {
	root := t.TempDir()
	write(t, root, ".git/HEAD", "")
	write(t, root, "app/gone/.keep", "")
	tree := Tree{Root: filepath.Join(root, "app")}
	for rules, want := range map[string]bool{"/app/gone/*/x": true, "/gone": false, "*": false} {
		write(t, root, ".gitignore", rules)
		if got := tree.Ignores("gone/removed/x", false); got != want {
			t.Errorf("under %q, ignored is %v", rules, got)
		}
	}
}

func FuzzShortcutsChangeNoMatch(f *testing.F) {
	f.Add("a/**/b.go", "a/b.go")
	f.Add("*.{go,md}", "x.md")
	f.Fuzz(func(t *testing.T, pattern, path string) {
		parseRules(pattern)
		glob, err := ParseGlob("/" + pattern)
		if err != nil || len(pattern) > 20 || !filepath.IsLocal(path) || path != filepath.Clean(path) || strings.ToValidUTF8(pattern+" "+path, "") != pattern+" "+path {
			return
		}
		if want := doublestar.MatchUnvalidated(pattern, path); glob.Match(path) != want {
			t.Errorf("%q on %q: want %v", pattern, path, want)
		}
	})
}
