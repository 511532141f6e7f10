package broker

import (
	"time"

	"golang.org/x/sys/unix"
)

// dispatch decodes a call's arguments and hands them to its handler.
func (c *call) dispatch() error {
	a := c.args
	switch c.number {
	case unix.SYS_OPENAT:
		return c.open(c.at(0), c.int(2), uint32(a[3]))
	case unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2:
		return c.lookUp(c.at(0))
	case unix.SYS_MKDIRAT:
		return c.makeFolder(c.at(0), uint32(a[2]))
	case unix.SYS_MKNODAT:
		return c.makeNode(c.at(0), uint32(a[2]))
	case unix.SYS_SYMLINKAT:
		return c.makeSymlink(a[0], c.at(1))
	case unix.SYS_UNLINKAT:
		return c.remove(c.at(0), c.int(2))
	case unix.SYS_LINKAT:
		return c.link(c.at(0), c.at(2), c.int(4))
	case unix.SYS_RENAMEAT:
		return c.rename(c.at(0), c.at(2), 0)
	case unix.SYS_RENAMEAT2:
		return c.rename(c.at(0), c.at(2), c.int(4))

	case unix.SYS_FCHMOD:
		return c.chmod(c.descriptor(0), a[1])
	case unix.SYS_FCHMODAT:
		return c.chmod(c.at(0), a[2])
	case unix.SYS_FCHMODAT2:
		return c.chmod(c.at(0).with(c.int(3)), a[2])
	case unix.SYS_FCHOWN:
		return c.chown(c.descriptor(0), c.int(1), c.int(2))
	case unix.SYS_FCHOWNAT:
		return c.chown(c.at(0).with(c.int(4)), c.int(2), c.int(3))
	case unix.SYS_UTIMENSAT:
		return c.setTimes(c.atOrDescriptor().with(c.int(3)), a[2], nanoseconds)
	case unix.SYS_TRUNCATE:
		return c.alter(c.path(0), func(file held) error { return unix.Truncate(file.handle(), int64(a[1])) })
	case unix.SYS_SETXATTR:
		return c.setAttribute(c.path(0))
	case unix.SYS_LSETXATTR:
		return c.setAttribute(c.path(0).with(unix.AT_SYMLINK_NOFOLLOW))
	case unix.SYS_FSETXATTR:
		return c.setAttribute(c.descriptor(0))
	case unix.SYS_REMOVEXATTR:
		return c.removeAttribute(c.path(0))
	case unix.SYS_LREMOVEXATTR:
		return c.removeAttribute(c.path(0).with(unix.AT_SYMLINK_NOFOLLOW))
	case unix.SYS_FREMOVEXATTR:
		return c.removeAttribute(c.descriptor(0))
	case unix.SYS_GETXATTR:
		return c.getAttribute(c.path(0))
	case unix.SYS_LGETXATTR:
		return c.getAttribute(c.path(0).with(unix.AT_SYMLINK_NOFOLLOW))
	case unix.SYS_INOTIFY_ADD_WATCH:
		return c.watch()

	case unix.SYS_SOCKET:
		return c.socket()
	case unix.SYS_CONNECT:
		return c.connect()
	case unix.SYS_BIND:
		return c.bind()
	case unix.SYS_LISTEN:
		return c.listen()

	case unix.SYS_CHDIR, unix.SYS_FCHDIR:
		c.moved = time.Now()
		return errProceed
	case unix.SYS_MEMFD_CREATE:
		c.madeMemfd.Store(true)
		return errProceed
	case unix.SYS_RT_SIGACTION:
		return c.restartAfterSIGCHLD()
	case unix.SYS_KILL:
		return c.reachProcessOrGroup(c.int(0))
	case unix.SYS_FCNTL: // F_SETOWN
		return c.reachProcessOrGroup(c.int(2))
	case unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_PRLIMIT64,
		unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETATTR:
		return c.reachProcess(c.int(0))
	case unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET:
		return c.reachProcess(c.int(1))
	}
	return c.dispatchOlder()
}

// reachProcess lets a call go ahead that names a process or thread of the tree.
func (c *call) reachProcess(pid int) error {
	if pid == int(c.thread) || c.Tree.Contains(pid) {
		return errProceed
	}
	return outsider(pid)
}

func (c *call) reachProcessOrGroup(target int) error {
	switch {
	case target > 0:
		return c.reachProcess(target)
	case target == -1: // everyone
		return unix.EPERM
	case c.Tree.ContainsGroup(-target):
		return errProceed
	}
	return outsider(target)
}

// outsider tells a process that is gone from one that is out of reach, since
// programs wait for an end by asking.
func outsider(target int) error {
	if err := unix.Kill(target, 0); err != nil {
		return err
	}
	return unix.EPERM
}
