package broker

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/refusal"
)

// alter changes a file's attributes if the child may write it. Landlock does not
// judge these calls, so none of them ever proceeds.
func (c *call) alter(n name, act func(held) error) error {
	if n.flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return unix.EINVAL
	}
	file, err := c.locate(n)
	if err != nil {
		return err
	}
	defer file.close()
	if !c.Layout.Allows(fsrules.Write, file.path) {
		return c.refuse(refusal.Writing, file.path, unix.EACCES)
	}
	return c.perform(func() error { return act(file) })
}

func (c *call) chmod(n name, mode uint64) error {
	return c.alter(n, func(file held) error {
		if err := unix.Fchmod(file.fd, uint32(mode)); !errors.Is(err, unix.EBADF) { // which is for O_PATH
			return err
		}
		return unix.Chmod(file.handle(), uint32(mode))
	})
}

func (c *call) chown(n name, user, group int) error {
	return c.alter(n, func(file held) error { return unix.Fchownat(file.fd, "", user, group, unix.AT_EMPTY_PATH) })
}

// The units of a time's fraction, in nanoseconds. A time in seconds has none.
const (
	seconds      = 0
	nanoseconds  = 1
	microseconds = 1000
)

func (c *call) setTimes(n name, address uint64, unit int64) error {
	var times []unix.Timespec // none means now
	if address != 0 {
		size := 16
		if unit == seconds {
			size = 8
		}
		for i := range 2 {
			var raw [16]byte
			if err := c.read(address+uint64(i*size), raw[:size]); err != nil {
				return err
			}
			times = append(times, unix.Timespec{Sec: int64(binary.NativeEndian.Uint64(raw[:])), Nsec: unit * int64(binary.NativeEndian.Uint64(raw[8:]))})
		}
	}
	return c.alter(n, func(file held) error { return unix.UtimesNanoAt(file.fd, "", times, unix.AT_EMPTY_PATH) })
}

// maxAttribute is the kernel's limit on the value of an extended attribute.
const maxAttribute = 64 << 10

func (c *call) setAttribute(n name) error {
	if c.args[3] > maxAttribute {
		return unix.E2BIG
	}
	attribute, err := c.text(c.args[1])
	if err != nil {
		return err
	}
	value := make([]byte, c.args[3])
	if err := c.read(c.args[2], value); err != nil {
		return err
	}
	return c.alter(n, func(file held) error {
		if err := unix.Fsetxattr(file.fd, attribute, value, c.int(4)); !errors.Is(err, unix.EBADF) {
			return err
		}
		return unix.Setxattr(file.handle(), attribute, value, c.int(4))
	})
}

func (c *call) removeAttribute(n name) error {
	attribute, err := c.text(c.args[1])
	if err != nil {
		return err
	}
	return c.alter(n, func(file held) error { return unix.Removexattr(file.handle(), attribute) })
}
