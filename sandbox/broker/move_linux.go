package broker

import (
	"crypto/rand"
	"errors"

	"golang.org/x/sys/unix"

	"paddock/sandbox/refusal"
)

func (c *call) link(from, to name, flags int) error {
	if flags == unix.AT_SYMLINK_FOLLOW { // the source is then the entry to which it leads
		file, err := c.locate(from)
		if err != nil || file.gone {
			return errProceed
		}
		file.close()
		from = name{folder: unix.AT_FDCWD, path: file.path}
	} else if flags != 0 {
		return errProceed
	}
	// Programs that link from a read-only folder go on to copy, so that is no refusal to report.
	return c.move(from, to, false, func(from, to entry) error {
		if c.inGit(to) && !c.alike(from, to) {
			return unix.EXDEV
		}
		return unix.Linkat(from.folder.fd, from.name, to.folder.fd, to.name, 0)
	})
}

func (c *call) rename(from, to name, flags int) error {
	if flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return unix.EINVAL
	}
	exchange := flags&unix.RENAME_EXCHANGE != 0
	return c.move(from, to, true, func(from, to entry) error {
		switch alike := c.alike(from, to); {
		case !alike && (exchange || c.inGit(to)):
			return unix.EXDEV
		case !alike:
			return moveFile(from, to, uint(flags))
		case c.blocked(from, to) || exchange && c.blocked(to, from):
			return unix.EACCES
		}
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
	case !c.mayChange(to, false) || !c.mayChangeFolder(to):
		return c.refuseChange(to, errProceed)
	case !c.mayChange(from, false) || !c.mayChangeFolder(from):
		if reportSource {
			return c.refuseChange(from, errProceed)
		}
	case c.needsBroker(from) || c.needsBroker(to) || !c.CanRefer && from.folder.path != to.folder.path:
		clear(c.checked[:])
		return c.perform(func() error { return act(from, to) })
	}
	return errProceed
}

func (c *call) inGit(e entry) bool {
	return !c.Layout.Own(e.path()) && c.Layout.Guard().InGit(e.path())
}

// alike reports whether the same names are guarded at both ends of a move.
func (c *call) alike(from, to entry) bool {
	if ownFrom, ownTo := c.Layout.Own(from.path()), c.Layout.Own(to.path()); ownFrom || ownTo {
		return ownFrom && ownTo || !c.Layout.Guard().Covers(from.path()) && !c.Layout.Guard().Covers(to.path())
	}
	return c.Layout.Guard().Alike(from.path(), to.path())
}

// blocked reports a folder that holds something guarded, here or where it is to go.
func (c *call) blocked(from, to entry) bool {
	if c.Layout.Own(from.path()) {
		return false
	}
	blocker := c.Layout.Guard().Blocker(from.path(), to.path())
	if blocker != "" {
		c.refused(refusal.Removing, blocker)
	}
	return blocker != ""
}

// moveFile is a rename that no race can make move a folder, which could hold anything.
// For a folder it fails as between file systems, and programs then copy.
func moveFile(from, to entry, flags uint) error {
	passing := ".paddock-" + rand.Text()
	if err := unix.Linkat(from.folder.fd, from.name, to.folder.fd, passing, 0); errors.Is(err, unix.EPERM) {
		return unix.EXDEV
	} else if err != nil {
		return err
	}
	defer func() { _ = unix.Unlinkat(to.folder.fd, passing, 0) }()
	if err := unix.Renameat2(to.folder.fd, passing, to.folder.fd, to.name, flags); err != nil {
		return err
	}
	return unix.Unlinkat(from.folder.fd, from.name, 0)
}
