package runner

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"paddock/manifest"
	"paddock/supervisor/backend/walk"
	"paddock/supervisor/events"
)

// SendEvent gives an event to the handlers that want it, and returns when they are done. It is for a plugin's tests.
func (g *Group) SendEvent(ctx context.Context, kind string, data []byte) error {
	reacting, stop := g.reactOnce()
	defer stop()
	if path := events.Field(data, "path"); path != "" && manifest.Family(kind) == manifest.FileEvents { // the feed of files does this
		reacting.Subscriptions = slices.DeleteFunc(reacting.Subscriptions, func(s events.Subscription) bool {
			return len(s.Paths) > 0 && !slices.ContainsFunc(s.Paths, func(pattern string) bool {
				glob, err := walk.ParseGlob(pattern)
				return err == nil && glob.Match(path)
			})
		})
	}
	return events.DeliverOnce(ctx, reacting, events.Message{Kind: kind, Data: jsontext.Value(data)})
}

// ProbeHandler gives one subscription's handler an event without data, whatever its filters.
func (g *Group) ProbeHandler(ctx context.Context, on manifest.Subscription) error {
	reacting, stop := g.reactOnce()
	defer stop()
	reacting.Subscriptions = slices.DeleteFunc(reacting.Subscriptions, func(s events.Subscription) bool { return s.Name != on.Name })
	for i := range reacting.Subscriptions {
		reacting.Subscriptions[i].Match = nil
	}
	return events.DeliverOnce(ctx, reacting, events.Message{Kind: on.Events[0], Data: struct{}{}})
}

func (g *Group) reactOnce() (_ events.Plugin, stop func()) {
	r := newHandlers(g, &journal{group: g, child: manifest.EventsChild})
	main := &mainHandler{handlers: r, snapshot: g.Plugin()}
	return r.reacting(main.snapshot, main), main.close
}
