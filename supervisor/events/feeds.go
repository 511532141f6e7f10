package events

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paddock/manifest"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/store"
)

// position is the mark of a feed that needs only one.
const position = "position"

// Timer ticks at an interval that outlasts the process. Ticks that were missed come as one, and none is added while one waits.
func Timer(every time.Duration) Listen {
	return func(ctx context.Context, inbox *Inbox) error {
		return Every(ctx, inbox, every, func() ([]Message, store.Marks, error) {
			var waits bool
			err := inbox.engine.read(ctx, func(queue store.Queue) (err error) {
				waits, err = queue.Waits(inbox.feed.For, manifest.TimerEvents)
				return err
			})
			if first := inbox.Marks[position] == ""; first || waits || err != nil {
				return nil, nil, err
			}
			return []Message{{Kind: manifest.TimerEvents, Data: struct{}{}}}, nil, nil
		})
	}
}

// Every adds what look finds: at once the first time ever, and then at an interval that
// outlasts the process. An error from look is reported, and waits for the next interval.
func Every(ctx context.Context, inbox *Inbox, every time.Duration, look func() ([]Message, store.Marks, error)) error {
	var problem error
	for ctx.Err() == nil {
		now := time.Now()
		last, _ := time.Parse(time.RFC3339Nano, inbox.Marks[position]) // long ago, if there is none
		if passed := now.Sub(last); passed >= 0 && passed < every {
			inbox.Listening(problem)
			// The wall clock is read often, since a sleep does not count the time for which the machine is suspended.
			_ = Sleep(ctx, min(every-passed, 10*time.Second))
			continue
		}
		messages, marks, err := look()
		if problem = err; ctx.Err() != nil {
			break
		}
		nilmap.Set((*map[string]string)(&marks), position, now.Format(time.RFC3339Nano))
		if err := inbox.Add(ctx, marks, messages...); err != nil {
			return err
		}
		inbox.Listening(problem)
	}
	return ctx.Err()
}

// Graph follows the changes that any process makes to the workspace's graph.
func Graph(ctx context.Context, inbox *Inbox) error {
	for {
		var changes []store.GraphChange
		last, unmarked := strconv.ParseInt(inbox.Marks[position], 10, 64)
		err := inbox.engine.Store.Read(ctx, func(tx *store.Tx) (err error) {
			if graph := tx.Graph(inbox.engine.Workspace); unmarked != nil {
				last, err = graph.LastChange()
			} else {
				changes, err = graph.Changes(last, MaxBatch)
			}
			return err
		})
		var messages []Message
		for _, c := range changes {
			last = c.Number
			messages = append(messages, Message{Kind: c.Kind, Subject: c.Node, Cause: c.Depth, Data: map[string]string{"id": c.Node, "by": c.By}})
		}
		if err == nil && (unmarked != nil || len(changes) > 0) {
			err = inbox.Add(ctx, store.Marks{position: strconv.FormatInt(last, 10)}, messages...)
		}
		if err != nil {
			return err
		}
		if inbox.Listening(nil); len(changes) < MaxBatch && Sleep(ctx, pollInterval) != nil {
			return ctx.Err()
		}
	}
}

// Agents reports who arrives and leaves. present describes each agent that is there now, by its id.
func Agents(present func(context.Context) (map[string]any, error)) Listen {
	return func(ctx context.Context, inbox *Inbox) error {
		for {
			agents, err := present(ctx)
			if err == nil {
				err = compareAgents(ctx, inbox, agents)
			}
			if err != nil {
				return err
			}
			if inbox.Listening(nil); Sleep(ctx, 2*pollInterval) != nil {
				return ctx.Err()
			}
		}
	}
}

func compareAgents(ctx context.Context, inbox *Inbox, agents map[string]any) error {
	var messages []Message
	marks := store.Marks{}
	for _, id := range slices.Sorted(maps.Keys(inbox.Marks)) {
		if agents[id] == nil {
			marks[id] = ""
			messages = append(messages, Message{Kind: "agent.left", Subject: id, Data: jsontext.Value(inbox.Marks[id])})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(agents)) {
		if inbox.Marks[id] != "" {
			continue
		}
		described, err := json.Marshal(agents[id], jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		marks[id] = string(described)
		messages = append(messages, Message{Kind: "agent.arrived", Subject: id, Data: jsontext.Value(described)})
	}
	return inbox.Add(ctx, marks, messages...)
}
