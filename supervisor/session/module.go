package session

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
	"paddock/supervisor/ops"
	"paddock/supervisor/peer"
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

// A module is a main that is WebAssembly, as a peer of the bridge and as the handler of events.
type module struct {
	plugin  *plugin
	journal *journal
	local   *local

	mu       sync.Mutex
	snapshot *ops.Plugin  // the last that terms were worked out for
	terms    moduleTerms  // of current
	current  *peer.Module // nil until it is used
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

func newModule(p *plugin) *module {
	m := &module{plugin: p, journal: newJournal(p, policy.MainName)}
	m.local = newLocal(p.session, m.call, nil)
	return m
}

func (m *module) entry(snapshot *ops.Plugin) mcpbridge.Server {
	entry := snapshot.Entry(moduleOf(snapshot), nil)
	entry.Peer, entry.Finished = m.local, m.journal.finished
	return entry
}

func moduleOf(snapshot *ops.Plugin) policy.Child { return snapshot.Children()[0] }

func (m *module) call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	return m.run(ctx, peer.Job{Env: "PADDOCK_TOOL=" + tool, Input: arguments, Host: m.plugin.gate(m.journal), Log: m.journal})
}

// Handle implements [events.Handler].
func (m *module) Handle(ctx context.Context, d *events.Delivery) error {
	raw, err := m.run(ctx, peer.Job{Env: "PADDOCK_EVENT=" + d.Kind(), Input: d.JSON(), Host: d.Call, Log: m.journal})
	if err == nil {
		if result := ReadResult(raw); result.Failed {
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
		m.journal.say("%s", firstLine(err.Error()))
		m.mu.Lock()
		m.stopped = firstLine(err.Error())
		m.mu.Unlock()
		m.plugin.session.reportSoon()
	}
	return result, err
}

// workers returns the module as it is to run now. Runs that began under other terms finish under those.
func (m *module) workers() (*peer.Module, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	snapshot := m.plugin.current.Load()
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
		m.current = m.plugin.openModule(snapshot, m.journal)
	}
	m.snapshot, m.terms = snapshot, terms
	return m.current, nil
}

func (m *module) termsOf(snapshot *ops.Plugin) (terms moduleTerms, err error) {
	child := moduleOf(snapshot)
	if info, err := os.Stat(filepath.Join(snapshot.Dir, child.Command)); err == nil {
		terms.built = info.ModTime()
	}
	terms.limits = snapshot.Limits
	terms.launch, err = snapshot.Launch(child, m.plugin.session.state.Site(snapshot.Workspace), "")
	return terms, err
}

func (p *plugin) openModule(snapshot *ops.Plugin, j *journal) *peer.Module {
	return peer.NewModule(snapshot.Limits, func() (*supervisor.Process, error) {
		started, err := p.launch(snapshot, moduleOf(snapshot), j)
		if err != nil {
			return nil, err
		}
		return started.Process, nil
	})
}

// compileModule stands in for a survey, since a module's tools are in its manifest. It fills the cache.
func (p *plugin) compileModule(ctx context.Context, child policy.Child) ops.Survey {
	snapshot := p.current.Load()
	workers := p.openModule(snapshot, newJournal(p, child.Name))
	defer workers.Close(errClosing)
	return ops.Survey{Child: child, Offer: snapshot.ModuleOffer(), Err: workers.Compile(ctx)}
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
func (m *module) apply(next *ops.Plugin, restart bool) {
	var reason error
	switch {
	case restart:
		reason = errRestarted
	case !next.Manifest.HasModule():
		reason = errDropped
	case next.Untrusted != nil:
		reason = errDistrusted
	default:
		return
	}
	for _, workers := range m.takeAll(nil) {
		m.plugin.session.background.Go(func() { workers.Close(reason) })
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

// complete adds the module's state to a report.
func (m *module) complete(report store.ChildReport, snapshot *ops.Plugin) store.ChildReport {
	m.mu.Lock()
	defer m.mu.Unlock()
	report.State, report.Stopped = string(supervisor.Stopped), m.stopped
	if m.current != nil {
		if pid, memory := m.current.Usage(); pid != 0 {
			report.State, report.PID, report.MemoryMB = string(supervisor.Running), pid, memory>>20
		}
	}
	if off := snapshot.Off(moduleOf(snapshot)); off != "" {
		report.State, report.Reason = "off", off
	}
	return report
}
