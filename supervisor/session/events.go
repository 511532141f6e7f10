package session

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"

	"paddock/capability"
	"paddock/capability/host"
	"paddock/manifest"
	"paddock/supervisor"
	"paddock/supervisor/events"
	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

// The room in one plugin's queue.
const (
	maxWaitingEvents = 100_000
	maxWaitingBytes  = 256 << 20
)

// A reactor is the part of a plugin that handles events. Only a plugin that reacts has one.
type reactor struct {
	plugin  *plugin
	journal *journal
	// delivery is the event being handled. The host calls of the journal's children belong to it.
	delivery atomic.Pointer[events.Delivery]
	main     atomic.Pointer[instance] // its process for events, while there is one
	failure  atomic.Pointer[string]   // why the last delivery to fail did

	mu    sync.Mutex
	terms *ops.Plugin // what it was last started with
	stop  context.CancelFunc
	done  chan struct{}
}

// react brings the handling of events in line with a snapshot.
func (p *plugin) react(next *ops.Plugin) {
	if p.reactor.Load() == nil && p.session.options.Events && next.Reacts() {
		p.reactor.Store(&reactor{plugin: p, journal: newJournal(p, manifest.EventsChild), stop: func() {}})
	}
	if r := p.reactor.Load(); r != nil {
		r.apply(next)
	}
}

// apply starts afresh if anything has changed. An event that is cut short by that is delivered again.
func (r *reactor) apply(next *ops.Plugin) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if was := r.terms; was != nil && was.Workspace == next.Workspace && was.Epoch() == next.Epoch() && was.Reacts() == next.Reacts() &&
		was.Record.Restarts == next.Record.Restarts && reflect.DeepEqual(was.Plugin, next.Plugin) && reflect.DeepEqual(was.Secrets, next.Secrets) {
		return
	}
	r.stop()
	ctx, stop := context.WithCancel(r.plugin.session.ctx)
	previous, done := r.done, make(chan struct{})
	r.terms, r.stop, r.done = next, stop, done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		select {
		case <-r.plugin.session.locating:
			r.run(ctx, next)
		case <-ctx.Done():
		}
	}()
}

// close returns when its handlers' processes are gone.
func (r *reactor) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stop(); r.done != nil {
		<-r.done
	}
}

func (r *reactor) run(ctx context.Context, snapshot *ops.Plugin) {
	if ctx.Err() != nil || !snapshot.Reacts() {
		return
	}
	p, state := r.plugin, r.plugin.session.state
	main := &mainHandler{reactor: r, snapshot: snapshot}
	defer main.close()
	reacting := events.Plugin{
		Name: p.name, Workspace: snapshot.Workspace, Epoch: snapshot.Epoch(), Feeds: p.session.feeds(snapshot),
		Room:  events.Size{Count: maxWaitingEvents, Bytes: maxWaitingBytes},
		Store: state.Store, Lock: state.EventLock(p.name, snapshot.Workspace),
		Host: r.gate, Log: func(text string) { r.journal.say("%s", text) }, Mask: p.book.Mask,
	}
	if snapshot.Grants.Has(capability.WriteWorkspace) || len(snapshot.Grants.Paths(true)) > 0 {
		reacting.Blame = p.session.blame
	}
	for _, s := range snapshot.Subscriptions() {
		handler := counted{r.handlerFor(snapshot, s, main), r}
		reacting.Subscriptions = append(reacting.Subscriptions, events.Subscription{Subscription: s, Handler: handler})
	}
	events.Run(ctx, reacting)
}

// complete adds the state of the handlers to a report, in which each delivery counts as a call.
func (r *reactor) complete(report store.ChildReport) store.ChildReport {
	if report.State = string(supervisor.Stopped); r.delivery.Load() != nil {
		report.State = string(supervisor.Running)
	}
	if reason := r.failure.Load(); reason != nil {
		report.Reason = *reason
	}
	if main := r.main.Load(); main != nil {
		report.State, report.PID, report.MemoryMB = string(supervisor.Running), main.PID(), main.Memory()>>20
	}
	return report
}

// gate is where a delivery's calls go once it has seen that they are not repeats.
func (r *reactor) gate(tx *store.Tx, depth int) host.Gate {
	caller := r.plugin.caller(r.journal)
	caller.Graph = r.plugin.backends().graph.In(tx).During(depth)
	return caller.Call
}

// call takes a host call from a handler's process.
func (r *reactor) call(ctx context.Context, method string, params []byte) ([]byte, error) {
	if d := r.delivery.Load(); d != nil {
		return d.Call(ctx, method, params)
	}
	return r.gate(nil, 0)(ctx, method, params)
}
