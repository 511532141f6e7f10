package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/sandbox/shim"
)

// A keeper that has outlived Paddock comes here to tidy up, and never reaches main.
func init() {
	if folders := shim.Abandoned(); len(folders) > 0 {
		removeAll(folders)
		os.Exit(0)
	}
}

// scratchRoots returns the folders in which this user's children may have their TMPDIRs.
// /var/tmp comes first because /tmp is often memory, which files there would take past the cap.
func scratchRoots() (roots []string) {
	for _, shared := range []string{"/var/tmp", "/tmp", os.TempDir()} {
		roots = append(roots, filepath.Join(shared, "paddock-"+strconv.Itoa(os.Geteuid())))
	}
	return slices.Compact(roots) // os.TempDir is usually /tmp
}

// makeScratch makes a child's TMPDIR, which [Sweep] spares until lease is closed.
// It also returns the roots that exist, to be hidden.
func makeScratch() (folder string, lease *os.File, roots []string, err error) {
	var failures []error
	for _, root := range scratchRoots() {
		if folder == "" && !isPrivateFolder(root) {
			failures = append(failures, os.Mkdir(root, 0o700))
		}
		if !isPrivateFolder(root) {
			continue
		}
		if roots = append(roots, root); folder == "" {
			folder, lease, err = leaseFolder(root)
			failures = append(failures, err)
		}
	}
	if folder == "" {
		return "", nil, nil, fmt.Errorf("no private temporary folder can be made; set TMPDIR to a folder of your own: %w", errors.Join(failures...))
	}
	return folder, lease, roots, nil
}

// scratchName holds the number of a byte of the root, on which the folder's owner has a lock.
// That lock is taken before the folder exists, and the kernel drops it however the owner ends.
const scratchName = "t%x"

func leaseFolder(root string) (folder string, lease *os.File, err error) {
	if lease, err = os.Open(root); err != nil {
		return "", nil, err
	}
	lock := unix.Flock_t{Type: unix.F_RDLCK, Start: rand.Int64N(1 << 44), Len: 1}
	folder = filepath.Join(root, fmt.Sprintf(scratchName, lock.Start))
	if err = unix.FcntlFlock(lease.Fd(), unix.F_OFD_SETLK, &lock); err == nil {
		err = os.Mkdir(folder, 0o700)
	}
	if err != nil {
		lease.Close()
		return "", nil, err
	}
	return folder, lease, nil
}

// Sweep removes the temporary folders that neither Paddock nor a keeper lived
// to remove, as after a power cut. Whatever it misses, the next one finds.
func Sweep() {
	for _, path := range slices.DeleteFunc(scratchRoots(), func(root string) bool { return !isPrivateFolder(root) }) {
		root, err := os.Open(path)
		if err != nil {
			continue
		}
		names, _ := root.Readdirnames(0)
		for _, name := range names {
			lock := unix.Flock_t{Type: unix.F_WRLCK, Len: 1}
			_, err := fmt.Sscanf(name, scratchName, &lock.Start)
			if err == nil && unix.FcntlFlock(root.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type == unix.F_UNLCK {
				removeAll([]string{filepath.Join(path, name)})
			}
		}
		root.Close()
	}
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
