package session

import (
	"os"
	"slices"

	"paddock/sandbox"
)

// identities say what some paths led to at one moment, which is nil for one that was absent.
// A Landlock rule holds for that file, and not for one that later takes its name.
type identities map[string]os.FileInfo

func identify(policy sandbox.Policy) identities {
	found := identities{}
	for _, path := range slices.Concat(policy.Read, policy.Write) {
		found[path], _ = os.Stat(path)
	}
	return found
}

// replaced returns a path that has since been made, or made anew.
func (known identities) replaced() (string, bool) {
	for path, before := range known {
		if now, err := os.Stat(path); err == nil && !os.SameFile(before, now) {
			return path, true
		}
	}
	return "", false
}
