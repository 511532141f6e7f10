// Package session wires the other rooms into one running Paddock: it turns the
// approved plugins into supervised children, lends those to a bridge, and keeps
// both in step with the store.
//
// Start with [Open] and [Session.Serve]. A call goes from the bridge to one of a plugin's runners, and
// from there to a confined process. Changes come in from the store by refresh.go, and what has
// happened goes out to it by report.go.
package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor/ask"
	"paddock/supervisor/events"
	"paddock/supervisor/project"
	"paddock/supervisor/runner"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// listTimeout is how long a first list waits for children whose definitions are not
// recorded, and for the harness's roots. The least patient harness waits a second.
const listTimeout = 800 * time.Millisecond

// Options configure a session.
type Options struct {
	Version     string
	Workspace   string // as the person named it; empty to work it out
	Only        string // serve this one plugin, under its own names
	Profile     string // serve only what this profile holds
	Token       string // the name of the one that opened it, for its report
	Tool        string // no other will be called, so the other plugins need not be loaded
	MaxToolName int
	// Events makes the session handle the workspace's events, when no other does. It is for one that lasts.
	Events bool
	// Log takes what concerns the session and no one plugin.
	Log func(text string)
	// Terminal, if set, is where questions go that come up during [Session.Call].
	Terminal ask.Dialog
	// Refused, if set, hears of every refusal. That makes run tools report refused reads too.
	Refused func(store.Refusal)
}

// A Session serves the approved plugins in one workspace.
type Session struct {
	state   *state.State
	options Options
	bridge  *mcpbridge.Bridge
	env     *runner.Env

	workMu sync.Mutex
	work   *state.WorkFolder

	ctx         context.Context // ends at Close
	cancel      context.CancelFunc
	ended       context.Context // ends when an operator asks for that
	end         context.CancelFunc
	background  sync.WaitGroup
	reportDue   chan struct{}
	lookDue     chan struct{} // for changes and mail
	resting     atomic.Bool
	directCalls atomic.Int32 // those of [Session.Call] that are in flight
	learning    tasks        // what a complete list waits for

	publishing sync.Mutex // keeps updates of the bridge in order
	refreshing sync.Mutex // one refresh at a time
	stamp      stamp      // of what was loaded; guarded by refreshing

	mu      sync.Mutex
	report  store.Report    // without its children
	groups  []*runner.Group // by name
	leaving []*runner.Group // no longer served, and reported until they are gone
	// locating is closed once the workspace is final. Children must not start before.
	locating chan struct{}
	settle   sync.Once
}

