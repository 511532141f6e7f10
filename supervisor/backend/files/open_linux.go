package files

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// The ways to open a path.
const (
	toRead     = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY // a named pipe must not hold the call
	toDescribe = unix.O_PATH                                     // it takes no permission, and wakes nobody at a pipe
)

// openBeneath opens a path in one system call, in which the kernel sees to it
// that no dots, link or race lead out of the folder. If they would, it fails with EXDEV.
func openBeneath(folder *os.File, path string, way uint64) (fd int, err error) {
	how := unix.OpenHow{Flags: way | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_MAGICLINKS}
	// EAGAIN means that something on the machine was renamed while a link's dots were followed.
	for range 100 {
		if fd, err = unix.Openat2(int(folder.Fd()), path, &how); !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			break
		}
	}
	runtime.KeepAlive(folder)
	return fd, err
}
