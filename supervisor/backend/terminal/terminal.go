// Package terminal stands behind the terminal calls: tmux windows that run as
// the person, and that the store remembers so that any session can find them.
//
// Start with [Terminals]. [List] gives those of every plugin.
package terminal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"paddock/capability/host"
	"paddock/manifest/plain"
	"paddock/supervisor/backend/tmux"
	"paddock/supervisor/store"
)

// maxOpen is how many terminals one plugin may have.
const maxOpen = 16

// script says whose the terminal is, and keeps its output there after the command has ended.
const script = `printf '%s\n' "$1"; shift; trap : INT; "$@"; printf '\n[ended with status %d; press Enter to close]' $?; read -r _`

// Terminals are those of one plugin in one workspace. They implement [host.Terminals].
type Terminals struct {
	Store             *store.Store
	Plugin, Workspace string
	Log               func(text string)
}

// Open opens a terminal for a line of shell.
func (t Terminals) Open(ctx context.Context, p host.TerminalParams) (host.TerminalID, error) {
	line := cmp.Or(p.Command, `exec "${SHELL:-/bin/sh}"`)
	return t.Run(ctx, cmp.Or(p.Title, p.Command, "shell"), cmp.Or(p.Command, "your shell"), []string{"/bin/sh", "-c", line})
}

// Run opens a terminal for a command, which the person is told of as what.
func (t Terminals) Run(ctx context.Context, title, what string, command []string) (none host.TerminalID, _ error) {
	server, err := tmux.Find()
	if err != nil {
		return none, err
	}
	open, err := List(ctx, t.Store)
	if err != nil {
		return none, err
	}
	if len(slices.DeleteFunc(open, func(other store.Terminal) bool { return other.Plugin != t.Plugin })) >= maxOpen {
		return none, fmt.Errorf("the plugin has %d terminals open, which is the limit; close one first", maxOpen)
	}
	title, what = fmt.Sprintf("%s: %.40s", t.Plugin, plain.Line(title)), plain.Line(what)
	banner := fmt.Sprintf("Paddock: the plugin %s opened this terminal, outside the sandbox, to run %.1000s", t.Plugin, what)
	ctx = context.WithoutCancel(ctx) // a window must not open and go unrecorded
	pane, err := server.Open(ctx, title, cmp.Or(t.Workspace, "/"), append([]string{"/bin/sh", "-c", script, "sh", banner}, command...))
	if err != nil {
		return none, err
	}
	record := store.Terminal{
		ID: strings.ToLower(rand.Text()[:10]), Plugin: t.Plugin, Workspace: t.Workspace, Title: title, Opened: time.Now(),
		Socket: string(server), Pane: pane.ID, PID: pane.PID,
	}
	if err := t.Store.UpdateQuietly(ctx, func(tx *store.Tx) error { return tx.PutTerminal(record) }); err != nil {
		return none, errors.Join(err, server.Close(ctx, pane))
	}
	t.Log(fmt.Sprintf("opened the terminal %s, outside the sandbox, to run %s", record.ID, what))
	server.Announce(ctx, "Paddock: the plugin "+t.Plugin+" has opened a terminal")
	return host.TerminalID{ID: record.ID}, nil
}

// Show brings one of the plugin's terminals to the front.
func (t Terminals) Show(ctx context.Context, p host.TerminalID) (host.Nothing, error) {
	return host.Nothing{}, t.with(ctx, p.ID, tmux.Server.Show)
}

// Close ends one of the plugin's terminals.
func (t Terminals) Close(ctx context.Context, p host.TerminalID) (host.Nothing, error) {
	return host.Nothing{}, t.with(ctx, p.ID, tmux.Server.Close)
}

func (t Terminals) with(ctx context.Context, id string, act func(tmux.Server, context.Context, tmux.Pane) error) error {
	open, err := List(ctx, t.Store)
	for _, record := range open {
		if record.ID == id && record.Plugin == t.Plugin && record.Workspace == t.Workspace {
			return act(tmux.Server(record.Socket), ctx, tmux.Pane{ID: record.Pane})
		}
	}
	return cmp.Or[error](err, host.NotFound(fmt.Sprintf("the plugin has no terminal %.40q open in this workspace", id)))
}

// List returns the terminals that plugins have open, and forgets those that have been closed.
func List(ctx context.Context, db *store.Store) (open []store.Terminal, _ error) {
	recorded, err := store.Get(ctx, db, (*store.Tx).Terminals)
	panes := map[string][]tmux.Pane{}
	for _, record := range recorded {
		if _, asked := panes[record.Socket]; !asked {
			if panes[record.Socket], err = tmux.Server(record.Socket).Panes(ctx); err != nil {
				return nil, err
			}
		}
		if slices.ContainsFunc(panes[record.Socket], func(p tmux.Pane) bool { return p.ID == record.Pane && p.PID == record.PID }) {
			open = append(open, record)
		} else if err = db.UpdateQuietly(ctx, func(tx *store.Tx) error { return tx.DeleteTerminal(record.ID) }); err != nil {
			return nil, err
		}
	}
	return open, err
}
