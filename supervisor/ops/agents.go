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
	"paddock/supervisor/store"
)

// Agents returns the harnesses that are connected to a workspace now.
func (s *State) Agents(ctx context.Context, workspace string) ([]host.Agent, error) {
	reports, err := s.Sessions(ctx)
	return agents.Of(reports, workspace), err
}

// Terminals returns the terminals that plugins have open. They outlast their sessions.
func (s *State) Terminals(ctx context.Context) ([]store.Terminal, error) {
	return terminal.List(ctx, s.Store)
}

// AgentCommand returns the command that agents.start runs, if the operator has given one.
func (s *State) AgentCommand(ctx context.Context) ([]string, error) {
	return store.Get(ctx, s.Store, (*store.Tx).AgentCommand)
}

// SetAgentCommand records that command, with the path at which its program is now. No words unsets it.
func (s *State) SetAgentCommand(ctx context.Context, command []string) error {
	if command = slices.Clone(command); len(command) > 0 {
		path, err := exec.LookPath(command[0])
		if err != nil {
			return fmt.Errorf("the program %s was not found; install it, or give its path", command[0])
		}
		if command[0], err = filepath.Abs(path); err != nil {
			return err
		}
	}
	return s.Store.Note(ctx, func(tx *store.Tx) error { return tx.SetAgentCommand(command) })
}
