package agents

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"unicode"

	"paddock/capability/host"
	"paddock/supervisor/backend/desktop"
	"paddock/supervisor/backend/tmux"
)

var (
	errNotInTmux    = errors.New("the agent is not running in tmux; agents.send reaches any agent")
	errNotComposing = errors.New("the agent is not reading its terminal, so the text could reach a shell; agents.send reaches any agent")
)

// Attach pastes one line into an agent's composer.
func (a Agents) Attach(ctx context.Context, p host.AttachParams) (none host.Nothing, _ error) {
	agent, _, err := a.find(ctx, p.ID)
	if err != nil {
		return none, err
	}
	if _, err := desktop.Tmux.Find(); err != nil {
		return none, err
	}
	harness, found := desktop.Harness(agent.pid)
	server := tmux.FromVariable(desktop.Inherited(agent.pid, "TMUX"))
	if !found || server == "" {
		return none, errNotInTmux
	}
	panes, err := server.Panes(ctx)
	if err != nil {
		return none, err
	}
	input, _ := os.Readlink(harness.Path("fd/0")) // without it no pane is its
	i := slices.IndexFunc(panes, func(pane tmux.Pane) bool { return pane.TTY == input })
	if i < 0 {
		return none, errNotComposing
	}
	return none, server.Paste(ctx, panes[i], signed(a.Plugin, oneLine(p.Text))+" ", func() error {
		// What a program in line mode leaves unread, its shell reads next.
		if now, alive := desktop.Describe(harness.PID); !alive || !now.Foreground || !readsKeys(input) {
			return errNotComposing
		}
		return nil
	})
}

// signed names the speaker. It also keeps text from beginning with the -, / or ! of a flag or command.
func signed(plugin, text string) string { return "[from the plugin " + plugin + "] " + text }

// oneLine leaves no key that submits, and no escape that ends a paste.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text)
}
