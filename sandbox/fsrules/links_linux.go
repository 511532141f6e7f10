package fsrules

import (
	"os"
	"path/filepath"
	"slices"
)

// maxLinks is how many links the kernel follows in one path.
const maxLinks = 40

// existing returns the real paths of those that exist, each once. It leaves out
// any that goes through a link in a writable folder: the child may have put that
// there on an earlier run, to redirect a grant.
func existing(paths []string, writable ...string) (found []string) {
	targets := map[string]string{}
	for _, path := range paths {
		path = filepath.Clean(path)
		link, followed := followFirstLink(path, targets)
		for links := 0; link != "" && links < maxLinks && !inAny(link, writable); links++ {
			path = followed
			link, followed = followFirstLink(path, targets)
		}
		if _, err := os.Lstat(path); err == nil && link == "" && !slices.Contains(found, path) {
			found = append(found, path)
		}
	}
	return found
}

// withTargets adds every other name that links give the paths, which need not
// exist. Protecting each of them protects the links as well as their targets.
func withTargets(paths []string) (names []string) {
	targets := map[string]string{} // the paths share most of their folders
	for _, path := range paths {
		path = filepath.Clean(path)
		for links := 0; path != "" && links < maxLinks; links++ {
			names = append(names, path)
			_, path = followFirstLink(path, targets)
		}
	}
	return names
}

// followFirstLink returns the first link in path, and path with that replaced.
// Both are empty if there is none.
func followFirstLink(path string, targets map[string]string) (link, followed string) {
	for end := 1; end <= len(path); end++ {
		if end < len(path) && path[end] != '/' {
			continue
		}
		target, known := targets[path[:end]]
		if !known {
			target, _ = os.Readlink(path[:end])
			targets[path[:end]] = target
		}
		if filepath.IsAbs(target) {
			return path[:end], filepath.Join(target, path[end:])
		}
		if target != "" {
			return path[:end], filepath.Join(filepath.Dir(path[:end]), target, path[end:])
		}
	}
	return "", ""
}
