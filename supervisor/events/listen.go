package events

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"
)

// A Feed is something that events come from.
type Feed struct {
	Name string // its marks are kept under this
	// For names the one subscription that it feeds. If it is empty, each that takes a message gets it.
	For    string
	Listen Listen
}

// Listen fills an inbox until ctx ends or it fails. It is then called again, after a pause that grows.
type Listen func(ctx context.Context, inbox *Inbox) error

func (e *engine) keepListening(ctx context.Context, feed Feed) {
	for pause := (backoff{}); ctx.Err() == nil; pause.wait(ctx) {
		began := time.Now()
		inbox, err := e.openInbox(ctx, feed)
		if err == nil {
			err = feed.Listen(ctx, inbox)
		}
		if ctx.Err() != nil {
			return
		}
		if e.tell(feed.Name, withoutOwnPort(err), false); time.Since(began) > longestPause {
			pause = backoff{}
		}
	}
}

// withoutOwnPort makes the same failure of each new connection read the same, so that it is told once.
func withoutOwnPort(err error) error {
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Source != nil {
		return errors.New(strings.ReplaceAll(err.Error(), failure.Source.String()+"->", ""))
	}
	return err
}

// Dial opens a source's connection, encrypted if its URL says so.
type Dial func(context.Context) (net.Conn, error)

// Gather waits for an item, and returns it with those that are right behind it, so that they
// can share a commit. It returns nothing once the channel is closed and empty, or done is closed.
func Gather[T any](items <-chan T, done <-chan struct{}) (batch []T) {
	select {
	case item, open := <-items:
		if open {
			batch = append(batch, item)
		}
	case <-done:
	}
	for range min(len(items), MaxBatch) {
		batch = append(batch, <-items)
	}
	return batch
}

const longestPause = 30 * time.Second

// A backoff is a pause that doubles each time.
type backoff struct{ last time.Duration }

func (b *backoff) wait(ctx context.Context) {
	b.last = min(max(2*b.last, 100*time.Millisecond), longestPause)
	_ = Sleep(ctx, b.last) // the caller looks at ctx
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
