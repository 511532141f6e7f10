package runner

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"

	"paddock/capability"
	"paddock/capability/host"
	"paddock/mcpbridge"
	"paddock/supervisor"
	"paddock/supervisor/events"
	"paddock/supervisor/plugin"
	"paddock/supervisor/store"
)

// The room in one plugin's queue.
const (
	maxWaitingEvents = 100_000
	maxWaitingBytes  = 256 << 20
)

// handlers are the part of a plugin that handles events.
type handlers struct {
	group   *Group
	journal *journal
	// delivery is the event being handled. The host calls of the journal's children belong to it.
	delivery atomic.Pointer[events.Delivery]
	main     atomic.Pointer[instance] // its process for events, while there is one
	failure  atomic.Pointer[string]   // why the last delivery to fail did

	mu    sync.Mutex
	terms *plugin.Plugin // what it was last started with
	stop  context.CancelFunc
	done  chan struct{}
}

func newHandlers(g *Group, j *journal) *handlers {
	r := &handlers{group: g, journal: j, stop: func() {}}
	j.gate = r.call // its handlers' host calls pass their record first
	return r
}

func (*handlers) entry() mcpbridge.Server { return mcpbridge.Server{} }

func (*handlers) probe(context.Context) (mcpbridge.Definitions, error) {
	return mcpbridge.Definitions{}, nil
}

// apply starts afresh if anything has changed. An event that is cut short by that is delivered again.
func (r *handlers) apply(next *plugin.Plugin, _ plugin.Child, restart bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.terms != nil && !restart && reflect.DeepEqual(eventTerms(r.terms), eventTerms(next)) {
		return
	}
	r.stop()
	ctx, stop := context.WithCancel(r.group.env.Context)
	previous, done := r.done, make(chan struct{})
	r.terms, r.stop, r.done = next, stop, done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		if _, err := r.group.env.AwaitWorkspace(ctx); err == nil {
			r.run(ctx, next)
		}
	}()
}

// eventTerms returns all of a snapshot that the handling of events depends on.
func eventTerms(p *plugin.Plugin) []any {
	return []any{p.Workspace, p.Project, p.Epoch, p.Manifest, p.Dir, p.Grants, p.Targets, p.Private, p.Programs, p.Limits, p.Settings, p.SecretValues}
}

// close returns when its handlers' processes are gone.
func (r *handlers) close(error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stop(); r.done != nil {
		<-r.done
	}
}

func (r *handlers) run(ctx context.Context, snapshot *plugin.Plugin) {
	if ctx.Err() != nil {
		return
	}
	main := &mainHandler{handlers: r, snapshot: snapshot}
	defer main.close()
	reacting := r.reacting(snapshot, main)
	reacting.Feeds = r.group.feeds(snapshot)
	events.Run(ctx, reacting)
}

// reacting returns the plugin as package events knows it, without its feeds.
func (r *handlers) reacting(snapshot *plugin.Plugin, main *mainHandler) events.Plugin {
	g, st := r.group, r.group.env.State
	reacting := events.Plugin{
		Name: g.name, Workspace: snapshot.Workspace, Epoch: snapshot.Epoch,
		Room:  events.Size{Count: maxWaitingEvents, Bytes: maxWaitingBytes},
		Store: st.Store, Lock: st.EventLock(g.name, snapshot.Workspace),
		Host: r.gate, Log: func(text string) { r.journal.say("%s", text) }, Mask: g.log.Mask,
	}
	if snapshot.Grants.Has(capability.WriteWorkspace) || len(snapshot.Grants.Paths(true)) > 0 {
		reacting.Blame = g.env.Blame
	}
	for _, s := range snapshot.Subscriptions() {
		handler := counted{r.handlerFor(snapshot, s, main), r}
		reacting.Subscriptions = append(reacting.Subscriptions, events.Subscription{Subscription: s, Handler: handler})
	}
	return reacting
}

// report counts each delivery as a call.
func (r *handlers) report(report *store.ChildReport) {
	if r.delivery.Load() != nil {
		report.State = string(supervisor.Running)
	}
	if reason := r.failure.Load(); reason != nil {
		report.Reason = *reason
	}
	if main := r.main.Load(); main != nil {
		report.State, report.PID, report.MemoryMB = string(supervisor.Running), main.PID(), main.Memory()>>20
	}
}

// gate is where a delivery's calls go once it has seen that they are not repeats.
func (r *handlers) gate(tx *store.Tx, depth int) host.Gate {
	caller := r.group.caller(r.journal)
	caller.Graph = r.group.backends().graph.In(tx).During(depth)
	return caller.Call
}

// call takes a host call from a handler's process.
func (r *handlers) call(ctx context.Context, method string, params []byte) ([]byte, error) {
	if d := r.delivery.Load(); d != nil {
		return d.Call(ctx, method, params)
	}
	return r.gate(nil, 0)(ctx, method, params)
}
