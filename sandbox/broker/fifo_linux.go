package broker

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// openFIFO waits for the other end on a thread of its own, for as long as the caller does.
func (c *call) openFIFO(file held, flags int) error {
	var err error
	if file.fd, err = unix.FcntlInt(uintptr(file.fd), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return err
	}
	c.connecting <- struct{}{}
	waiting, opened := &call{Broker: c.Broker, notification: c.notification}, make(chan struct{})
	go func() {
		defer func() { <-waiting.connecting }()
		defer file.close()
		var rescue sync.WaitGroup
		defer rescue.Wait()
		defer close(opened)
		rescue.Go(func() { waiting.freeIfAbandoned(file, opened) })
		waiting.respond(withoutCapabilities(func() error {
			return waiting.give(flags, func() (int, error) { return unix.Open(file.handle(), flags&passedFlags|unix.O_CLOEXEC, 0) })
		}))
	}()
	return errAnswered
}

// freeIfAbandoned ends the wait of an open whose caller is gone, by being the other end for a moment.
func (c *call) freeIfAbandoned(fifo held, opened <-chan struct{}) {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-opened:
			return
		case <-tick:
		}
		if c.perform(func() error { return nil }) != nil {
			fd, _ := unix.Open(fifo.handle(), unix.O_RDWR|unix.O_CLOEXEC, 0)
			_ = unix.Close(fd)
		}
	}
}
