package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"paddock/sandbox/shim"
)

// A keeper that has outlived Paddock comes here to tidy up, and never reaches main.
func init() {
	if folders := shim.Abandoned(); len(folders) > 0 {
		removeAll(folders)
		os.Exit(0)
	}
}

// makeScratch makes a child's TMPDIR. It also returns all the folders in which
// this user's children have theirs, to be hidden. /var/tmp comes first because
// /tmp is often memory, which files there would take past the cap.
func makeScratch() (folder string, roots []string, err error) {
	var failures []error
	for _, shared := range []string{"/var/tmp", "/tmp", os.TempDir()} {
		root := filepath.Join(shared, "paddock-"+strconv.Itoa(os.Geteuid()))
		if folder == "" && !isPrivateFolder(root) {
			failures = append(failures, os.Mkdir(root, 0o700))
		}
		if !isPrivateFolder(root) {
			continue
		}
		if roots = append(roots, root); folder == "" {
			folder, err = os.MkdirTemp(root, "")
			failures = append(failures, err)
		}
	}
	if folder == "" {
		return "", nil, fmt.Errorf("no private temporary folder can be made; set TMPDIR to a folder of your own: %w", errors.Join(failures...))
	}
	return folder, roots, nil
}

func isPrivateFolder(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && int(stat.Uid) == os.Geteuid() &&
		stat.Mode&(syscall.S_IFMT|0o777) == syscall.S_IFDIR|0o700
}

// removeAll removes folders whatever modes a child left in them.
func removeAll(folders []string) {
	for _, folder := range folders {
		if syscall.Rmdir(folder) == nil || os.RemoveAll(folder) == nil {
			continue
		}
		_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		_ = os.RemoveAll(folder)
	}
}
