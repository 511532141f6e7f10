package fsrules

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The layout must agree with the plain statement of a policy, and Landlock's
// rules must never give more than that.
func TestLayoutFollowsTheGrants(t *testing.T) {
	abi, err := ABI()
	if err != nil {
		t.Skip(err)
	}
	root, _ := filepath.EvalSymlinks(t.TempDir())
	paths := []string{root}
	for i := 0; len(paths) < 15; i++ {
		paths = append(paths, paths[i]+"/a", paths[i]+"/ab")
	}
	for _, path := range paths {
		if err := os.MkdirAll(path, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	under := func(path string, roots []string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(path+"/", root+"/") })
	}
	some := rapid.SliceOfN(rapid.SampledFrom(paths), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		g := Grants{Read: some.Draw(t, "read"), Write: some.Draw(t, "write"), Hidden: some.Draw(t, "hidden"), Frozen: some.Draw(t, "frozen")}
		ruleset, err := NewRuleset(abi)
		if err != nil {
			t.Fatal(err)
		}
		defer ruleset.Close()
		layout := Arrange(g)
		if err := layout.Fill(ruleset); err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			for right, want := range []bool{
				Read:  under(path, slices.Concat(g.Read, g.Write)) && !under(path, g.Hidden),
				Write: under(path, g.Write) && !under(path, slices.Concat(g.Hidden, g.Frozen)),
			} {
				if allowed, enforced := layout.Allows(Right(right), path), layout.Enforced(Right(right), path); allowed != want || enforced && !want {
					t.Fatalf("right %d at %s: allowed %v, enforced %v, want %v", right, path, allowed, enforced, want)
				}
			}
		}
	})
}

func TestPrivateFilesAreFoundToADepth(t *testing.T) {
	root := t.TempDir()
	for name, mode := range map[string]os.FileMode{"bin/backup": 0o700, "bin/tool": 0o755, "bin/deep/key": 0o600} {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Chmod(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0), os.Chmod(path, mode)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Chmod(root+"/bin", 0o755); err != nil {
		t.Fatal(err)
	}
	for depth, want := range [][]string{1: nil, 2: {root + "/bin/backup"}, 3: {root + "/bin/backup", root + "/bin/deep/key"}} {
		if got := privateIn(root, depth); !slices.Equal(got, want) {
			t.Errorf("to depth %d: %q, want %q", depth, got, want)
		}
	}
}
