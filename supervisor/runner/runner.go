// Package runner runs the children of approved plugins, and keeps them in step with what the operator decides.
//
// Start with [Group], which holds one plugin's runners. Each kind of child has one [runner]: a server
// (server.go), the run tools (tools.go), a module (module.go) and the handlers of events (events.go).
// What a child does is noted in its journal, from where its session takes it to the store.
// [Probe] starts children once, for an approval.
package runner

import (
	"context"
	"errors"
	"sync"

	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor/ask"
	"paddock/supervisor/backend/agents"
	"paddock/supervisor/events"
	"paddock/supervisor/events/watch"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// A runner runs one child of a plugin.
type runner interface {
	// apply takes up a new snapshot, and stops what that no longer allows.
	apply(next *plugin.Plugin, child plugin.Child, restart bool)
	// entry returns the child's part of what the bridge serves. It has no Peer if there is none.
	entry() mcpbridge.Server
	// report adds the child's state to a report.
	report(*store.ChildReport)
	// probe starts the child once, to see what it lists.
	probe(context.Context) (mcpbridge.Definitions, error)
	// close stops the child for good, and returns when its processes are gone.
	close(reason error)
}

func newRunner(g *Group, child plugin.Child, j *journal) runner {
	switch child.Kind {
	case plugin.Run:
		return newTools(g, j)
	case plugin.Module:
		return newModule(g, j)
	case plugin.Events:
		return newHandlers(g, j)
	}
	return newServer(g, child, j)
}

// An Env is what runners need of the session that they serve.
type Env struct {
	State   *state.State
	Version string
	Context context.Context // ends with the session
	// Caller says who makes the session's calls, for the audit trail. It is nil for a trial, which has none.
	Caller func() string
	// WorkFolder returns the folder for HOMEs that do not last.
	WorkFolder func() (*state.WorkFolder, error)
	// Go runs a task that the session waits for before it ends. Learn runs one that a complete list waits for.
	Go, Learn func(task func())
	// AwaitWorkspace returns once the workspace is final, with the reason if that is not the usual one.
	AwaitWorkspace func(context.Context) (notice string, err error)
	// LinkOptions says how to greet a child, given what it agreed to before.
	LinkOptions func(protocol string, features mcpbridge.Features) mcpbridge.LinkOptions
	// StatusChanged asks for a report soon, Flush for a group's activity to be saved now, and Publish for a new list.
	StatusChanged, Publish func()
	Flush                  func(*Group)
	// Active hears of each launch, and of the first call that a report has yet to count.
	Active func()
	// Sessions returns the running sessions' reports, and this one's id.
	Sessions func(context.Context) ([]store.Report, string, error)
	Mailbox  agents.Mailbox // for the harness's next tool result
	// OpenDialog, if set, opens a way to the person during a call to a plugin's child.
	OpenDialog func(name, child string) (ask.Dialog, error)
	Refresh    func() error // applies what the person has allowed
	asking     sync.Mutex   // for one question at a time
	// Refused, if set, hears of every refusal. That makes run tools report refused reads too.
	Refused func(store.Refusal)

	// Poll calls a plugin's tool for an event source. Only a session that handles events sets it, and Blame.
	Poll  func(ctx context.Context, name string, from manifest.Source) ([]byte, error)
	Blame *events.Blame
	trees watch.Trees
}

var (
	errDropped   = errors.New("was stopped because its plugin no longer has it")
	errRestarted = errors.New("was stopped by `paddock restart`")
	errRevoked   = errors.New("was stopped because a grant was revoked")
	errOutdated  = errors.New("was stopped to take up new code, settings or grants")
)
