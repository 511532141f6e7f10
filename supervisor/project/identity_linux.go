package project

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identity names a folder by its inode and time of birth, since inode numbers alone are used again.
// It is empty on a file system that keeps no such time.
func identity(dir string) string {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 || stat.Btime.Sec == 0 {
		return ""
	}
	return fmt.Sprintf("%d@%d.%09d", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
