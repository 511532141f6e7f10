package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// A file beside the database holds disk space in reserve, so that looking and taking access
// away still work on a full disk. It is given up a step at a time, since whatever filled the disk may take each one.
const (
	reserveSuffix = ".reserve"
	reserveSize   = 4 << 20
	reserveStep   = 256 << 10
)

// withRoom runs work, and again each time that it fails for a full disk and some of the reserve is left.
func (s *Store) withRoom(work func() error) error {
	for {
		err := work()
		if !isFull(err) {
			return err
		}
		info, gone := os.Stat(s.path + reserveSuffix)
		if gone != nil || info.Size() == 0 || os.Truncate(s.path+reserveSuffix, max(0, info.Size()-reserveStep)) != nil {
			return err
		}
	}
}

// fillReserve makes the reserve whole, once the disk has room to spare. If it fails, the next change tries again.
func (s *Store) fillReserve() {
	var disk unix.Statfs_t
	if info, err := os.Stat(s.path + reserveSuffix); err == nil && info.Size() == reserveSize ||
		unix.Statfs(s.path, &disk) != nil || disk.Bavail*uint64(disk.Bsize) < 2*reserveSize {
		return
	}
	if file, err := os.OpenFile(s.path+reserveSuffix, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		defer file.Close()
		_ = unix.Fallocate(int(file.Fd()), 0, 0, reserveSize)
	}
}
