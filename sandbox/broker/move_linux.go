package broker

import (
	"crypto/rand"
	"errors"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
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
	return c.move(from, to, unix.RENAME_NOREPLACE, false, func(from, to entry) error {
		// A secret may yet be written to the file.
		if c.inGit(to) && !c.alike(from, to) || !c.Layout.Own(from.path()) && c.Layout.Guard().MayBePrivate(from.path()) {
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
	return c.move(from, to, flags, true, func(from, to entry) error {
		switch alike := c.alike(from, to); {
		case c.blocked(from, to) || exchange && c.blocked(to, from): // EXDEV would have mv copy and remove the rest
			return unix.EACCES
		case !alike && (exchange || c.inGit(to)):
			return unix.EXDEV
		case !alike:
			return moveFile(from, to, uint(flags))
		}
		if c.finishCheckout(from) {
			return unix.EACCES
		} else if err := c.unmarkIndex(from, to); err != nil {
			return err
		}
		return unix.Renameat2(from.folder.fd, from.name, to.folder.fd, to.name, uint(flags))
	})
}

// move needs both ends writable: a new name for a file is a new way to write it.
func (c *call) move(fromName, toName name, flags int, reportSource bool, act func(from, to entry) error) error {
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
	saves := from.folder.path == to.folder.path && c.Layout.Names(from.path()) && c.Layout.Names(to.path()) // as a draft and its file are
	switch {
	case !from.exists():
	case flags&unix.RENAME_NOREPLACE != 0 && to.exists(): // as mv tries before it moves into a folder
		return unix.EEXIST
	case !c.mayChange(to, false):
		return c.refuseChange(to, errProceed)
	case !c.mayChange(from, false) || !saves && !c.mayChangeFolder(from) || !c.Layout.Allows(fsrules.Read, from.path()):
		if reportSource {
			return c.refuseChange(from, errProceed)
		}
	case !saves && !c.mayChangeFolder(to): // it may be written, so programs can copy
		return unix.EXDEV
	case c.needsBroker(from) || c.needsBroker(to) || !c.CanRefer && from.folder.path != to.folder.path:
		return c.change(func() error { return act(from, to) }, from, to)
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
	target := to.path()
	if c.Layout.Own(target) { // where nothing is guarded
		target = from.path()
	}
	blocker := c.Layout.Guard().Blocker(from.path(), target)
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
