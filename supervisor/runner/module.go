package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor"
	"paddock/supervisor/events"
	"paddock/supervisor/peer"
	"paddock/supervisor/plugin"
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

// A module is a main that is WebAssembly, as a peer of the bridge and as the handler of events.
type module struct {
	group   *Group
	journal *journal
	local   *local

	mu       sync.Mutex
	snapshot *plugin.Plugin // the last that terms were worked out for
	terms    moduleTerms    // of current
	current  *peer.Module   // nil until it is used
	retired  []*peer.Module
	stopped  string // why a run was last stopped
	closed   error
}

// moduleTerms are what a module's workers are started with.
type moduleTerms struct {
	launch policy.Launch
	limits manifest.Limits
	built  time.Time // of a linked one
}

func newModule(g *Group, j *journal) *module {
	m := &module{group: g, journal: j}
	m.local = newLocal(g, m.call, nil)
	return m
}

func (m *module) entry() mcpbridge.Server {
	snapshot := m.group.Plugin()
	entry := snapshot.Entry(snapshot.Child(plugin.MainName), nil)
	entry.Peer, entry.Finished = m.local, m.journal.finished
	return entry
}

func (m *module) call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	return m.run(ctx, peer.Job{Env: "PADDOCK_TOOL=" + tool, Input: arguments, Host: m.journal.hostGate(), Log: m.journal})
}

// Handle implements [events.Handler].
func (m *module) Handle(ctx context.Context, d *events.Delivery) error {
	raw, err := m.run(ctx, peer.Job{Env: "PADDOCK_EVENT=" + d.Kind(), Input: d.JSON(), Host: d.Call, Log: m.journal})
	if err == nil {
		if result := peer.ReadResult(raw); result.Failed {
			return errors.New(result.Text)
		}
		return nil
	}
	switch err = fmt.Errorf("main %w", err); {
	case errors.As(err, new(peer.NotStarted)):
		return events.NotReady{Err: err}
	case errors.As(err, new(peer.Stopped)):
		return events.Final{Err: err}
	}
	return err
}

func (m *module) run(ctx context.Context, job peer.Job) (json.RawMessage, error) {
	workers, err := m.workers()
	if err != nil {
		return nil, peer.NotStarted{Err: err}
	}
	result, err := workers.Run(ctx, job)
	if err != nil && ctx.Err() == nil {
		m.journal.say("%s", supervisor.Summary(err))
		m.mu.Lock()
		m.stopped = supervisor.Summary(err)
		m.mu.Unlock()
		m.group.env.StatusChanged()
	}
	return result, err
}

// workers returns the module as it is to run now. Runs that began under other terms finish under those.
func (m *module) workers() (*peer.Module, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	snapshot := m.group.Plugin()
	switch {
	case m.closed != nil:
		return nil, m.closed
	case !snapshot.Manifest.HasModule():
		return nil, errDropped
	case snapshot.Untrusted != nil:
		return nil, snapshot.Untrusted
	case m.current != nil && snapshot == m.snapshot && !snapshot.Version.Linked:
		return m.current, nil
	}
	terms, err := m.termsOf(snapshot)
	if err != nil {
		return nil, fmt.Errorf("could not start: %w", err)
	}
	if m.current == nil || !reflect.DeepEqual(terms, m.terms) {
		m.retire()
		m.current = m.group.openModule(snapshot, m.journal)
	}
	m.snapshot, m.terms = snapshot, terms
	return m.current, nil
}

func (m *module) termsOf(snapshot *plugin.Plugin) (terms moduleTerms, err error) {
	child := snapshot.Child(plugin.MainName)
	if info, err := os.Stat(filepath.Join(snapshot.Dir, child.Command)); err == nil {
		terms.built = info.ModTime()
	}
	terms.limits = snapshot.Limits
	terms.launch, err = policy.For(snapshot, child, m.group.env.State.Site(snapshot.Workspace), "")
	return terms, err
}

func (g *Group) openModule(snapshot *plugin.Plugin, j *journal) *peer.Module {
	return peer.NewModule(snapshot.Limits, func() (*supervisor.Process, error) {
		started, err := g.launch(snapshot, snapshot.Child(plugin.MainName), j)
		if err != nil {
			return nil, err
		}
		return started.Process, nil
	})
}

// probe fills the cache of native code. A module's tools are in its manifest.
func (m *module) probe(ctx context.Context) (mcpbridge.Definitions, error) {
	workers := m.group.openModule(m.group.Plugin(), m.journal)
	defer workers.Close(errDropped)
	return mcpbridge.Definitions{}, workers.Compile(ctx)
}

// retire lets the present workers finish what they are doing. The caller holds m.mu.
func (m *module) retire() {
	if m.current != nil {
		m.current.Retire()
		m.retired, m.current = append(slices.DeleteFunc(m.retired, (*peer.Module).Unused), m.current), nil
	}
}

var errDistrusted = errors.New("was stopped because its publisher's key is no longer trusted")

// apply stops the workers if a new snapshot calls for that. Grants need nothing, as each host call is checked.
func (m *module) apply(next *plugin.Plugin, _ plugin.Child, restart bool) {
	var reason error
	switch {
	case restart:
		reason = errRestarted
	case next.Untrusted != nil:
		reason = errDistrusted
	default:
		return
	}
	for _, workers := range m.takeAll(nil) {
		m.group.env.Go(func() { workers.Close(reason) })
	}
}

// close stops every run, and returns when the workers are gone.
func (m *module) close(reason error) {
	for _, workers := range m.takeAll(reason) {
		workers.Close(reason)
	}
}

// takeAll hands over all workers. With a reason, there are to be no more.
func (m *module) takeAll(closed error) (all []*peer.Module) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if all = m.retired; m.current != nil {
		all = append(all, m.current)
	}
	m.current, m.retired, m.stopped, m.closed = nil, nil, "", closed
	return all
}

func (m *module) report(report *store.ChildReport) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if report.Stopped = m.stopped; m.current != nil {
		if pid, memory := m.current.Usage(); pid != 0 {
			report.State, report.PID, report.MemoryMB = string(supervisor.Running), pid, memory>>20
		}
	}
}
