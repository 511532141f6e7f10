package state

import (
	"os"
	"path/filepath"
	"strings"

	"paddock/sandbox/program"
	"paddock/supervisor/project"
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

// Absolute is [AbsoluteFrom] the current folder.
func Absolute(path string) string { return AbsoluteFrom(".", path) }

// FinderIn finds programs as the person's shell would in dir.
func FinderIn(dir string) program.Finder {
	return program.Finder{Path: os.Getenv("PATH"), Home: UserHome(), Dir: Absolute(dir), Environ: os.Environ()}
}

// UserHome returns the real path of the person's home folder, or nothing if they have none.
func UserHome() string {
	if homes := project.Homes(); len(homes) > 0 {
		return homes[0]
	}
	return ""
}

// RealPath returns the absolute path, with no links, of something that exists.
func RealPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
