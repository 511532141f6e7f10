package session

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"paddock/mcpbridge"
	"paddock/supervisor/ops"
	"paddock/supervisor/pluginlog"
	"paddock/supervisor/policy"
)

// ownSource marks the lines of a plugin's log that Paddock wrote.
const ownSource = "paddock"

// A plugin is the running side of one installed plugin.
type plugin struct {
	session *Session
	id      string
	name    string
	book    *pluginlog.Log
	current atomic.Pointer[ops.Plugin]
	servers atomic.Pointer[[]*server] // main and the [[mcp]] servers, in the manifest's order
	runner  *runner
	module  *module
	reactor atomic.Pointer[reactor] // nil unless it reacts to events
	// backends may be called once the workspace is final.
	backends func() *backends
}

func newPlugin(s *Session, snapshot *ops.Plugin) *plugin {
	p := &plugin{session: s, id: snapshot.Record.ID, name: snapshot.Name, book: s.state.Log(snapshot.Name)}
	p.book.Conceal(snapshot.Secrets)
	p.current.Store(snapshot)
	p.servers.Store(&[]*server{})
	p.runner, p.module = newRunner(p), newModule(p)
	p.backends = sync.OnceValue(p.newBackends)
	return p
}

var errDropped = errors.New("was stopped because its plugin no longer has it")

// apply moves the plugin to a new snapshot.
func (p *plugin) apply(next *ops.Plugin) {
	p.book.Conceal(next.Secrets)
	before := p.current.Swap(next)
	if next.Problem != nil && (before == next || before.Problem == nil || before.Problem.Error() != next.Problem.Error()) {
		p.book.Print(ownSource, next.Problem.Error())
	}
	restart := before.Record.Restarts != next.Record.Restarts
	dropped := slices.Clone(*p.servers.Load())
	var servers []*server
	for _, child := range next.Children() {
		if child.Role == policy.Module {
			continue
		}
		i := slices.IndexFunc(dropped, func(s *server) bool { return s.name == child.Name })
		if i < 0 {
			servers = append(servers, newServer(p, next, child))
			continue
		}
		dropped[i].apply(next, child, restart)
		servers, dropped = append(servers, dropped[i]), slices.Delete(dropped, i, i+1)
	}
	p.servers.Store(&servers)
	for _, s := range dropped {
		p.session.background.Go(func() { s.life.Close(errDropped) })
	}
	p.runner.apply(next)
	p.module.apply(next, restart)
	p.react(next)
}

// entries returns the plugin's part of what the bridge serves.
func (p *plugin) entries() []mcpbridge.Server {
	entries := []mcpbridge.Server{p.runner.entry()}
	if snapshot := p.current.Load(); snapshot.Manifest.HasModule() {
		entries = append(entries, p.module.entry(snapshot))
	}
	for _, s := range *p.servers.Load() {
		entries = append(entries, s.entry())
	}
	return entries
}

func (p *plugin) learnUnrecorded() {
	for _, s := range *p.servers.Load() {
		s.learnIfUnrecorded()
	}
}

// journals returns the journal of each child.
func (p *plugin) journals() []*journal {
	journals := []*journal{p.runner.journal, p.module.journal}
	for _, s := range *p.servers.Load() {
		journals = append(journals, s.journal)
	}
	if r := p.reactor.Load(); r != nil {
		journals = append(journals, r.journal)
	}
	return journals
}

// close stops all the plugin's processes together, and returns when they are gone.
func (p *plugin) close(reason error) {
	var stops sync.WaitGroup
	for _, s := range *p.servers.Load() {
		stops.Go(func() { s.life.Close(reason) })
	}
	if r := p.reactor.Load(); r != nil {
		stops.Go(r.close)
	}
	stops.Go(func() { p.module.close(reason) })
	p.runner.close(reason)
	stops.Wait()
}
