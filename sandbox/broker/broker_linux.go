package broker

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/gateway"
	"paddock/sandbox/proctree"
	"paddock/sandbox/refusal"
)

// Broker serves one process tree. Its fields are fixed once Serve is called.
type Broker struct {
	Listener int // the seccomp listener, which Serve closes
	Tree     proctree.Tree
	Layout   *fsrules.Layout
	Gateway  *gateway.Gateway
	Asker    *refusal.Asker // which Serve closes
	// Temporary is the child's TMPDIR, which also stands in for /dev/shm.
	Temporary string
	// Files are texts that the child reads in place of the files at these paths.
	Files map[string]string
	// Absent reports looking for a file that does not exist, where using it would be refused if it did.
	Absent bool
	// SeesListings says that every open of a folder, and every change of the current one, comes to the broker.
	SeesListings bool
	// CanRefer says that Landlock lets files move between folders.
	CanRefer bool
	Report   func(refusal.Refusal)

	descriptors int // Paddock's own /proc/self/fd
	ownSockets  ownSockets
	trail       trail
	checkouts   checkouts
	madeMemfd   atomic.Bool
	connecting  chan struct{} // a token for each connect under way
}

const (
	// maxConnecting bounds the threads that a child can have Paddock block.
	maxConnecting = 128
	// The runtime takes the processor from a goroutine that has not yielded for 10 ms, at each
	// system call. Getting it back wakes another thread, which doubles the cost of a child's call.
	yieldInterval = 5 * time.Millisecond
)

// Serve answers calls until the tree is gone. If it cannot, it closes the
// listener, and every such call fails.
func (b *Broker) Serve() {
	defer unix.Close(b.Listener)
	var err error
	if b.descriptors, err = unix.Open("/proc/self/fd", unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return
	}
	defer unix.Close(b.descriptors)
	b.connecting = make(chan struct{}, maxConnecting)
	// Waking each other on one core halves the cost of a call, from Linux 6.6.
	_ = unix.IoctlSetInt(b.Listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)

	_ = withoutCapabilities(func() error {
		defer shortenSlice()()
		callers := threads{}
		defer callers.close()
		for c, yielded := (&call{Broker: b}), time.Now(); c.receive(); {
			callers.meet(c)
			c.respond(c.dispatch())
			if time.Since(yielded) > yieldInterval {
				runtime.Gosched()
				yielded = time.Now()
			}
		}
		return nil
	})
	b.Asker.Close()
	b.ownSockets.close()
	b.checkouts.close()
	for range maxConnecting { // those still to answer need the listener
		b.connecting <- struct{}{}
	}
}

// MadeMemfd reports whether the tree has ever made a memfd.
func (b *Broker) MadeMemfd() bool { return b.madeMemfd.Load() }

// withoutCapabilities runs act on a thread that has no more rights than the child.
func withoutCapabilities(act func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	none := held
	none[0].Effective, none[1].Effective = 0, 0
	if err := unix.Capset(&header, &none[0]); err != nil {
		return err
	}
	defer func() { _ = unix.Capset(&header, &held[0]) }()
	return act()
}

// notification is struct seccomp_notif.
type notification struct {
	id     uint64
	thread int32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// call is a system call that waits for its answer.
type call struct {
	*Broker
	notification
	buffer [unix.PathMax]byte

	caller      *thread // nil if the call is answered on another goroutine than Serve's
	ruledFolder ruledFolder
	moved       time.Time         // when a current folder may last have changed
	checked     [2]ruleCheck      // by right
	allowed     []refusal.Refusal // what a person has said yes to while it was held
}

// receiveSeesEnd reports whether waiting for a call ends with the tree, as it does from Linux 6.11.
var receiveSeesEnd = sync.OnceValue(func() bool {
	var system unix.Utsname
	var major, minor int
	_ = unix.Uname(&system) // a kernel that does not say counts as old
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	return major > 6 || major == 6 && minor >= 11
})

// receive waits for the next call. It returns false when there will be none.
func (c *call) receive() bool {
	// ENOENT is a caller that was killed or the end of the tree, and poll tells which.
	for mustPoll := !receiveSeesEnd(); ; mustPoll = true {
		var err error
		if mustPoll {
			waiting := []unix.PollFd{{Fd: int32(c.Listener), Events: unix.POLLIN}}
			if _, err = unix.Poll(waiting, -1); err == nil && waiting[0].Revents&unix.POLLHUP != 0 {
				return false
			}
		}
		if c.notification = (notification{}); err == nil {
			_, err = c.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c.notification))
		}
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT) {
			return err == nil
		}
	}
}

