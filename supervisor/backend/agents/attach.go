package agents

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"paddock/capability/host"
	"paddock/manifest/plain"
	"paddock/supervisor/backend/desktop"
	"paddock/supervisor/backend/tmux"
)

var (
	errNotInTmux    = errors.New("the agent is not running in tmux; agents.send reaches any agent")
	errWhichWindow  = errors.New("the harness does not say which of its windows is this agent's; agents.send reaches any agent")
	errNotComposing = errors.New("the agent is not reading its terminal, so the text could reach a shell; agents.send reaches any agent")
)

const (
	// readTimeout is how long pasted text may lie unread.
	readTimeout = 3 * time.Second
	// settling is ample for the kernel to pass on the next part of a long paste.
	settling = 20 * time.Millisecond
)

// Attach pastes one line into an agent's composer.
//
// A terminal gives its input to whoever reads next, and a harness can end at
// any moment. So beside the check before the paste, what the harness does not
// read is taken back, and the line is one that no shell would run.
func (a Agents) Attach(ctx context.Context, p host.AttachParams) (none host.Nothing, _ error) {
	agent, err := a.find(ctx, p.ID)
	if err != nil {
		return none, err
	}
	c, err := a.composerOf(ctx, agent)
	if err != nil {
		return none, err
	}
	ctx = context.WithoutCancel(ctx) // the harness's end is often this session's too
	if err := c.server.Paste(ctx, c.pane, signed(a.Plugin, plain.Blanked(p.Text))+" ", c.check); err != nil {
		return none, err
	}
	if err = c.awaitReading(); err != nil {
		c.takeBack(ctx)
	}
	return none, err
}

// A composer is where a person types to a harness.
type composer struct {
	harness int
	server  tmux.Server
	pane    tmux.Pane
}

func (a Agents) composerOf(ctx context.Context, agent connected) (none composer, _ error) {
	if _, err := desktop.Tmux.Find(); err != nil {
		return none, err
	}
	harness, found := desktop.Harness(agent.pid)
	if !found {
		return none, errNotInTmux
	}
	if strings.Contains(harness.Command(), "\x00--managed-daemon\x00") {
		if harness, found = a.windowOf(ctx, harness, agent); !found {
			return none, errWhichWindow
		}
	}
	server := tmux.FromVariable(harness.Getenv("TMUX"))
	if server == "" {
		return none, errNotInTmux
	}
	panes, err := server.Panes(ctx)
	if err != nil {
		return none, err
	}
	input := harness.Link("fd/0")
	i := slices.IndexFunc(panes, func(pane tmux.Pane) bool { return pane.TTY == input })
	if i < 0 {
		return none, errNotComposing
	}
	return composer{harness.PID, server, panes[i]}, nil
}

// windowOf finds the process that shows an agent of Codex, whose servers run under one daemon for
// all its windows. That must be the only window in the agent's folder, and this the only such agent.
func (a Agents) windowOf(ctx context.Context, daemon desktop.Process, agent connected) (desktop.Process, bool) {
	serve := desktop.Process{PID: agent.pid}
	windows := slices.DeleteFunc(desktop.Named(daemon.Name), func(p desktop.Process) bool {
		return p.Link("cwd") != serve.Link("cwd") || !strings.HasPrefix(p.Link("fd/0"), "/dev/pts/")
	})
	all, err := a.connected(ctx)
	twin := func(other connected) bool {
		return other.ID != agent.ID && other.Name == agent.Name && (desktop.Process{PID: other.pid}).Command() == serve.Command()
	}
	if err != nil || len(windows) != 1 || slices.ContainsFunc(all, twin) {
		return desktop.Process{}, false
	}
	return windows[0], true
}

// check fails unless the next keys go to the harness, one by one.
func (c composer) check() error {
	if now, alive := desktop.Describe(c.harness); !alive || !now.Foreground || !keyboard(c.pane.TTY).isRaw() {
		return errNotComposing
	}
	return nil
}

// awaitReading succeeds once the input is empty and the harness still has the terminal, so that it was the reader.
func (c composer) awaitReading() error {
	for deadline, empty := time.Now().Add(readTimeout), 0; empty < 2; time.Sleep(settling) {
		if empty++; keyboard(c.pane.TTY).hasUnread() {
			empty = 0
		}
		if c.check() != nil || empty == 0 && time.Now().After(deadline) {
			return errNotComposing
		}
	}
	return nil
}

// takeBack discards what is unread, and clears the line of whatever has followed the harness.
func (c composer) takeBack(ctx context.Context) {
	keys := keyboard(c.pane.TTY)
	for deadline := time.Now().Add(readTimeout); time.Now().Before(deadline); {
		keys.discard()
		if time.Sleep(settling); !keys.hasUnread() {
			break
		}
	}
	if c.check() != nil {
		c.server.ClearLine(ctx, c.pane)
	}
}

// signed names the speaker, and keeps text from beginning with the -, / or ! of a flag or
// command. A word straight after a parenthesis makes the whole line a syntax error in a shell.
func signed(plugin, text string) string { return "(from the plugin " + plugin + "): " + text }
