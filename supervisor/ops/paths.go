package ops

import (
	"errors"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"paddock/sandbox/program"
)

// AbsoluteFrom expands a path as the person's shell would have in dir.
func AbsoluteFrom(dir, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(UserHome(), path[1:])
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if expanded, err := filepath.Abs(path); err == nil {
		return expanded
	}
	return path
}

func absolute(path string) string { return AbsoluteFrom(".", path) }

// FinderIn finds programs as the person's shell would in dir.
func FinderIn(dir string) program.Finder {
	return program.Finder{Path: os.Getenv("PATH"), Home: UserHome(), Dir: absolute(dir)}
}

func newFinder() program.Finder { return FinderIn(".") }

// UserHome returns the real path of the person's home folder, or nothing if they have none.
func UserHome() string {
	if homes := userHomes(); len(homes) > 0 {
		return homes[0]
	}
	return ""
}

// userHomes returns $HOME and the account's own home, which hold credentials
// even when they differ, as they do under sudo.
func userHomes() []string {
	candidates := []string{os.Getenv("HOME")}
	if account, err := user.Current(); err == nil {
		candidates = append(candidates, account.HomeDir)
	}
	var homes []string
	for _, home := range candidates {
		if filepath.IsAbs(home) {
			homes = append(homes, realPrefix(home))
		}
	}
	return slices.Compact(homes)
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// realPrefix resolves the links in as much of an absolute path as exists.
func realPrefix(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == "/" {
		return resolved
	}
	path = filepath.Clean(path)
	return filepath.Join(realPrefix(filepath.Dir(path)), filepath.Base(path))
}

// writeNew makes a private file, whole or not at all, where there is none.
func writeNew(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}
