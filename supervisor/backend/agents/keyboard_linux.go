package agents

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// A keyboard is the input of the terminal at a path.
type keyboard string

// with does nothing if the terminal has closed.
func (k keyboard) with(act func(fd int)) {
	if fd, err := unix.Open(string(k), unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
		defer unix.Close(fd)
		act(fd)
	}
}

// isRaw reports whether it hands over each key as it comes, as a composer has it do.
func (k keyboard) isRaw() (raw bool) {
	k.with(func(fd int) {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		raw = err == nil && modes.Lflag&unix.ICANON == 0
	})
	return raw
}

func (k keyboard) hasUnread() (unread bool) {
	k.with(func(fd int) {
		count, err := unix.IoctlGetUint32(fd, unix.TIOCINQ)
		unread = err == nil && count > 0
	})
	return unread
}

// discard drops what is unread. If Paddock is in that terminal's background, SIGTTOU would stop it.
func (k keyboard) discard() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var stop, before unix.Sigset_t
	stop.Val[0] = 1 << (unix.SIGTTOU - 1)
	// With these arguments, none can fail on a terminal that is open.
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &stop, &before)
	k.with(func(fd int) { _ = unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) })
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
}
