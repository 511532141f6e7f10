package broker

import (
	"errors"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/refusal"
)

// Landlock judges neither of these calls, and both tell what is inside a file or folder.

// watch adds an inotify watch on what the child may read.
func (c *call) watch() error {
	n, mask := c.path(1), uint32(c.args[2])
	if mask&unix.IN_DONT_FOLLOW != 0 {
		n = n.with(unix.AT_SYMLINK_NOFOLLOW)
	}
	file, err := c.locate(n)
	if err != nil {
		return err
	}
	defer file.close()
	if !c.Layout.Allows(fsrules.Read, file.path) {
		c.refused(refusal.Reading, file.path)
		return unix.EACCES
	}
	instance, err := borrow(c.process(), c.int(0))
	if errors.Is(err, errCannotBorrow) {
		return errProceed // a child that races can then watch another folder, but no watcher would work otherwise
	} else if err != nil {
		return err
	}
	defer unix.Close(instance)
	return c.answer(func() (int, error) { return unix.InotifyAddWatch(instance, file.handle(), mask&^unix.IN_DONT_FOLLOW) })
}

// getAttribute reads an extended attribute. What the child may not read has
// none, which spares programs such as ls an error.
func (c *call) getAttribute(n name) error {
	attribute, err := c.text(c.args[1])
	if err != nil {
		return err
	}
	file, err := c.locate(n)
	if err != nil {
		return err
	}
	defer file.close()
	if !c.Layout.Allows(fsrules.Read, file.path) {
		return unix.ENODATA
	}
	return c.answer(func() (int, error) {
		value := make([]byte, min(c.args[3], maxAttribute))
		size, err := unix.Getxattr(file.handle(), attribute, value)
		if err != nil || len(value) == 0 {
			return size, err
		}
		return size, c.write(c.args[2], value[:size])
	})
}
