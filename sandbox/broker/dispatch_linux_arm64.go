package broker

import "golang.org/x/sys/unix"

// dispatchOlder has nothing to decode: arm64 has only the *at family.
func (c *call) dispatchOlder() error { return unix.ENOSYS }
