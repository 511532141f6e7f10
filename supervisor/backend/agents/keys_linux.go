package agents

import "golang.org/x/sys/unix"

// readsKeys reports whether a terminal hands over each key as it comes, as a composer has it do.
func readsKeys(tty string) bool {
	fd, err := unix.Open(tty, unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil && modes.Lflag&unix.ICANON == 0
}
