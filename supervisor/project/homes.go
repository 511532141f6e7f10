package project

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
)

// Homes returns $HOME and the account's own home, which hold credentials
// even when they differ, as they do under sudo.
func Homes() []string {
	candidates := []string{os.Getenv("HOME")}
	if account, err := user.Current(); err == nil {
		candidates = append(candidates, account.HomeDir)
	}
	var homes []string
	for _, home := range candidates {
		if filepath.IsAbs(home) {
			homes = append(homes, RealPrefix(home))
		}
	}
	return slices.Compact(homes)
}

// RealPrefix resolves the links in as much of an absolute path as exists.
func RealPrefix(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == "/" {
		return resolved
	}
	path = filepath.Clean(path)
	return filepath.Join(RealPrefix(filepath.Dir(path)), filepath.Base(path))
}
