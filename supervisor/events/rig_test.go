package events

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"paddock/capability"
	"paddock/capability/host"
	"paddock/manifest"
	"paddock/sandbox/guard"
	"paddock/supervisor/backend/fetch"
	"paddock/supervisor/backend/files"
	"paddock/supervisor/backend/graph"
	"paddock/supervisor/plugin"
	"paddock/supervisor/store"
)

type handlerFunc func(context.Context, *Delivery) error

func (f handlerFunc) Handle(ctx context.Context, d *Delivery) error { return f(ctx, d) }

// A rig is a plugin with a real store and gate, whose handler is a function.
type rig struct {
	testing.TB
	Plugin
	grants capability.Set
}

func newRig(t testing.TB, handle handlerFunc) *rig {
	dir := t.TempDir()
	db, err := store.Open(t.Context(), filepath.Join(dir, "db"), nil)
	check(t, err)
	t.Cleanup(func() { db.Close() })
	r := &rig{TB: t, grants: capability.Set{capability.GraphRead, capability.GraphWrite}}
	asIs := func(text string) string { return text }
	nodes := graph.New(db, dir, files.NewFolder(dir, guard.Rules{})).By("p")
	web := fetch.New(func() *plugin.Plugin { return &plugin.Plugin{Grants: r.grants} }, asIs, nil)
	r.Plugin = Plugin{
		Name: "p", Workspace: dir, Store: db, Lock: filepath.Join(dir, "lock"), Log: func(string) {}, Mask: asIs,
		Room:          Size{Count: 1 << 30, Bytes: 1 << 30},
		Subscriptions: []Subscription{{manifest.Subscription{Name: "s", Events: []string{"source"}}, handle}},
		Host: func(tx *store.Tx, depth int) host.Gate {
			caller := host.Caller{
				Backends: host.Backends{Graph: nodes.In(tx).During(depth), Web: web},
				Standing: func() host.Standing { return host.Standing{Grants: r.grants} },
				Refused:  func(*host.Refusal) {}, Changed: func(_, _ string) {},
			}
			return caller.Call
		},
	}
	r.note(func(tx *store.Tx) error { return tx.Put(&plugin.Record{Name: "p"}) })
	return r
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) note(work func(*store.Tx) error) { check(r.TB, r.Store.UpdateQuietly(r.Context(), work)) }

// start runs the plugin with one feed, until the test ends.
func (r *rig) start(feed Listen) {
	r.Feeds = []Feed{{Name: "feed", For: "s", Listen: func(ctx context.Context, inbox *Inbox) error {
		if err := feed(ctx, inbox); err != nil && ctx.Err() == nil {
			r.Error(err)
		}
		<-ctx.Done()
		return ctx.Err()
	}}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		Run(r.Context(), r.Plugin)
	}()
	r.Cleanup(func() { <-done })
}

// send starts the plugin with a message about each subject.
func (r *rig) send(subjects ...string) {
	var messages []Message
	for _, subject := range subjects {
		messages = append(messages, Message{Kind: "source.test", Subject: subject, Data: struct{}{}})
	}
	r.start(func(ctx context.Context, inbox *Inbox) error { return inbox.Add(ctx, nil, messages...) })
}

// await returns the event with an id once it is in a state.
func (r *rig) await(id int64, state string) store.Event {
	r.Helper()
	var found []store.Event
	for deadline := time.Now().Add(5 * time.Minute); len(found) == 0; time.Sleep(50 * time.Millisecond) {
		check(r.TB, r.Store.Read(r.Context(), func(tx *store.Tx) (err error) {
			if found, err = tx.Events(store.EventFilter{ID: id, State: state}); time.Now().After(deadline) {
				r.Fatalf("event %d is not %s", id, state)
			}
			return err
		}))
	}
	return found[0]
}

func (r *rig) nodeNames() (names []string) {
	r.note(func(tx *store.Tx) error {
		nodes, err := tx.Graph(r.Workspace).Search(nil, -1)
		for _, node := range nodes {
			names = append(names, node.Name)
		}
		return err
	})
	return names
}
