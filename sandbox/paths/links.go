package paths

import (
	"os"
	"path/filepath"
	"slices"
)

// maxLinks is how many links the kernel follows in one path.
const maxLinks = 40

// Existing is [Real] without the paths at which there is nothing.
func Existing(paths []string) []string {
	return slices.DeleteFunc(Real(paths), func(path string) bool {
		_, err := os.Lstat(path)
		return err != nil
	})
}

// IsFolder reports whether there is a folder at path, and no link to one.
func IsFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// Real returns the real paths, each once. They need not exist. It leaves out
// any that goes through a link in a writable folder: the child may have put that
// there on an earlier run, to redirect a grant.
func Real(paths []string, writable ...string) (found []string) {
	targets := map[string]string{}
	for _, path := range paths {
		path = filepath.Clean(path)
		link, followed := followFirstLink(path, targets)
		for links := 0; link != "" && links < maxLinks && !WithinAny(link, writable); links++ {
			path = followed
			link, followed = followFirstLink(path, targets)
		}
		if link == "" && !slices.Contains(found, path) {
			found = append(found, path)
		}
	}
	return found
}

// WithTargets adds every other name that links give the paths, which need not
// exist. Protecting each of them protects the links as well as their targets.
func WithTargets(paths []string) (names []string) {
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

// missing stands for the target of a path at which there is nothing. No link has it.
const missing = "\x00"

// followFirstLink returns the first link in path, and path with that replaced.
// Both are empty if there is none.
func followFirstLink(path string, targets map[string]string) (link, followed string) {
	for end := 1; end <= len(path); end++ {
		if end < len(path) && path[end] != '/' {
			continue
		}
		target, known := targets[path[:end]]
		if !known {
			var err error
			if target, err = os.Readlink(path[:end]); os.IsNotExist(err) {
				target = missing
			}
			targets[path[:end]] = target
		}
		if target == missing {
			break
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
