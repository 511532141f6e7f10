package ops

import (
	"os"
	"path/filepath"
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
