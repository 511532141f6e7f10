package policy

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestCredentialsAreHiddenWhereverTheyAreKept(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	for link, target := range map[string]string{
		".aws/credentials": "../dotfiles/aws", ".ssh/keys/id_ed25519": home + "/dotfiles/key", ".config/gh/hosts.yml": "../../dotfiles/gh.yml",
		".ssh/home": "..", ".docker/cli-plugins/compose": "/usr/bin/env",
	} {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(home+"/"+link), 0o700), os.Symlink(target, home+"/"+link))
	}
	if err != nil {
		t.Fatal(err)
	}
	protected := Protect([]string{home}, func(string) string { return "" }, "/state", "/bin/paddock")
	for path, hidden := range map[string]bool{
		"dotfiles/aws": true, "dotfiles/key": true, "dotfiles/gh.yml": true, "dotfiles/vimrc": false, "snap/go/current": false,
		"snap/firefox/common/.mozilla": true, ".var/app/org.mozilla.firefox": true, ".config/mozilla/firefox": true,
		".config/Code - Insiders/User/mcp.json": true, ".config/VSCodium/User": true,
	} {
		if _, covered := protected.Covers(home+"/"+path, false); covered != hidden {
			t.Errorf("%s: hidden is %v", path, covered)
		}
	}
	if _, covered := protected.Covers("/usr/bin/env", false); covered {
		t.Error("a link hides a program of the system's")
	}
}
