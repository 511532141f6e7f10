// Package supervisor manages a child's life: it starts on first use, restarts
// after a crash with growing delays, is cut off when it keeps crashing, and
// stops when it is idle.
//
// Start with [Child], which holds those rules and knows nothing of processes.
// [Launch] starts the confined [Process] that usually stands behind one.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// An Instance is one run of a child.
type Instance interface {
	// Done is closed when the instance has ended, for whatever reason.
	Done() <-chan struct{}
	// Err says why it ended. It is called only after Done, and is never nil.
	Err() error
	// Stop ends the instance and returns when it is gone.
	Stop()
}

// State is where a child stands in its life.
type State string

// The states of a child.
const (
	Stopped    State = "stopped"
	Starting   State = "starting"
	Running    State = "running"
	Stopping   State = "stopping"
	Restarting State = "restarting" // waiting out the delay after a crash
	CutOff     State = "cut off"
)

// Status describes a child at one moment.
type Status struct {
	State   State
	Crashes int
	Reason  error // why it last crashed or stopped; nil if it never has
}

// Config says how to run a child.
type Config[T Instance] struct {
	// Start returns an instance that is ready for use. It gives up when ctx ends.
	Start func(ctx context.Context) (T, error)
	// Idle is how long an unused instance may live. Zero is for ever.
	// It is asked again at [Child.Reconsider].
	Idle func() time.Duration
	// Needed reports whether an instance that nobody has borrowed is still not idle.
	// Unlike a borrow, that does not put off [Child.Retire]. It must not call the Child.
	Needed func(T) bool
	// Abandoned hears why a retired instance is about to be stopped under its borrowers.
	Abandoned func(T, error)
	// OnDemand, if it is set and true, makes a failed start no crash: only the next borrower tries again.
	OnDemand func() bool
	// Changed hears of every change of state, in order. It must not call the Child.
	Changed func(Status)
}

// ErrCutOff is wrapped by the error that a child's users get once it has
// crashed too often.
var ErrCutOff = fmt.Errorf("switched off after %d crashes in ten minutes", crashLimit)

// A Child keeps one instance running for as long as it is wanted, and lends it
// out. It is safe for concurrent use.
type Child[T Instance] struct {
	config  Config[T]
	recheck chan struct{} // holds a token while the idle limit may have changed

	mu       sync.Mutex
	status   Status
	changed  chan struct{} // closed and replaced at each change of status
	instance T             // valid while Running
	borrows  int
	lastUsed time.Time
	crashes  crashHistory

	failedStarts int                     // lets a waiter see that the start it waited for failed
	endLife      context.CancelCauseFunc // nil unless live is running
	lifeEnded    chan struct{}
	retiring     error          // why it is to stop at its first idle moment
	draining     []*draining[T] // retired, and finishing their calls
	handedOver   bool           // the instance that is stopping has gone among those
	drains       sync.WaitGroup
	closed       error
}

// New returns a child that has not started.
func New[T Instance](config Config[T]) *Child[T] {
	return &Child[T]{config: config, recheck: make(chan struct{}, 1), status: Status{State: Stopped}, changed: make(chan struct{})}
}

// TryBorrow lends the instance if it is running. Follow success with Return.
func (c *Child[T]) TryBorrow() (T, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lend()
}

// Borrow lends the instance, starting it or waiting for its restart if need
// be. It fails if that start fails. Follow success with Return.
func (c *Child[T]) Borrow(ctx context.Context) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for failedBefore := c.failedStarts; ; {
		instance, ok := c.lend()
		switch {
		case ok:
			return instance, nil
		case c.closed != nil:
			return instance, c.closed
		case c.status.State == CutOff:
			return instance, fmt.Errorf("%w. The last time it %w", ErrCutOff, c.status.Reason)
		case c.failedStarts != failedBefore:
			return instance, c.status.Reason
		case ctx.Err() != nil:
			return instance, context.Cause(ctx)
		case c.status.State == Stopped:
			c.beginLife()
		}
		changed := c.changed
		c.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
}

func (c *Child[T]) lend() (none T, ok bool) {
	if c.status.State != Running || c.retiring != nil {
		return none, false
	}
	select {
	case <-c.instance.Done(): // dead, though live has yet to notice
		return none, false
	default:
		c.borrows++
		return c.instance, true
	}
}

// Return ends one borrow, of the instance for which lent is true.
func (c *Child[T]) Return(lent func(T) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status.State != Running || !lent(c.instance) {
		c.returnToDraining(lent)
	} else if c.borrows--; c.borrows == 0 {
		if c.lastUsed = time.Now(); c.retiring != nil {
			c.interrupt(c.retiring)
		}
	}
}

// Current returns the running instance without counting as a use of it.
func (c *Child[T]) Current() (T, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.instance, c.status.State == Running
}

// Status reports where the child stands.
func (c *Child[T]) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// Stop ends the instance now, even under its borrowers, and forgets its
// crashes. It does not wait. The next Borrow starts another.
func (c *Child[T]) Stop(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgive()
	c.interrupt(reason)
}

// Reconsider has a running instance take up a new idle limit.
func (c *Child[T]) Reconsider() {
	select {
	case c.recheck <- struct{}{}:
	default:
	}
}

// Close stops the child for good, and returns when its instance is gone.
// Later borrowers get reason as their error.
func (c *Child[T]) Close(reason error) {
	c.mu.Lock()
	c.closed = reason
	c.interrupt(reason)
	ended := c.lifeEnded
	c.mu.Unlock()
	c.StopDraining(reason)
	defer c.drains.Wait()
	if ended != nil {
		<-ended
	}
}

func (c *Child[T]) forgive() {
	c.crashes = crashHistory{}
	if c.status.State == CutOff {
		c.enter(Stopped)
	}
}

// interrupt asks the present life, if there is one, to end.
func (c *Child[T]) interrupt(reason error) {
	if c.endLife == nil || c.status.State == Stopping {
		return
	}
	c.endLife(reason)
	c.status.Reason = reason
	c.enter(Stopping)
}

func (c *Child[T]) enter(state State) {
	c.status.State = state
	if state != Running {
		var none T
		c.instance, c.retiring, c.borrows = none, nil, 0
	}
	close(c.changed)
	c.changed = make(chan struct{})
	c.config.Changed(c.status)
}

// ErrIdle is the reason of a child that was stopped for being idle.
var ErrIdle = errors.New("was stopped for being idle")
