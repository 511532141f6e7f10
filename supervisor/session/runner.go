package session

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"paddock/capability"
	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor/ops"
	"paddock/supervisor/peer"
	"paddock/supervisor/policy"
)

// maxRuns is how many of one plugin's run tools run at once. More calls wait their turn.
const maxRuns = 32

// A runner is a plugin's run tools, as one peer of the bridge.
type runner struct {
	plugin  *plugin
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
	child policy.Child
	stop  context.CancelCauseFunc
}

func newRunner(p *plugin) *runner {
	r := &runner{plugin: p, journal: newJournal(p, policy.RunName), turns: make(chan struct{}, maxRuns), runs: map[*run]bool{}}
	r.local = newLocal(p.session, r.run, r.files.Read)
	return r
}

func (r *runner) entry() mcpbridge.Server {
	entry := r.plugin.current.Load().RunEntry()
	entry.Peer, entry.Linked, entry.Finished = r.local, r.linked, r.journal.finished
	return entry
}

func (r *runner) linked(uri string) bool {
	return r.files.Has(uri) && r.plugin.current.Load().Grants.Has(capability.AgentsTools)
}

func (r *runner) run(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	select {
	case r.turns <- struct{}{}:
		defer func() { <-r.turns }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	snapshot := r.plugin.current.Load()
	current, err := r.begin(snapshot, tool, stop)
	if err != nil {
		return nil, err
	}
	defer r.end(current)
	ctx, cancel := withRunLimit(ctx, snapshot)
	defer cancel()
	home, _ := snapshot.Home(current.child, snapshot.Workspace)
	return peer.Run(ctx, current.Process, arguments, func(paths []string) []peer.Link { return r.files.Link(home, paths) })
}

func (r *runner) begin(snapshot *ops.Plugin, name string, stop context.CancelCauseFunc) (*run, error) {
	tools := snapshot.RunTools()
	i := slices.IndexFunc(tools, func(tool manifest.Tool) bool { return tool.Name == name })
	if i < 0 {
		return nil, errRevoked
	}
	if err := r.closedErr(); err != nil {
		return nil, err
	}
	child := policy.RunChild(tools[i])
	started, err := r.plugin.launch(snapshot, child, r.journal)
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
	} else if latest := r.plugin.current.Load(); latest != snapshot {
		r.reconcile(current, latest)
	}
	return current, nil
}

func (r *runner) closedErr() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}

func (r *runner) end(current *run) {
	current.cleanUp()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.runs, current)
}

// apply stops the runs that hold what a new snapshot has revoked.
func (r *runner) apply(next *ops.Plugin) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for current := range r.runs {
		r.reconcile(current, next)
	}
}

func (r *runner) reconcile(current *run, next *ops.Plugin) {
	if current.reconcile(next, current.child, r.plugin.session.state.Site(next.Workspace)) == revoked {
		current.stop(errRevoked)
	}
}

// close stops every run, and returns when their processes are gone.
func (r *runner) close(reason error) {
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

// usage returns how many runs there are, and the memory of the largest.
func (r *runner) usage() (runs int, memory int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for current := range r.runs {
		memory = max(memory, current.Memory())
	}
	return len(r.runs), memory
}
