package runner

import (
	"context"
	"sync"
	"time"

	"paddock/capability"
	"paddock/capability/host"
	"paddock/supervisor/backend/agents"
	"paddock/supervisor/backend/clipboard"
	"paddock/supervisor/backend/command"
	"paddock/supervisor/backend/desktop"
	"paddock/supervisor/backend/editor"
	"paddock/supervisor/backend/fetch"
	"paddock/supervisor/backend/files"
	"paddock/supervisor/backend/graph"
	"paddock/supervisor/backend/setup"
	"paddock/supervisor/backend/terminal"
	"paddock/supervisor/plugin"
	"paddock/supervisor/policy"
)

// backends are the real things behind one plugin's host calls. They are made at its first.
type backends struct {
	host.Backends
	graph graph.Graph // the same as Graph, for joining a transaction
}

func (g *Group) newBackends() *backends {
	env, snapshot := g.env, g.Plugin()
	workspace, graphKey := snapshot.Workspace, snapshot.Workspace
	site, folder := env.State.Site(workspace), g.openFolder()
	if snapshot.Trial {
		work, _ := env.WorkFolder() // a trial has it from the start
		graphKey = work.Dir
	}
	terminals := terminal.Terminals{
		Store: env.State.Store, Plugin: g.name, Workspace: workspace, Log: func(text string) { g.log.Print(LogSource, text) },
	}
	b := &backends{graph: graph.New(env.State.Store, graphKey, folder).By(g.name)}
	b.Backends = host.Backends{
		Workspace: folder,
		Data:      files.NewData(snapshot.DataFolder()),
		Graph:     b.graph,
		Web:       fetch.New(g.Plugin, g.log.Mask, env.State.Mock),
		Editor:    editor.Editor{Workspace: workspace, Folder: folder, Frozen: site.Freezes},
		Clipboard: clipboard.Clipboard{},
		Terminals: terminals,
		Setup:     setup.Setup{Home: site.Home, Workspace: workspace, Getenv: desktop.Getenv},
		Agents: agents.Agents{
			Plugin: g.name, Workspace: workspace, Sessions: env.Sessions, Mailbox: &env.Mailbox, Folder: env.State.SessionFolder,
			Mask: g.log.Mask, Terminals: terminals, MaxStarts: func() int { return g.Plugin().Limits.AgentStarts },
		},
	}
	return b
}

// A sharedFolder is the workspace of a plugin's host calls, which follows what the operator hides and grants.
type sharedFolder struct {
	sync.Mutex
	*files.Folder // nil until the first call
}

func (g *Group) openFolder() *files.Folder {
	g.folder.Lock()
	defer g.folder.Unlock()
	snapshot := g.Plugin()
	g.folder.Folder = g.env.State.Folder(snapshot.Workspace, policy.Guard(snapshot))
	return g.folder.Folder
}

func (g *Group) updateFolder() {
	g.folder.Lock()
	defer g.folder.Unlock()
	if g.folder.Folder != nil {
		g.folder.SetRules(policy.Guard(g.Plugin()))
	}
}

// programs implement exec.run for the child whose journal it is.
type programs struct{ *journal }

func (j programs) Run(ctx context.Context, params host.ExecParams) (none host.ExecResult, _ error) {
	g := j.group
	snapshot := g.Plugin()
	child := plugin.ExecChild(capability.ProgramName(params.Program))
	started, err := g.prepare(snapshot, child)
	if err != nil {
		return none, err
	}
	defer started.cleanUp()
	confinement, program := g.confine(started.launch, child, j.journal)
	program.Args = append(program.Args, params.Args...)
	seconds := snapshot.Limits.RunSeconds
	if params.Seconds > 0 {
		seconds = min(seconds, params.Seconds)
	}
	return command.Run(ctx, confinement, program, params.Stdin, time.Duration(seconds)*time.Second)
}
