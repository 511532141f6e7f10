package broker

import (
	"time"

	"golang.org/x/sys/unix"
)

// shortenSlice has the scheduler run this thread sooner when it wakes, from Linux 6.12. It gets no larger share.
// Until the broker has taken a call, a signal can fail that call with EINTR.
func shortenSlice() (restore func()) {
	const shortest = 100 * time.Microsecond
	set := func(slice time.Duration) {
		if attributes, err := unix.SchedGetAttr(0, 0); err == nil && attributes.Policy == unix.SCHED_NORMAL {
			attributes.Runtime = uint64(slice)
			_ = unix.SchedSetAttr(0, attributes, 0) // the broker works without it
		}
	}
	set(shortest)
	return func() { set(0) }
}
