package tree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder makes files, and a link for each content that starts with "-> ".
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() { must(t, Remove(dir)) })
	for name, content := range files {
		file := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, file))
		} else {
			must(t, os.WriteFile(file, []byte(content), 0o644))
		}
	}
	return dir
}

func list(t *testing.T, dir string) Listing {
	t.Helper()
	listing, err := List(t.Context(), dir)
	must(t, err)
	return listing
}

func wantModes(t *testing.T, dir string, modes map[string]fs.FileMode) {
	t.Helper()
	for name, want := range modes {
		var got fs.FileMode
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			got = info.Mode() & 0o700
		}
		if got != want {
			t.Errorf("%s has mode %o; want %o", name, got, want)
		}
	}
}

func TestCopy(t *testing.T) {
	from := folder(t, map[string]string{
		"a/big": strings.Repeat("x", 300<<10), "a/empty": "", "a/link": "-> ../run", "run": "#!/bin/sh\n", ".git/HEAD": "x", "a/.DS_Store": "x",
	})
	to := filepath.Join(folder(t, nil), "copy")
	hash, err := Copy(t.Context(), from, to)
	must(t, err)
	if hash != list(t, from).Hash() || hash != list(t, to).Hash() {
		t.Error("the copy's hash is not that of both folders")
	}
	wantModes(t, to, map[string]fs.FileMode{".": 0o500, "a": 0o500, "a/big": 0o400, "a/link": 0o500, ".git": 0, "a/.DS_Store": 0})
	if _, err := Copy(t.Context(), from, to); !errors.Is(err, fs.ErrExist) || len(list(t, to)) != 4 {
		t.Errorf("copying over a package: %v", err)
	}
}

func TestCopyRefuses(t *testing.T) {
	pipe, huge := folder(t, nil), folder(t, map[string]string{"f": ""})
	must(t, syscall.Mkfifo(filepath.Join(pipe, "p"), 0o600))
	must(t, os.Truncate(filepath.Join(huge, "f"), MaxBytes+1))
	for dir, want := range map[string]string{
		folder(t, map[string]string{"l": "-> /absent"}):                    "outside the package",
		folder(t, map[string]string{"a/l": "-> ../../x"}):                  "outside the package",
		folder(t, map[string]string{"a/up": "-> ..", "l": "-> a/up/../x"}): "outside the package",
		folder(t, map[string]string{"a\x1b[2J": ""}):                       "control character",
		pipe: "pipe",
		huge: "4 GiB",
	} {
		parent := folder(t, nil)
		_, err := Copy(t.Context(), dir, filepath.Join(parent, "copy"))
		if left, _ := os.ReadDir(parent); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("got %v, leaving %v; want %q", err, left, want)
		}
	}
	dir := folder(t, map[string]string{"state/secrets": "x"})
	if _, err := Copy(t.Context(), dir, filepath.Join(dir, "state", "copy")); err == nil {
		t.Error("a package was copied into itself")
	}
}

func TestInterruptedWriteLeavesNothing(t *testing.T) {
	entries, err := Entries(t.Context(), folder(t, map[string]string{"a/b": "x"}))
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	parent := folder(t, nil)
	_, err = Write(ctx, entries, filepath.Join(parent, "copy"))
	if left, _ := os.ReadDir(parent); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("got %v, leaving %v", err, left)
	}
}

func TestHashAndDiff(t *testing.T) {
	before := folder(t, map[string]string{"same": "x", "content": "1", "mode": "x", "link": "-> same", "old": "x"})
	after := folder(t, map[string]string{"same": "x", "content": "2", "mode": "x", "link": "-> mode", "new": "x"})
	must(t, os.Chmod(filepath.Join(after, "mode"), 0o755))
	a, b := list(t, before), list(t, after)
	want := []Change{{"content", Changed}, {"link", Changed}, {"mode", Changed}, {"new", Added}, {"old", Removed}}
	if got := Diff(a, b); !reflect.DeepEqual(got, want) || len(Diff(a, a)) > 0 {
		t.Errorf("Diff = %+v", got)
	}
	for i := range a {
		if same := a[i:i+1].Hash() == b[i:i+1].Hash(); same != (a[i].Path == "same") {
			t.Errorf("%s: equal hashes is %v", a[i].Path, same)
		}
	}
}

func TestSeal(t *testing.T) {
	outside := folder(t, map[string]string{"python": "x"})
	dir := folder(t, map[string]string{"bin/python": "-> " + outside + "/python", "lib": "-> " + outside, "a": "#!/bin/sh", "._a": "x"})
	hash, err := Seal(t.Context(), dir)
	must(t, err)
	if again, _ := Hash(t.Context(), dir); hash != again {
		t.Error("Seal and Hash disagree")
	}
	wantModes(t, dir, map[string]fs.FileMode{".": 0o500, "bin": 0o500, "a": 0o500, "._a": 0})
	must(t, Unseal(dir))
	wantModes(t, dir, map[string]fs.FileMode{".": 0o700, "a": 0o700})
	must(t, Remove(dir))
	wantModes(t, outside, map[string]fs.FileMode{".": 0o700, "python": 0o600})
}

func TestAnEnvironmentThatAPackageCanHoldIsShipped(t *testing.T) {
	dir := t.TempDir()
	must(t, errors.Join(os.MkdirAll(dir+"/venv/a/b", 0o755), os.Symlink("a/b", dir+"/venv/bin"), os.Symlink("../../../main.py", dir+"/venv/a/b/python")))
	shipped, err := Shipped(t.Context(), dir, nil)
	if must(t, errors.Join(err, Check(shipped))); len(shipped) != 5 {
		t.Errorf("got %v, want three folders and two links", shipped)
	}
}
