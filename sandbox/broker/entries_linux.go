package broker

import (
	"strconv"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/proctree"
	"paddock/sandbox/refusal"
)

// Landlock judges changes to a folder's entries. The broker reports those that
// it will refuse, and makes those that are granted but that no rule can express:
// in a folder that also holds a protected path, or between folders on ABI 1.

// mayChange reports whether the child may make, remove or replace the entry. On
// the way to a protected path, it may do nothing but make a new, empty folder.
func (c *call) mayChange(e entry, newFolder bool) bool {
	return c.Layout.Allows(fsrules.Write, e.folder.path) && c.Layout.Allows(fsrules.Write, e.path()) && (newFolder || !c.Layout.Pinned(e.path()))
}

func (c *call) needsBroker(e entry) bool {
	return e.moved || !c.Layout.Enforced(fsrules.Write, e.folder.path)
}

// changeEntry reports a refusal only if the entry exists as the call needs it
// to. Otherwise the call fails for a reason of its own.
func (c *call) changeEntry(n name, mustExist, newFolder bool, act func(entry) error) error {
	e, err := c.locateEntry(n)
	if err != nil {
		return errProceed
	}
	defer e.folder.close()
	switch allowed := c.mayChange(e, newFolder); {
	case allowed && c.needsBroker(e):
		return c.perform(func() error { return act(e) })
	case !allowed && e.exists() == mustExist:
		c.refusedChange(e)
	}
	return errProceed
}

func (c *call) refusedChange(e entry) {
	if e.exists() {
		c.refused(refusal.Removing, e.path())
	} else {
		c.refused(refusal.Writing, e.path())
	}
}

func (c *call) makeEntry(n name, isFolder bool, act func(entry) error) error {
	return c.changeEntry(n, false, isFolder, act)
}

// masked applies the caller's umask.
func (c *call) masked(mode uint32) uint32 {
	mask, _ := strconv.ParseUint(proctree.Status(int(c.thread)).Text("Umask"), 8, 32)
	return mode &^ uint32(mask)
}

func (c *call) makeFolder(n name, mode uint32) error {
	return c.makeEntry(n, true, func(e entry) error { return unix.Mkdirat(e.folder.fd, e.name, c.masked(mode)) })
}

func (c *call) makeNode(n name, mode uint32) error {
	if kind := mode & unix.S_IFMT; kind == unix.S_IFCHR || kind == unix.S_IFBLK {
		return unix.EPERM
	}
	return c.makeEntry(n, false, func(e entry) error { return unix.Mknodat(e.folder.fd, e.name, c.masked(mode), 0) })
}

func (c *call) makeSymlink(targetAddress uint64, n name) error {
	return c.makeEntry(n, false, func(e entry) error {
		target, err := c.text(targetAddress)
		if err != nil {
			return err
		}
		return unix.Symlinkat(target, e.folder.fd, e.name)
	})
}

func (c *call) remove(n name, flags int) error {
	return c.changeEntry(n, true, false, func(e entry) error { return unix.Unlinkat(e.folder.fd, e.name, flags) })
}

func (c *call) link(from, to name, flags int) error {
	if flags != 0 { // the source is then not the entry that it names
		return errProceed
	}
	// Programs that link from a read-only folder go on to copy, so that is no refusal to report.
	return c.move(from, to, false, func(from, to entry) error {
		return unix.Linkat(from.folder.fd, from.name, to.folder.fd, to.name, 0)
	})
}

func (c *call) rename(from, to name, flags int) error {
	if flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return unix.EINVAL
	}
	return c.move(from, to, true, func(from, to entry) error {
		return unix.Renameat2(from.folder.fd, from.name, to.folder.fd, to.name, uint(flags))
	})
}

// move needs both ends writable: a new name for a file is a new way to write it.
func (c *call) move(fromName, toName name, reportSource bool, act func(from, to entry) error) error {
	from, err := c.locateEntry(fromName)
	if err != nil {
		return errProceed
	}
	defer from.folder.close()
	to, err := c.locateEntry(toName)
	if err != nil {
		return errProceed
	}
	defer to.folder.close()
	switch {
	case !from.exists():
	case !c.mayChange(to, false):
		c.refusedChange(to)
	case !c.mayChange(from, false):
		if reportSource {
			c.refusedChange(from)
		}
	case c.needsBroker(from) || c.needsBroker(to) || !c.CanRefer && from.folder.path != to.folder.path:
		return c.perform(func() error { return act(from, to) })
	}
	return errProceed
}