// Open loads the approved plugins and follows the store until Close. It starts
// only the children whose definitions are not recorded.
func Open(ctx context.Context, st *state.State, options Options) (*Session, error) {
	s := &Session{
		state: st, options: options, reportDue: make(chan struct{}, 1), lookDue: make(chan struct{}, 1), locating: make(chan struct{}),
		report: store.Report{PID: os.Getpid(), Started: time.Now(), Profile: options.Profile, Token: options.Token},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.ended, s.end = context.WithCancel(context.Background())
	if err := s.chooseWorkspace(); err != nil {
		return nil, err
	}
	if err := s.checkOnly(ctx); err != nil {
		return nil, err
	}
	if options.Profile != "" {
		if _, err := st.Profile(ctx, options.Profile); err != nil {
			return nil, err
		}
	}
	s.bridge = mcpbridge.New(mcpbridge.Options{
		Version: options.Version, MaxToolName: options.MaxToolName, Only: options.Only != "",
		Greeted: s.greeted, Log: s.log, Notice: s.notice, WhyAbsent: s.whyAbsent, Ready: s.awaitListBriefly,
	})
	s.env = &runner.Env{
		State: st, Version: options.Version, Context: s.ctx, WorkFolder: s.workFolder, Go: s.background.Go, Learn: s.learning.run,
		AwaitWorkspace: s.awaitWorkspace, LinkOptions: s.bridge.LinkOptions, Sessions: s.sessions, Refused: options.Refused,
		OpenDialog: s.openDialog, Refresh: func() error { return s.refresh(s.ctx) },
		Caller:        func() string { return s.caller(store.Actor(ctx)) },
		StatusChanged: s.reportSoon, Active: s.wake, Publish: s.publish,
		Flush: func(g *runner.Group) { _ = runner.SaveActivity(st, g) }, // the next report names the fault
	}
	if options.Events {
		s.env.Poll, s.env.Blame = s.poll, events.NewBlame()
	}
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	s.background.Go(s.follow)
	s.background.Go(s.keepReporting)
	return s, nil
}

// workFolder returns the folder that holds throw-away HOMEs, and shows that the session lives.
// A failure is not remembered, since a full disk may be emptied.
func (s *Session) workFolder() (*state.WorkFolder, error) {
	s.workMu.Lock()
	defer s.workMu.Unlock()
	if s.work == nil {
		work, err := s.state.NewWorkFolder()
		if err != nil {
			return nil, err
		}
		s.work = work
	}
	return s.work, nil
}

// ID returns the id in the session's report. It is empty until there is one.
func (s *Session) ID() string {
	s.workMu.Lock()
	defer s.workMu.Unlock()
	if s.work == nil {
		return ""
	}
	return s.work.ID()
}

func (s *Session) checkOnly(ctx context.Context) error {
	name := s.options.Only
	if name == "" {
		return nil
	}
	p, err := s.state.Plugin(ctx, name, project.Find(s.report.Workspace))
	switch {
	case err != nil:
		return err
	case s.report.Notice != "": // the harness's root may yet be a workspace where it is served
	case p.Off != "":
		return fmt.Errorf("%s %s", name, p.Off)
	}
	return nil
}

// ErrEnded says that an operator has ended a session.
var ErrEnded = errors.New("an operator ended this session; connect again to start another")

// OnEnd calls f when an operator ends the session. Whoever opened it must then close it.
func (s *Session) OnEnd(f func()) (stop func() bool) { return context.AfterFunc(s.ended, f) }

// Serve speaks MCP with one harness until it hangs up, ctx ends or an operator ends the session.
func (s *Session) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.OnEnd(cancel)()
	s.reportSoon()
	if err := s.bridge.Serve(ctx, in, out); s.ended.Err() == nil {
		return err
	}
	return ErrEnded
}

// Tools returns the complete list of tools, waiting for children that must start to give theirs.
func (s *Session) Tools(ctx context.Context) []mcpbridge.Tool {
	s.settleWorkspace("")
	s.learning.wait(ctx)
	return s.bridge.Tools()
}

// Call calls a tool by the name that agents see, along the path that their calls take.
func (s *Session) Call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	s.settleWorkspace("")
	s.learning.wait(ctx)
	s.directCalls.Add(1)
	defer s.directCalls.Add(-1)
	return s.bridge.CallTool(ctx, tool, arguments)
}

func (s *Session) awaitListBriefly(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	select {
	case <-s.locating:
		s.learning.wait(ctx)
	case <-ctx.Done():
	}
}

var errClosing = errors.New("was stopped because Paddock is exiting")

// Close stops every child and saves what is left to report.
func (s *Session) Close() {
	s.cancel()
	s.refreshing.Lock()
	s.mu.Lock()
	groups := s.groups
	s.mu.Unlock()
	for _, p := range groups {
		s.background.Go(func() { p.Close(errClosing) })
	}
	s.refreshing.Unlock()
	s.background.Wait()
	s.learning.wait(context.Background())
	s.saveLastReport(groups)
}

// log writes to a plugin's log, or to the session's own if there is no such plugin.
// What the bridge finds amiss in a plugin, it finds again at every start.
func (s *Session) log(name, text string) {
	if name == "" {
		s.options.Log(text)
		return
	}
	s.state.Log(name).PrintNews(runner.LogSource, text)
}

// poll calls a source's tool along the path that an agent's call takes.
func (s *Session) poll(ctx context.Context, name string, from manifest.Source) ([]byte, error) {
	if err := s.CatchUp(); err != nil { // the refresh that started this feed may have yet to tell the bridge
		return nil, err
	}
	for _, tool := range s.Tools(ctx) {
		if tool.Plugin == name && tool.Answers(from.Tool) {
			return s.Call(ctx, tool.Name, from.Arguments)
		}
	}
	return nil, errors.New("it is not served; `paddock show " + name + "` lists the tools")
}
