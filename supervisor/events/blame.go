package events

import (
	"context"
	"slices"
	"sync"
	"time"

	"paddock/supervisor/store"
)

const (
	keptRuns = 4096
	// fileClockLag allows for a file's times, which come from a clock that lags by up to a tick.
	fileClockLag = 10 * time.Millisecond
)

// blame guesses which event caused a file to change, since the kernel does not say who changed it. A change is put
// down to the handler that was running. That would also end the chains of a busy person or build, so a change that no
// handler can have made starts them afresh, and before a chain's last step the handlers rest to let one show.
type blame struct {
	mu       sync.Mutex
	runs     []run     // the latest, of handlers that can write files
	outsider time.Time // when a file last changed while none was running
	rested   time.Time
}

type run struct {
	from, to time.Time // to is zero while it lasts
	depth    int       // of its event
	stored   time.Time // when that was
}

// begin notes that a handler starts on an event, and returns what notes its end.
func (b *blame) begin(event store.Event) (end func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.runs = append(b.runs[max(len(b.runs)-keptRuns, 0):], run{from: time.Now().Add(-fileClockLag), depth: event.Depth, stored: event.Time})
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.runs[len(b.runs)-1].to = time.Now()
	}
}

// rest waits, if an event is the last of its chain and it is not yet known whether someone else is at work.
func (b *blame) rest(ctx context.Context, event store.Event) error {
	b.mu.Lock()
	var pause time.Duration
	if event.Depth == maxDepth && len(b.runs) > 0 && b.outsider.Before(event.Time) && b.rested.Before(event.Time) {
		// Whoever has kept the handlers busy makes a change at least once in each run.
		last := b.runs[len(b.runs)-1]
		pause, b.rested = min(max(3*last.to.Sub(last.from), time.Second), longestPause), time.Now()
	}
	b.mu.Unlock()
	if pause == 0 {
		return nil
	}
	return Sleep(ctx, pause)
}

// cause returns the depth of the event behind a change at some moment, or zero.
func (b *blame) cause(at time.Time) int {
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
