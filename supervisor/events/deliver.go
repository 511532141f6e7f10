package events

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"paddock/supervisor/store"
)

const (
	maxAttempts   = 5
	firstRetry    = 250 * time.Millisecond // each later one waits four times as long
	fetchedAtOnce = 64
	// finishDelay lets quick events share the commit that marks them done. A crash
	// within it delivers them again, and their changes are answered from the record.
	finishDelay = 50 * time.Millisecond
	// gatherDelay lets a stream of events share the query that finds them.
	gatherDelay = 5 * time.Millisecond
	maxProblem  = 4096
)

// A Handler is the code that one subscription's events go to: main, a command or a module.
type Handler interface {
	// Handle gives [Delivery.JSON] to the plugin's code, and passes that code's host calls to
	// [Delivery.Call]. When it returns, the code has made its last call. An error
	// costs the event one attempt, unless it is [Final] or [NotReady], or ctx has ended.
	// The handlers of one plugin are called one at a time.
	Handle(ctx context.Context, d *Delivery) error
}

// Final is a failure that another attempt would only repeat, such as a module's trap.
type Final struct{ Err error }

func (f Final) Error() string { return f.Err.Error() }
func (f Final) Unwrap() error { return f.Err }

// NotReady says that the plugin's code could not be started. That is no fault of the event, which waits.
type NotReady struct{ Err error }

func (n NotReady) Error() string { return n.Err.Error() }

// deliver hands the events that are due to their handlers until ctx ends or the store fails.
func (e *engine) deliver(ctx context.Context) error {
	var pause backoff
	for ctx.Err() == nil {
		handled, err := e.deliverSome(ctx)
		notReady, waits := errors.AsType[NotReady](err)
		switch {
		case waits:
			e.tell("handler", notReady, false)
			pause.wait(ctx)
		case err != nil:
			return err
		case handled > 0:
			e.tell("handler", nil, false)
			if pause = (backoff{}); handled < fetchedAtOnce {
				_ = Sleep(ctx, gatherDelay) // the loop looks at ctx
			}
		default:
			select {
			case <-e.added:
			case <-time.After(pollInterval):
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

func (e *engine) deliverSome(ctx context.Context) (handled int, _ error) {
	e.writing.Lock()
	finished, unsaved := slices.Clone(e.finished), e.unsaved
	e.writing.Unlock()
	if unsaved != nil {
		return 0, unsaved
	}
	var due []store.Event
	var calls map[int64][]store.EventCall
	err := e.read(ctx, func(queue store.Queue) (err error) {
		if due, err = queue.Due(time.Now(), finished, fetchedAtOnce); err == nil && len(due) > 0 {
			calls, err = queue.Calls(due)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	for _, event := range due {
		if ctx.Err() != nil {
			break
		}
		d := newDelivery(e, event, calls[event.ID])
		failure := e.attempt(ctx, d)
		if failure != nil && (ctx.Err() != nil || errors.As(failure, new(NotReady))) {
			return handled, failure
		}
		if handled++; failure != nil || d.doubt != nil {
			return handled, e.settleBadly(d, failure) // what is due may be different now
		}
		e.finish(event.ID)
	}
	return handled, nil
}

func (e *engine) attempt(ctx context.Context, d *Delivery) error {
	event := d.event
	i := slices.IndexFunc(e.Subscriptions, func(s Subscription) bool { return s.Name == event.Handler && s.Takes(event.Kind) })
	if i < 0 {
		return Final{errors.New("the plugin no longer subscribes to it, or lacks a capability for that")}
	}
	if e.Blame != nil {
		end, err := e.Blame.begin(ctx, event)
		if err != nil {
			return err
		}
		defer end()
	}
	return e.Subscriptions[i].Handler.Handle(ctx, d)
}

func (e *engine) finish(id int64) {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.finished = append(e.finished, id); len(e.finished) == 1 {
		time.AfterFunc(finishDelay, func() { _ = e.flush() }) // deliverSome sees the error
	}
}

// flush saves the finished events as done.
func (e *engine) flush() error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if len(e.finished) == 0 {
		return nil
	}
	e.unsaved = e.Store.UpdateQuietly(context.Background(), func(tx *store.Tx) error {
		queue := tx.Queue(e.queue)
		return errors.Join(queue.Finish(e.finished), e.pruneIfDue(queue, len(e.finished)))
	})
	if e.unsaved == nil {
		e.finished = nil
	}
	return e.unsaved
}

// settleBadly follows an attempt that failed, or that met a call of unknown outcome, which only a person can judge.
func (e *engine) settleBadly(d *Delivery, failure error) error {
	event := d.event
	problem := e.Mask(errors.Join(d.doubt, failure).Error())
	event.Problem = strings.ToValidUTF8(problem[:min(len(problem), maxProblem)], "")
	pause := firstRetry << (2 * event.Failures)
	event.Failures, event.Due = event.Failures+1, time.Now().Add(pause)
	next := fmt.Sprintf("is tried again in %v", pause)
	if event.Failures >= maxAttempts || d.doubt != nil || errors.As(failure, new(Final)) {
		event.State, next = store.EventFailed, "is now in `paddock events failed`"
	}
	e.Log(fmt.Sprintf("event %d (%s) failed at attempt %d, and %s: %s", event.ID, event.Kind, event.Failures, next, event.Problem))
	return e.write(func(queue store.Queue) error {
		return errors.Join(queue.Update(event), e.pruneIfDue(queue, 1))
	})
}
