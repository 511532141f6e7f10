package broker

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/refusal"
)

// alter changes a file's attributes if the child may write it. Landlock does not
// judge these calls, so none of them ever proceeds.
func (c *call) alter(n name, act func(file string) error) error {
	if n.flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return unix.EINVAL
	}
	file, err := c.locate(n)
	if err != nil {
		return err
	}
	defer file.close()
	if !c.Layout.Allows(fsrules.Write, file.path) {
		c.refused(refusal.Writing, file.path)
		return unix.EACCES
	}
	return c.perform(func() error { return act(file.handle()) })
}

func (c *call) chmod(n name, mode uint64) error {
	return c.alter(n, func(file string) error { return unix.Chmod(file, uint32(mode)) })
}

func (c *call) chown(n name, user, group int) error {
	return c.alter(n, func(file string) error { return unix.Chown(file, user, group) })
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
	return c.alter(n, func(file string) error { return unix.UtimesNanoAt(unix.AT_FDCWD, file, times, 0) })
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
	return c.alter(n, func(file string) error { return unix.Setxattr(file, attribute, value, c.int(4)) })
}

func (c *call) removeAttribute(n name) error {
	attribute, err := c.text(c.args[1])
	if err != nil {
		return err
	}
	return c.alter(n, func(file string) error { return unix.Removexattr(file, attribute) })
}
