package session

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileBehindALinkIsNotTakenForWatched(t *testing.T) {
	folder, err := filepath.EvalSymlinks(t.TempDir())
	if err = errors.Join(err, os.Mkdir(folder+"/one", 0o700), os.WriteFile(folder+"/one/plain", nil, 0o600),
		os.Symlink("one", folder+"/current"), os.Symlink("../current/plain", folder+"/one/linked")); err != nil {
		t.Fatal(err)
	}
	changes := notices{heard: func() {}}
	defer changes.close()
	for file, want := range map[string]bool{"one/plain": true, "one/missing": true, "missing/file": true, "one/linked": false, "current/plain": false} {
		if got := changes.watchFor(folder + "/" + file); got != want {
			t.Errorf("%s: got %v", file, got)
		}
	}
}
