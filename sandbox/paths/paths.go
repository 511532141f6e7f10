// Package paths compares clean, absolute paths. Any room may import it.
package paths

import "strings"

// Within reports whether path is folder or lies under it.
func Within(path, folder string) bool {
	return strings.HasPrefix(path, folder) && endsAt(path, folder)
}

// WithinFold is [Within] for a file system that may ignore case.
func WithinFold(path, folder string) bool {
	return len(path) >= len(folder) && endsAt(path, folder) && strings.EqualFold(path[:len(folder)], folder)
}

func endsAt(path, folder string) bool {
	return len(path) == len(folder) || folder == "/" || path[len(folder)] == '/'
}
