package session

import (
	"context"
	"path/filepath"
	"slices"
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
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

// backends are the real things behind one plugin's host calls. They are made at its first.
type backends struct {
	host.Backends
	graph graph.Graph // the same as Graph, for joining a transaction
}

func (p *plugin) newBackends() *backends {
	s, snapshot := p.session, p.current.Load()
	workspace := snapshot.Workspace
	site, folder := s.state.Site(workspace), s.state.Folder(workspace)
	data, lasts := snapshot.DataFolder(workspace)
	if !lasts { // a trial start, whose workspace is thrown away
		data = filepath.Join(workspace, ".data", "files")
	}
	terminals := terminal.Terminals{
		Store: s.state.Store, Plugin: p.name, Workspace: workspace, Log: func(text string) { p.book.Print(ownSource, text) },
	}
	b := &backends{graph: graph.New(s.state.Store, workspace, folder).By(p.name)}
	b.Backends = host.Backends{
		Workspace: folder,
		Data:      files.NewData(data),
		Graph:     b.graph,
		Web:       fetch.New(func() *policy.Plugin { return &p.current.Load().Plugin }, p.book.Mask),
		Editor:    editor.Editor{Workspace: workspace, Folder: folder, Frozen: site.Freezes},
		Clipboard: clipboard.Clipboard{},
		Terminals: terminals,
		Setup:     setup.Setup{Home: site.Home, Workspace: workspace, Getenv: desktop.Getenv},
		Agents: agents.Agents{
			Plugin: p.name, Workspace: workspace, Sessions: s.sessions, Mailbox: &s.mailbox, Folder: s.state.SessionFolder,
			Terminals: terminals, MaxStarts: func() int { return p.current.Load().Limits.AgentStarts },
		},
	}
	return b
}

// sessions returns the running sessions' reports, with this one's as it stands now, and its id.
func (s *Session) sessions(ctx context.Context) ([]store.Report, string, error) {
	own, err := s.currentReport()
	if err != nil {
		return nil, "", err
	}
	reports, err := s.state.Sessions(ctx)
	if i := slices.IndexFunc(reports, func(r store.Report) bool { return r.ID == own.ID }); i >= 0 {
		reports[i] = own
	} else {
		reports = append(reports, own)
	}
	return reports, own.ID, err
}

// collectMail takes in what the plugins of other sessions have sent to this one's agent.
func (s *Session) collectMail() {
	if claim, err := s.claim(); err == nil {
		s.mailbox.Collect(claim.Dir)
	}
}

// programs implement exec.run for the child whose journal it is.
type programs struct{ *journal }

func (j programs) Run(ctx context.Context, params host.ExecParams) (none host.ExecResult, _ error) {
	p := j.plugin
	snapshot := p.current.Load()
	child := policy.ExecChild(capability.ProgramName(params.Program))
	started, err := p.prepare(snapshot, child)
	if err != nil {
		return none, err
	}
	defer started.cleanUp()
	confinement, program := p.confine(started.launch, child, j.journal)
	program.Args = append(program.Args, params.Args...)
	seconds := snapshot.Limits.RunSeconds
	if params.Seconds > 0 {
		seconds = min(seconds, params.Seconds)
	}
	return command.Run(ctx, confinement, program, params.Stdin, time.Duration(seconds)*time.Second)
}
