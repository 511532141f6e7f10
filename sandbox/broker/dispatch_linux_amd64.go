package broker

import "golang.org/x/sys/unix"

// dispatchOlder decodes the calls from before the *at family.
func (c *call) dispatchOlder() error {
	a := c.args
	switch c.number {
	case unix.SYS_OPEN:
		return c.open(c.path(0), c.int(1), uint32(a[2]))
	case unix.SYS_CREAT:
		return c.open(c.path(0), unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC, uint32(a[1]))
	case unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_ACCESS:
		return c.lookUp(c.path(0))
	case unix.SYS_MKDIR:
		return c.makeFolder(c.path(0), uint32(a[1]))
	case unix.SYS_MKNOD:
		return c.makeNode(c.path(0), uint32(a[1]))
	case unix.SYS_SYMLINK:
		return c.makeSymlink(a[0], c.path(1))
	case unix.SYS_UNLINK:
		return c.remove(c.path(0), 0)
	case unix.SYS_RMDIR:
		return c.remove(c.path(0), unix.AT_REMOVEDIR)
	case unix.SYS_LINK:
		return c.link(c.path(0), c.path(1), 0)
	case unix.SYS_RENAME:
		return c.rename(c.path(0), c.path(1), 0)
	case unix.SYS_CHMOD:
		return c.chmod(c.path(0), a[1])
	case unix.SYS_CHOWN:
		return c.chown(c.path(0), c.int(1), c.int(2))
	case unix.SYS_LCHOWN:
		return c.chown(c.path(0).with(unix.AT_SYMLINK_NOFOLLOW), c.int(1), c.int(2))
	case unix.SYS_UTIME:
		return c.setTimes(c.path(0), a[1], seconds)
	case unix.SYS_UTIMES:
		return c.setTimes(c.path(0), a[1], microseconds)
	case unix.SYS_FUTIMESAT:
		return c.setTimes(c.atOrDescriptor(), a[2], microseconds)
	}
	return unix.ENOSYS
}
