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
// in a guarded folder, beside a protected path, or between folders on ABI 1.

// mayChange reports whether the child may make, remove or replace the entry. On
// the way to a protected path, it may do nothing but make a new, empty folder.
func (c *call) mayChange(e entry, newFolder bool) bool {
	return c.Layout.Allows(fsrules.Write, e.folder.path) && c.Layout.Allows(fsrules.Write, e.path()) && (newFolder || !c.Layout.Pinned(e.path()))
}

func (c *call) needsBroker(e entry) bool {
	return e.brokered || !c.Layout.Enforced(fsrules.Write, e.folder.path)
}

// changeEntry reports a refusal only if the entry exists as the call needs it
// to. Otherwise the call fails for a reason of its own.
func (c *call) changeEntry(n name, mustExist, newFolder bool, act func(entry) error) error {
	e, err := c.locateEntry(n)
	if err != nil {
		return n.failed(err)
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
		} else if c.inGit(e) {
			return unix.EPERM
		}
		return unix.Symlinkat(target, e.folder.fd, e.name)
	})
}

func (c *call) remove(n name, flags int) error {
	return c.changeEntry(n, true, false, func(e entry) error { return unix.Unlinkat(e.folder.fd, e.name, flags) })
}
