package paths

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestLinksOnTheWayAreProtectedToo(t *testing.T) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	for link, target := range map[string]string{"config": "dotfiles", "dotfiles": root + "/real", "loop": "loop"} {
		if err := os.Symlink(target, root+"/"+link); err != nil {
			t.Fatal(err)
		}
	}
	got := slices.Compact(WithTargets([]string{root + "/config/key", root + "/loop"}))
	if want := []string{root + "/config/key", root + "/dotfiles/key", root + "/real/key", root + "/loop"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