func (c *call) ioctl(request uintptr, argument unsafe.Pointer) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.Listener), request, uintptr(argument))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}

// A handler returns nil or an errno as the call's result, or one of these.
var (
	errProceed  = errors.New("the kernel is to run the call")
	errAnswered = errors.New("the call has its answer, or will get it elsewhere")
)

func (c *call) respond(result error) {
	switch errno, isErrno := errors.AsType[unix.Errno](result); {
	case errors.Is(result, errAnswered):
	case errors.Is(result, errProceed):
		c.send(0, 0, unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE)
	case result == nil || isErrno:
		c.send(0, errno, 0)
	default:
		c.send(0, unix.EACCES, 0)
	}
}

// send ignores failure, which means that the caller was killed.
func (c *call) send(value int, errno unix.Errno, flags uint32) {
	response := struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}{c.id, int64(value), -int32(errno), flags}
	for {
		if _, err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// perform acts for the caller if it still waits. That proves that its thread's
// number had not passed to another process when the broker looked at it.
func (c *call) perform(act func() error) error {
	for {
		_, err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
		if err == nil {
			return act()
		} else if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// install copies a descriptor into the caller, at the given number if it is not negative.
func (c *call) install(fd, at, openFlags int) (int, error) {
	request := struct {
		id                           uint64
		flags, source, at, openFlags uint32
	}{id: c.id, source: uint32(fd), openFlags: uint32(openFlags & unix.O_CLOEXEC)}
	if at >= 0 {
		request.flags, request.at = unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(at)
	}
	// The flag that also answers is not used: a signal to Paddock in the middle
	// of it can make the child's open return descriptor 0.
	for {
		if number, err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request)); !errors.Is(err, unix.EINTR) {
			return number, err
		}
	}
}

// answer is perform for a call that returns a number.
func (c *call) answer(act func() (int, error)) error {
	return c.perform(func() error {
		number, err := act()
		if err != nil {
			return err
		}
		c.send(number, 0, 0)
		return errAnswered
	})
}

// give makes what open returns the result of the call.
func (c *call) give(openFlags int, open func() (int, error)) error {
	return c.answer(func() (int, error) {
		fd, err := open()
		if err != nil {
			return 0, err
		}
		defer unix.Close(fd) // before the answer, or a file that the child writes and runs would be busy
		return c.install(fd, -1, openFlags)
	})
}

// int returns an argument that is a C int.
func (c *call) int(index int) int { return int(int32(c.args[index])) }

// process returns the pid of the calling thread's process.
func (c *call) process() int { return int(proctree.Status(int(c.thread)).Number("Tgid")) }

// read copies from the caller's memory.
func (c *call) read(address uint64, into []byte) error {
	if len(into) > 0 && c.readQuickly(address, into) {
		return nil
	}
	return c.copy(unix.ProcessVMReadv, address, into)
}

// write copies to the caller's memory.
func (c *call) write(address uint64, from []byte) error {
	return c.copy(unix.ProcessVMWritev, address, from)
}

func (c *call) copy(transfer func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), address uint64, ours []byte) error {
	if len(ours) == 0 {
		return nil
	}
	local := []unix.Iovec{{Base: &ours[0], Len: uint64(len(ours))}}
	n, err := transfer(int(c.thread), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(ours)}}, 0)
	if err == nil && n < len(ours) {
		return unix.EFAULT
	}
	return err
}

// text copies a C string, in pieces that never cross into a page that may not be there.
func (c *call) text(address uint64) (string, error) {
	const piece, page = 256, 4096
	for have := 0; have < len(c.buffer); {
		next := address + uint64(have)
		part := c.buffer[have:min(have+piece, have+int(page-next%page), len(c.buffer))]
		if err := c.read(next, part); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(part, 0); end >= 0 {
			return string(c.buffer[:have+end]), nil
		}
		have += len(part)
	}
	return "", unix.ENAMETOOLONG
}
