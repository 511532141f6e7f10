package supervisor

import (
	"context"
	"slices"
	"time"
)

const (
	firstDelay  = 100 * time.Millisecond
	maxDelay    = 30 * time.Second
	crashLimit  = 5
	crashWindow = 10 * time.Minute
)

// beginLife starts the goroutine that runs the child. The caller holds c.mu.
func (c *Child[T]) beginLife() {
	ctx, cancel := context.WithCancelCause(context.Background())
	ended := make(chan struct{})
	c.endLife, c.lifeEnded = cancel, ended
	c.enter(Starting)
	go func() {
		defer close(ended)
		defer cancel(nil)
		c.live(ctx)
	}()
}

// live runs instance after instance, until it is interrupted or cut off.
func (c *Child[T]) live(ctx context.Context) {
	for {
		started, crash := c.runOnce(ctx)
		delay, again := c.settle(ctx, started, crash)
		if !again {
			return
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}

// runOnce starts an instance and watches it until it is gone.
func (c *Child[T]) runOnce(ctx context.Context) (started bool, crash error) {
	if !c.unlessInterrupted(ctx, func() {
		if c.status.State != Starting {
			c.enter(Starting)
		}
	}) {
		return false, nil
	}
	instance, err := c.config.Start(ctx)
	if err != nil {
		return false, err
	}
	defer func() {
		if !c.takeHandedOver() {
			instance.Stop()
		}
	}()
	c.unlessInterrupted(ctx, func() {
		c.instance, c.lastUsed = instance, time.Now()
		c.enter(Running)
	})
	for {
		select {
		case <-instance.Done():
			return true, instance.Err()
		case <-ctx.Done():
			return true, nil
		case <-c.stopIfIdle(instance):
		case <-c.recheck:
		}
	}
}

func (c *Child[T]) unlessInterrupted(ctx context.Context, step func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	step()
	return true
}

// stopIfIdle interrupts a child that has been idle for long enough, and
// otherwise returns when to ask again. Calls thus never touch a timer.
func (c *Child[T]) stopIfIdle(instance T) <-chan time.Time {
	limit := c.config.Idle()
	if limit == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.borrows > 0 || c.config.Needed(instance) {
		return time.After(limit)
	}
	if left := limit - time.Since(c.lastUsed); left > 0 {
		return time.After(left)
	}
	c.interrupt(ErrIdle)
	return nil
}

// settle records how a run ended, and says whether and when to run again.
func (c *Child[T]) settle(ctx context.Context, started bool, crash error) (delay time.Duration, again bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := Stopped
	if ctx.Err() == nil && !started && c.config.OnDemand != nil && c.config.OnDemand() {
		c.status.Reason = crash
		c.failedStarts++
	} else if ctx.Err() == nil {
		c.status.Crashes++
		c.status.Reason = crash
		if !started {
			c.failedStarts++
		}
		if delay, again = c.crashes.add(time.Now()); again {
			c.enter(Restarting)
			return delay, true
		}
		next = CutOff
	}
	c.endLife = nil
	c.enter(next)
	return 0, false
}

// crashHistory decides what follows a crash.
type crashHistory struct {
	recent []time.Time
	delay  time.Duration
}

// add records a crash, and returns the delay before a restart if one is due.
func (h *crashHistory) add(now time.Time) (delay time.Duration, restart bool) {
	h.recent = slices.DeleteFunc(h.recent, func(at time.Time) bool { return now.Sub(at) >= crashWindow })
	if len(h.recent) == 0 {
		h.delay = firstDelay
	} else {
		h.delay = min(2*h.delay, maxDelay)
	}
	h.recent = append(h.recent, now)
	return h.delay, len(h.recent) < crashLimit
}
