package project

import (
	"path/filepath"
	"strings"

	"paddock/capability"
	"paddock/sandbox/paths"
)

// Relative returns a path that lies under top as one that starts with [capability.Project],
// and so means the same in each checkout. Any other path stays as it is.
func Relative(path, top string) string {
	if top == "" || top == "/" || !paths.Within(path, top) {
		return path
	}
	return capability.Project + path[len(top):]
}

// Absolute undoes [Relative]. Without a top, a relative path stays as it is.
func Absolute(path, top string) string {
	if rest, ok := strings.CutPrefix(path, capability.Project); ok && top != "" {
		return filepath.Join(top, rest)
	}
	return path
}
