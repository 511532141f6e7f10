// Package paths compares clean, absolute paths, and follows their links. Any room may import it.
package paths

import (
	"slices"
	"strings"
)

// Within reports whether path is folder or lies under it.
func Within(path, folder string) bool {
	return strings.HasPrefix(path, folder) && endsAt(path, folder)
}

// WithinFold is [Within] for a file system that may ignore case.
func WithinFold(path, folder string) bool {
	return len(path) >= len(folder) && endsAt(path, folder) && strings.EqualFold(path[:len(folder)], folder)
}

// WithinAny reports whether path is [WithinFold] one of the folders.
func WithinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return WithinFold(path, folder) })
}

func endsAt(path, folder string) bool {
	return len(path) == len(folder) || folder == "/" || path[len(folder)] == '/'
}
