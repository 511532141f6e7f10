package ops

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"paddock/capability/host"
	"paddock/supervisor/backend/agents"
	"paddock/supervisor/backend/terminal"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// Agents returns the harnesses that are connected to a workspace now.
func Agents(ctx context.Context, s *state.State, workspace string) ([]host.Agent, error) {
	reports, err := s.Sessions(ctx)
	return agents.Of(reports, workspace), err
}

// Terminals returns the terminals that plugins have open. They outlast their sessions.
func Terminals(ctx context.Context, s *state.State) ([]store.Terminal, error) {
	return terminal.List(ctx, s.Store)
}

// AgentCommand returns the command that agents.start runs, if the operator has given one.
func AgentCommand(ctx context.Context, s *state.State) ([]string, error) {
	return store.Get(ctx, s.Store, (*store.Tx).AgentCommand)
}

// SetAgentCommand records that command, with the path at which its program is now. No words unsets it.
func SetAgentCommand(ctx context.Context, s *state.State, command []string) error {
	if command = slices.Clone(command); len(command) > 0 {
		path, err := exec.LookPath(command[0])
		if err != nil {
			return fmt.Errorf("the program %s was not found; install it, or give its path", command[0])
		}
		if command[0], err = filepath.Abs(path); err != nil {
			return err
		}
	}
	return s.Store.UpdateQuietly(ctx, func(tx *store.Tx) error { return tx.SetAgentCommand(command) })
}
