package broker

import (
	"errors"
	"strconv"
	"time"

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
	return (c.mayChangeFolder(e) || c.Layout.Names(e.path())) && c.Layout.Allows(fsrules.Write, e.path()) && (newFolder || !c.Layout.Pinned(e.path()))
}

// mayChangeFolder is false for a path that is granted by itself, such as a database's journal. That
// can be made and removed, but no link may take its place, since it would redirect the grant.
func (c *call) mayChangeFolder(e entry) bool { return c.Layout.Allows(fsrules.Write, e.folder.path) }

func (c *call) needsBroker(e entry) bool {
	return e.brokered || !c.Layout.Enforced(fsrules.Write, e.folder.path)
}

// changeEntry reports a refusal only if the entry exists as the call needs it
// to. Otherwise the call fails for a reason of its own.
func (c *call) changeEntry(n name, mustExist, newFolder bool, act func(entry) error) error {
	c.reportAbsent(n, refusal.Writing)
	if c.landlockChanges(n) {
		return errProceed
	}
	e, err := c.locateEntry(n)
	if err != nil {
		return n.failed(err)
	}
	defer e.folder.close()
	switch allowed := c.mayChange(e, newFolder); {
	case allowed && c.needsBroker(e):
		return c.change(func() error { return c.recorded(e, mustExist, act) }, e)
	case !allowed && e.exists() == mustExist:
		c.spoilCheckout(e)
		return c.refuseChange(e, errProceed)
	}
	return errProceed
}

// change performs an act on entries.
func (c *call) change(act func() error, entries ...entry) error {
	clear(c.checked[:])
	c.moved = time.Now()
	err := c.perform(act)
	if err == nil || errors.Is(err, errAnswered) {
		for _, e := range entries {
			c.Layout.Changed(e.path())
		}
	}
	return err
}

func (c *call) refuseChange(e entry, answer error) error {
	if e.exists() {
		return c.refuse(refusal.Removing, e.path(), answer)
	}
	return c.refuse(refusal.Writing, e.path(), answer)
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
		} else if c.inGit(e) || !c.mayChangeFolder(e) {
			return unix.EPERM
		}
		return unix.Symlinkat(target, e.folder.fd, e.name)
	})
}

func (c *call) remove(n name, flags int) error {
	return c.changeEntry(n, true, false, func(e entry) error { return unix.Unlinkat(e.folder.fd, e.name, flags) })
}
