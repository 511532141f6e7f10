package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// drainWindow is how long new calls wait for a retired instance to finish, before another starts beside it.
	// Two instances share a HOME, which not every server likes.
	drainWindow = 2 * time.Second
	// drainLimit is how long its calls may go on after that.
	drainLimit = 10 * time.Minute
)

// A draining instance takes no new calls, and is stopped when its own have finished.
type draining[T Instance] struct {
	instance T
	borrows  int
	stop     context.CancelCauseFunc
}

var errDrained = errors.New("has finished its calls")

// Retire is like [Child.Stop], but lets the instance finish its calls. New calls go to the next one.
func (c *Child[T]) Retire(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgive()
	if c.status.State != Running || c.borrows == 0 {
		c.interrupt(reason)
		return
	}
	c.retiring = cmp.Or(c.retiring, reason)
	status := c.changed
	time.AfterFunc(drainWindow, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.changed == status {
			c.drain()
		}
	})
}

// drain sets the instance aside to finish its calls, so that the next can start. The caller holds c.mu.
func (c *Child[T]) drain() {
	ctx, stop := context.WithCancelCause(context.Background())
	d := &draining[T]{c.instance, c.borrows, stop}
	tooLong := fmt.Errorf("%w, and this call was still running %v later", c.retiring, drainLimit)
	c.draining, c.handedOver = append(c.draining, d), true
	c.interrupt(c.retiring)
	c.drains.Go(func() {
		select {
		case <-d.instance.Done():
		case <-ctx.Done():
		case <-time.After(drainLimit):
			stop(tooLong)
		}
		if why := context.Cause(ctx); why != nil && !errors.Is(why, errDrained) {
			c.config.Abandoned(d.instance, why)
		}
		d.instance.Stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.draining = slices.DeleteFunc(c.draining, func(other *draining[T]) bool { return other == d })
	})
}

func (c *Child[T]) takeHandedOver() (was bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	was, c.handedOver = c.handedOver, false
	return was
}

func (c *Child[T]) returnToDraining(lent func(T) bool) {
	for _, d := range c.draining {
		if lent(d.instance) {
			if d.borrows--; d.borrows == 0 {
				d.stop(errDrained)
			}
		}
	}
}

// Draining returns the retired instances that are still finishing their calls.
func (c *Child[T]) Draining() (instances []T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range c.draining {
		instances = append(instances, d.instance)
	}
	return instances
}

// StopDraining ends those instances now. It does not wait.
func (c *Child[T]) StopDraining(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range c.draining {
		d.stop(reason)
	}
}
