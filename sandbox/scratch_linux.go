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

// scratchRoots returns this user's folders for children's temporary files. The
// first is the one to use, and all are hidden from children. /var/tmp comes
// first because /tmp is often memory, which files there would take past the cap.
func scratchRoots() (roots []string, err error) {
	for _, shared := range []string{"/var/tmp", "/tmp", os.TempDir()} {
		root := filepath.Join(shared, "paddock-"+strconv.Itoa(os.Geteuid()))
		if !isPrivateFolder(root) && len(roots) == 0 {
			err = errors.Join(err, os.Mkdir(root, 0o700))
		}
		if isPrivateFolder(root) {
			roots = append(roots, root)
		}
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("no private temporary folder can be made; set TMPDIR to a folder of your own: %w", err)
	}
	return roots, nil
}

func isPrivateFolder(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && int(stat.Uid) == os.Geteuid() &&
		stat.Mode&(syscall.S_IFMT|0o777) == syscall.S_IFDIR|0o700 && syscall.Access(path, 0o7) == nil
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
