package broker

import (
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A thread that makes many calls gets descriptors that make each of them cheaper.
// They stay with that thread, so they fail once it has ended and never reach another.
type thread struct {
	calls int
	// Each is -1 until the thread is busy, or where the kernel gives none.
	memory, folder, descriptors, pidfd int
	// current is its current folder as it was last seen.
	current string
	seen    time.Time
}

const (
	// busyCalls is more than a process makes between vfork and exec, while its memory is its parent's.
	busyCalls   = 32
	threadsKept = 32
)

var newThread = thread{memory: -1, folder: -1, descriptors: -1, pidfd: -1}

// threads are the recent callers of one broker, by number.
type threads map[int32]*thread

// meet notes who makes the call.
func (t threads) meet(c *call) {
	if c.caller = t[c.thread]; c.caller == nil {
		if len(t) == threadsKept {
			t.close()
		}
		c.caller = new(newThread)
		t[c.thread] = c.caller
	}
	if c.caller.calls++; c.caller.calls != busyCalls {
		return
	}
	const pidfdThread = unix.O_EXCL // from Linux 6.9
	c.caller.folder, _ = unix.Open(c.proc(""), unix.O_PATH|unix.O_CLOEXEC, 0)
	c.caller.memory, _ = unix.Openat(c.caller.folder, "mem", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	c.caller.descriptors, _ = unix.Openat(c.caller.folder, "fd", unix.O_PATH|unix.O_CLOEXEC, 0)
	c.caller.pidfd, _ = unix.PidfdOpen(int(c.thread), pidfdThread)
	if c.perform(func() error { return nil }) != nil {
		c.caller.forget()
	}
}

func (t threads) close() {
	for _, caller := range t {
		caller.forget()
	}
	clear(t)
}

func (t *thread) forget() {
	for _, fd := range []int{t.memory, t.folder, t.descriptors, t.pidfd} {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
	*t = newThread
}

// readQuickly is read for a busy thread. It fails after an exec, which starts the thread afresh.
func (c *call) readQuickly(address uint64, into []byte) bool {
	if c.caller == nil || c.caller.memory < 0 {
		return false
	}
	n, _ := unix.Pread(c.caller.memory, into, int64(address))
	if n != len(into) {
		c.caller.forget()
	}
	return n == len(into)
}

// borrowQuickly copies a busy thread's descriptor.
func (c *call) borrowQuickly(fd int) (int, bool) {
	if c.caller == nil || c.caller.pidfd < 0 || fd < 0 {
		return -1, false
	}
	borrowed, err := unix.PidfdGetfd(c.caller.pidfd, fd, 0)
	return borrowed, err == nil
}

// folderPath returns the real path of the caller's descriptor, or of its current folder.
func (c *call) folderPath(fd int) (string, error) {
	from, link := unix.AT_FDCWD, "cwd"
	switch busy := c.caller != nil && c.caller.descriptors >= 0; {
	case busy && fd == unix.AT_FDCWD:
		from = c.caller.folder
	case busy:
		from, link = c.caller.descriptors, strconv.Itoa(fd)
	case fd == unix.AT_FDCWD:
		link = c.proc(link)
	default:
		link = c.proc("fd/" + strconv.Itoa(fd))
	}
	size, err := unix.Readlinkat(from, link, c.buffer[:])
	if err == nil && size == len(c.buffer) {
		err = unix.ENAMETOOLONG
	}
	return string(c.buffer[:max(size, 0)]), err
}
