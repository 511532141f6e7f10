package events

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"paddock/supervisor/store"
)

func TestSomeoneWhoKeepsAHandlerBusyLosesNoEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const changes = 200
		r := newRig(t, func(ctx context.Context, _ *Delivery) error { return Sleep(ctx, 3*time.Second) })
		r.Blame = NewBlame()
		go func() { // another plugin, whose runs leave no gap between this one's
			for range changes {
				if end, err := r.Blame.begin(t.Context(), store.Event{Depth: 1, Time: time.Now()}); err == nil {
					time.Sleep(4 * time.Second)
					end()
				}
			}
		}()
		r.start(func(ctx context.Context, inbox *Inbox) (err error) {
			for i := 0; i < changes && err == nil; i++ {
				time.Sleep(2900 * time.Millisecond)
				err = inbox.Add(ctx, nil, Message{Kind: "source.test", Data: struct{}{}, Cause: inbox.CauseOfChange(time.Now())})
			}
			return err
		})
		time.Sleep(changes * 15 * time.Second)
		r.note(func(tx *store.Tx) error {
			done, err := tx.Events(store.EventFilter{State: store.EventDone})
			if len(done) != changes {
				t.Errorf("%d of %d changes were handled", len(done), changes)
			}
			return err
		})
	})
}
