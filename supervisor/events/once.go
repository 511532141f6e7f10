package events

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"paddock/supervisor/store"
)

// ErrUnwanted is the error of [DeliverOnce] for a message that every subscription filters out.
var ErrUnwanted = errors.New("no [[on]] takes it; its paths or match leave this data out")

// DeliverOnce gives a message one attempt at each handler that wants it, with no feed and no retry.
// It is for a plugin's tests, where nothing else handles its events.
func DeliverOnce(ctx context.Context, p Plugin, m Message) (failures error) {
	e := &engine{Plugin: p}
	if err := e.open(ctx); err != nil {
		return err
	}
	routed, err := (&Inbox{engine: e}).route(m)
	if routed = slices.DeleteFunc(routed, func(event store.Event) bool { return event.Handler == "" }); err != nil {
		return err
	} else if len(routed) == 0 {
		return ErrUnwanted
	}
	var due []store.Event
	err = e.write(func(queue store.Queue) (err error) {
		if err = queue.Add(routed); err == nil {
			due, err = queue.Due(time.Now(), nil, len(routed))
		}
		return err
	})
	for _, event := range due {
		if failure := e.attempt(ctx, newDelivery(e, event, nil)); failure != nil {
			failures = errors.Join(failures, fmt.Errorf("the handler for %s: %w", event.Handler, failure))
		}
		err = errors.Join(err, e.write(func(queue store.Queue) error { return queue.Finish([]int64{event.ID}) }))
	}
	return errors.Join(failures, err)
}
