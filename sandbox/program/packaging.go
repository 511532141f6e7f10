package program

import (
	"fmt"
	"path/filepath"
	"strings"
)

// checkPackaging refuses a program that starts through a service or a mount, which no confined process can use.
func checkPackaging(path, target, head string) error {
	var kind, remedy string
	switch name := filepath.Base(path); {
	case filepath.Base(target) == "snap" && name != "snap", isScript(target) && strings.Contains(head, "exec /snap/bin/"):
		kind, remedy = "a snap", "install it another way, or name its own file under /snap/NAME/current"
	case isScript(target) && strings.Contains(head, "exec /usr/bin/flatpak run"):
		kind, remedy = "a Flatpak", "install it another way"
	case len(head) > 10 && strings.HasPrefix(head, "\x7fELF") && head[8:10] == "AI":
		kind, remedy = "an AppImage", "unpack it with --appimage-extract, and name the AppRun that this makes"
	case strings.HasPrefix(head, "MZ") && strings.EqualFold(filepath.Ext(target), ".exe"):
		kind, remedy = "a Windows program", "install its Linux version"
	default:
		return nil
	}
	return fmt.Errorf("%s is %s, which cannot start in Paddock's sandbox; %s", path, kind, remedy)
}
