package runner

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor"
	"paddock/supervisor/ask"
	"paddock/supervisor/plugin"
	"paddock/supervisor/pluginlog"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// LogSource marks the lines of a plugin's log that Paddock wrote.
const LogSource = "paddock"

// A Group is the runners of one installed plugin.
type Group struct {
	env        *Env
	name       string
	log        *pluginlog.Log
	asker      *ask.Asker
	stopAsking context.CancelFunc
	current    atomic.Pointer[plugin.Plugin]
	members    atomic.Pointer[[]member] // in the order of the plugin's children
	// backends may be called once the workspace is final.
	backends func() *backends
	folder   sharedFolder
}

type member struct {
	runner
	kind    plugin.Kind
	journal *journal
}

// NewGroup returns a group that runs nothing until [Group.Apply].
func NewGroup(env *Env, p *plugin.Plugin) *Group {
	g := &Group{env: env, name: p.Name, log: env.State.Log(p.Name)}
	g.log.Conceal(p.Secrets())
	g.current.Store(p)
	g.members.Store(&[]member{})
	g.asker, g.stopAsking = g.newAsker()
	g.backends = sync.OnceValue(g.newBackends)
	return g
}

// Plugin returns the snapshot that the group runs.
func (g *Group) Plugin() *plugin.Plugin { return g.current.Load() }

// Apply moves the group to a new snapshot. Calls must not overlap.
func (g *Group) Apply(next *plugin.Plugin) {
	g.log.Conceal(next.Secrets())
	before := g.current.Swap(next)
	g.updateFolder()
	if next.Problem != nil && (before == next || before.Problem == nil || before.Problem.Error() != next.Problem.Error()) {
		g.log.Print(LogSource, next.Problem.Error())
	}
	children := next.Children
	if g.env.Poll != nil && next.Reacts() {
		children = append(slices.Clip(children), plugin.Child{Kind: plugin.Events, Server: manifest.Server{Name: manifest.EventsChild}})
	}
	dropped, members := slices.Clone(*g.members.Load()), []member{}
	for _, child := range children {
		if i := slices.IndexFunc(dropped, func(m member) bool { return m.journal.child == child.Name && m.kind == child.Kind }); i >= 0 {
			members, dropped = append(members, dropped[i]), slices.Delete(dropped, i, i+1)
		} else {
			members = append(members, g.newMember(child))
		}
	}
	g.members.Store(&members)
	for i, m := range members {
		m.apply(next, children[i], before.Record.Restarts != next.Record.Restarts)
	}
	for _, m := range dropped {
		g.env.Go(func() { m.close(errDropped) })
	}
}

func (g *Group) newMember(child plugin.Child) member {
	j := &journal{group: g, child: child.Name}
	return member{newRunner(g, child, j), child.Kind, j}
}

// Entries returns the plugin's part of what the bridge serves.
func (g *Group) Entries() (entries []mcpbridge.Server) {
	for _, m := range *g.members.Load() {
		if entry := m.entry(); entry.Peer != nil {
			entry.Failing = m.journal.failing
			entries = append(entries, entry)
		}
	}
	return entries
}

// Reports returns the state of each child.
func (g *Group) Reports() (reports []store.ChildReport) {
	p := g.Plugin()
	for _, m := range *g.members.Load() {
		report := store.ChildReport{Plugin: g.name, Child: m.journal.child, State: string(supervisor.Stopped), LimitMB: p.Limits.MemoryMB}
		report.Calls, report.Failures = m.journal.counts()
		m.report(&report)
		if off := p.Child(report.Child).Off; off != "" {
			report.State, report.Reason = "off", off
		}
		reports = append(reports, report)
	}
	return reports
}

// Close stops all the plugin's processes together, and returns when they are gone.
func (g *Group) Close(reason error) {
	g.stopAsking()
	var stops sync.WaitGroup
	for _, m := range *g.members.Load() {
		stops.Go(func() { m.close(reason) })
	}
	stops.Wait()
}

// SaveActivity flushes the groups' journals. If the store cannot take it, the logs still have it.
func SaveActivity(st *state.State, groups ...*Group) error {
	var a activity
	for _, g := range groups {
		for _, m := range *g.members.Load() {
			m.journal.flush(&a)
		}
	}
	return a.save(st)
}
