package events

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"paddock/supervisor/store"
)

const (
	keptRuns   = 4096
	wholeFloor = math.MaxInt32
	// fileClockLag allows for a file's times, which come from a clock that lags by up to a tick.
	fileClockLag = 10 * time.Millisecond
)

// Blame guesses which event caused a file to change, since the kernel does not say who changed it. A change is put
// down to the handler that was running. That would also end the chains of a busy person or build, so a change that no
// handler can have made starts them afresh, and before a chain's last step the handlers rest to let one show.
//
// The plugins that can write a workspace's files share one, so that a chain is followed from one to another.
type Blame struct {
	floor *semaphore.Weighted // a run takes one part of it, and a rest all

	mu       sync.Mutex
	runs     []*run    // the latest
	outsider time.Time // when a file last changed while none was running
	rested   time.Time
}

// NewBlame returns a Blame that has seen no run.
func NewBlame() *Blame { return &Blame{floor: semaphore.NewWeighted(wholeFloor)} }

type run struct {
	from, to time.Time // to is zero while it lasts
	depth    int       // of its event
	stored   time.Time // when that was
}

// begin notes that a handler starts on an event, once any rest is over, and returns what notes its end.
func (b *Blame) begin(ctx context.Context, event store.Event) (end func(), err error) {
	if err := b.rest(ctx, event); err != nil {
		return nil, err
	}
	if err := b.floor.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	r := &run{from: time.Now().Add(-fileClockLag), depth: event.Depth, stored: event.Time}
	b.runs = append(b.runs[max(len(b.runs)-keptRuns, 0):], r)
	return func() {
		defer b.floor.Release(1)
		b.mu.Lock()
		defer b.mu.Unlock()
		r.to = time.Now()
	}, nil
}

// rest keeps all handlers waiting, if an event is the last of its chain and it is not yet known whether someone else is at work.
func (b *Blame) rest(ctx context.Context, event store.Event) error {
	b.mu.Lock()
	due := event.Depth == maxDepth && b.outsider.Before(event.Time) && b.rested.Before(event.Time)
	if due {
		b.rested = time.Now()
	}
	b.mu.Unlock()
	if !due {
		return nil
	}
	if err := b.floor.Acquire(ctx, wholeFloor); err != nil {
		return err
	}
	defer b.floor.Release(wholeFloor)
	// Whoever has kept the handlers busy makes a change at least once in each run.
	pause := time.Second
	for _, r := range b.runs[max(len(b.runs)-maxDepth, 0):] { // with the whole floor, nobody changes them
		pause = max(pause, 3*r.to.Sub(r.from))
	}
	return Sleep(ctx, min(pause, longestPause))
}

// cause returns the depth of the event behind a change at some moment, or zero.
func (b *Blame) cause(at time.Time) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range slices.Backward(b.runs) {
		switch {
		case at.Before(r.from) || !r.to.IsZero() && at.After(r.to):
		case b.outsider.After(r.stored):
			return 1
		default:
			return r.depth
		}
	}
	if at.After(b.outsider) && !at.After(time.Now()) {
		b.outsider = at
	}
	return 0
}
