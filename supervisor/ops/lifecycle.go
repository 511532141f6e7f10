package ops

import (
	"context"
	"fmt"
	"strings"

	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// SetEnabled switches a plugin on or off.
func SetEnabled(ctx context.Context, s *state.State, name string, at project.Place, enabled bool) error {
	return change(ctx, s, name, func(e *edit) error {
		e.SetEnabled(at.Project, enabled)
		e.audit(at.Project, switched(enabled), "")
		return nil
	})
}

func switched(enabled bool) string {
	if enabled {
		return "enabled"
	}
	return "disabled"
}

// Restart has every session stop a plugin's children and forget their crashes.
func Restart(ctx context.Context, s *state.State, name string) error {
	return change(ctx, s, name, func(e *edit) error {
		e.Restarts++
		e.audit(project.Everywhere, "restarted", "")
		return nil
	})
}

// Rollback drops the version that waits for approval or, if none does, serves
// the one that was approved before. A second rollback undoes the first. It
// returns the version that was left and the one that is served now.
func Rollback(ctx context.Context, s *state.State, name string) (left, served *plugin.Version, err error) {
	// Hashing takes too long for a transaction, so it is done on a copy first.
	record, err := s.Record(ctx, name)
	if err == nil {
		err = record.Rollback()
	}
	if err == nil {
		err = s.Verify(ctx, name, record.Approved)
	}
	if err != nil {
		return nil, nil, err
	}
	err = change(ctx, s, name, func(e *edit) error {
		left = e.Newest()
		if err := e.Rollback(); err != nil || e.Approved.ID != record.Approved.ID {
			return fmt.Errorf("%s was replaced meanwhile; see `paddock show %[1]s`, then try again", name)
		}
		served = e.Approved
		e.audit(project.Everywhere, "rolled back", strings.TrimSpace(served.Manifest.Version+" "+served.Hash))
		return nil
	})
	s.DropUnusedPackages(ctx)
	return left, served, err
}

// SetToolEnabled switches one tool on or off. It takes the tool's own name or the one that agents see, and returns what it found.
func SetToolEnabled(ctx context.Context, s *state.State, name string, at project.Place, tool string, enabled bool) (plugin.Tool, error) {
	p, err := approvedSomewhere(ctx, s, name, at)
	if err != nil {
		return plugin.Tool{}, err
	}
	found, err := p.FindTool(tool)
	if err != nil {
		return found, err
	}
	return found, change(ctx, s, name, func(e *edit) error {
		for key, on := range p.Switches(found, enabled) {
			e.SetToolEnabled(at.Project, key, on)
		}
		e.audit(at.Project, switched(enabled), found.Key())
		return nil
	})
}

// Withdraw takes a plugin out of one project, and leaves it to the others.
func Withdraw(ctx context.Context, s *state.State, name string, at project.Place) error {
	return change(ctx, s, name, func(e *edit) error {
		e.Withdraw(at.Project)
		e.audit(at.Project, "disabled", "")
		return nil
	})
}
