package ops

import (
	"os"
	"path/filepath"

	"paddock/capability"
	"paddock/supervisor/policy"
)

// Sufficient returns the grant to offer for one that a refusal named. A file that does not exist cannot be granted, so
// making one takes its folder, unless that is missing too, or holds a whole home folder.
func Sufficient(c capability.Capability) capability.Capability {
	path, write, _ := c.Path()
	if _, err := os.Lstat(path); !write || err == nil {
		return c
	}
	if dir := filepath.Dir(path); existing(dir) != "" && !policy.Within(UserHome(), dir) {
		return capability.WritePath(dir)
	}
	return c
}
