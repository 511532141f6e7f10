package runner

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"paddock/capability"
	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor"
	"paddock/supervisor/peer"
	"paddock/supervisor/plugin"
	"paddock/supervisor/store"
)

// maxRuns is how many of one plugin's run tools run at once. More calls wait their turn.
const maxRuns = 32

// tools are a plugin's run tools, as one peer of the bridge.
type tools struct {
	group   *Group
	journal *journal
	local   *local
	turns   chan struct{}
	files   peer.Files

	mu     sync.Mutex
	runs   map[*run]bool
	closed error
}

// A run is one call in progress.
type run struct {
	*process
	child plugin.Child
	stop  context.CancelCauseFunc
}

func newTools(g *Group, j *journal) *tools {
	r := &tools{group: g, journal: j, turns: make(chan struct{}, maxRuns), runs: map[*run]bool{}}
	r.local = newLocal(g, r.run, r.files.Read)
	return r
}

func (r *tools) entry() mcpbridge.Server {
	snapshot := r.group.Plugin()
	entry := snapshot.Entry(snapshot.Child(plugin.RunName), nil)
	entry.Peer, entry.Linked, entry.Finished = r.local, r.linked, r.journal.finished
	return entry
}

func (r *tools) linked(uri string) bool {
	return r.files.Has(uri) && r.group.Plugin().Grants.Has(capability.AgentsTools)
}

func (r *tools) run(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	select {
	case r.turns <- struct{}{}:
		defer func() { <-r.turns }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	snapshot := r.group.Plugin()
	current, err := r.begin(snapshot, tool, stop)
	if err != nil {
		return nil, err
	}
	defer r.end(current)
	ctx, cancel := r.group.withRunLimit(ctx)
	defer cancel()
	home, _ := snapshot.Home(current.child)
	return peer.Run(ctx, current.Process, arguments, func(paths []string) []peer.Link { return r.files.Link(home, paths) })
}

func (r *tools) begin(snapshot *plugin.Plugin, name string, stop context.CancelCauseFunc) (*run, error) {
	granted := snapshot.RunTools()
	i := slices.IndexFunc(granted, func(tool manifest.Tool) bool { return tool.Name == name })
	if i < 0 {
		return nil, errRevoked
	}
	if err := r.closedErr(); err != nil {
		return nil, err
	}
	child := plugin.RunChild(granted[i])
	started, err := r.group.launch(snapshot, child, r.journal)
	if err != nil {
		return nil, err
	}
	current := &run{started, child, stop}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs[current] = true
	// Either may have happened during the launch.
	if r.closed != nil {
		stop(r.closed)
	} else if latest := r.group.Plugin(); latest != snapshot {
		r.reconcile(current, latest)
	}
	return current, nil
}

func (r *tools) closedErr() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}

func (r *tools) end(current *run) {
	current.cleanUp()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.runs, current)
}

// apply stops the runs that hold what a new snapshot has revoked.
func (r *tools) apply(next *plugin.Plugin, _ plugin.Child, _ bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for current := range r.runs {
		r.reconcile(current, next)
	}
}

func (r *tools) reconcile(current *run, next *plugin.Plugin) {
	if current.reconcile(next, current.child, r.group.env.State.Site(next.Workspace)) == revoked {
		current.stop(errRevoked)
	}
}

// close stops every run, and returns when their processes are gone.
func (r *tools) close(reason error) {
	r.mu.Lock()
	r.closed = reason
	var ending []<-chan struct{}
	for current := range r.runs {
		current.stop(reason)
		ending = append(ending, current.Done())
	}
	r.mu.Unlock()
	for _, done := range ending {
		<-done
	}
}

// report gives the memory of the largest run.
func (r *tools) report(report *store.ChildReport) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for current := range r.runs {
		report.State, report.MemoryMB = string(supervisor.Running), max(report.MemoryMB, current.Memory()>>20)
	}
}

// probe starts nothing, since only a call may start a run tool.
func (*tools) probe(context.Context) (mcpbridge.Definitions, error) {
	return mcpbridge.Definitions{}, nil
}
