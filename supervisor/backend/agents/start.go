package agents

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/capability/host"
	"paddock/supervisor/backend/tmux"
	"paddock/supervisor/store"
)

const (
	startWindow = 10 * time.Minute
	// PromptWord marks the argument of the operator's command that takes the prompt.
	PromptWord = "{prompt}"
)

// Start runs the operator's harness in a new terminal.
func (a Agents) Start(ctx context.Context, p host.StartParams) (none host.TerminalID, _ error) {
	if a.Workspace == "" {
		return none, errors.New("there is no workspace to start an agent in; start Paddock in a project's folder")
	}
	if _, err := tmux.Find(); err != nil {
		return none, err
	}
	var command []string
	// The start is counted first, so that no crash or race can win another.
	err := a.Terminals.Store.UpdateQuietly(ctx, func(tx *store.Tx) (err error) {
		if command, err = tx.AgentCommand(); err != nil {
			return err
		} else if len(command) == 0 {
			return errors.New("no harness is set up to be started; the person names one with `paddock agents harness`")
		}
		return a.countStart(tx, time.Now())
	})
	if err != nil {
		return none, err
	}
	name := filepath.Base(command[0])
	return a.Terminals.Run(ctx, name, "the agent "+name, withPrompt(command, a.Plugin, p.Prompt))
}

func (a Agents) countStart(tx *store.Tx, now time.Time) error {
	starts, err := tx.AgentStarts(a.Plugin, now.Add(-startWindow))
	if err != nil {
		return err
	}
	if limit := a.MaxStarts(); len(starts) >= limit {
		wait := starts[len(starts)-limit].Add(startWindow).Sub(now).Round(time.Second)
		return fmt.Errorf("the plugin has reached its agent_starts limit of %d in ten minutes; it can start another in %v", limit, wait)
	}
	return tx.AddAgentStart(a.Plugin, now)
}

// withPrompt puts a prompt where the command marks its place, or else last. With none, that argument goes.
func withPrompt(command []string, plugin, prompt string) []string {
	marked := func(word string) bool { return strings.Contains(word, PromptWord) }
	command = slices.Clone(command)
	if prompt == "" {
		return slices.DeleteFunc(command, marked)
	}
	i := slices.IndexFunc(command, marked)
	if i < 0 {
		return append(command, signed(plugin, prompt))
	}
	command[i] = strings.Replace(command[i], PromptWord, signed(plugin, prompt), 1)
	return command
}
