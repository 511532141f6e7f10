package broker

import (
	"golang.org/x/sys/unix"

	"paddock/sandbox/refusal"
)

// hold keeps the caller waiting while someone is asked about an act, and goes on
// serving other calls. If the act is allowed, then gives the call its result.
// The caller's memory may have changed by that time.
func (c *call) hold(r refusal.Refusal, then func(*call) error) error {
	waiting := &call{Broker: c.Broker, notification: c.notification}
	held := c.Asker.Hold(r, func(allowed bool) {
		var result error = unix.EACCES
		if allowed {
			result = withoutCapabilities(func() error { return then(waiting) })
		}
		waiting.respond(result)
	})
	if held {
		return errAnswered
	}
	return unix.EACCES
}
