package ops

import (
	"context"
	"fmt"
	"strings"

	"paddock/supervisor/store"
)

// SetEnabled switches a plugin on or off, in one workspace or in all.
func (s *State) SetEnabled(ctx context.Context, name, workspace string, enabled bool) error {
	return s.edit(ctx, name, func(e *edit) error {
		if workspace == store.Everywhere {
			for _, scope := range e.Scopes {
				scope.Enabled = nil
			}
		}
		if e.Scope(workspace).Enabled = &enabled; !enabled {
			e.Scope(workspace).Disables++
		}
		e.audit(workspace, switched(enabled), "")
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
func (s *State) Restart(ctx context.Context, name string) error {
	return s.edit(ctx, name, func(e *edit) error {
		e.Restarts++
		e.audit(store.Everywhere, "restarted", "")
		return nil
	})
}

// Rollback drops the version that waits for approval or, if none does, serves
// the one that was approved before. A second rollback undoes the first. It
// returns the version that was left and the one that is served now.
func (s *State) Rollback(ctx context.Context, name string) (left, served *store.Version, err error) {
	p, err := s.Newest(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	if left, served = p.Version, p.Record.Previous; p.Record.Pending != nil {
		served = p.Record.Approved
	}
	if served == nil {
		return nil, nil, fmt.Errorf("%s has no earlier approved version to return to; `paddock uninstall %[1]s` removes it", name)
	}
	if err := s.verify(ctx, name, served); err != nil {
		return nil, nil, err
	}
	err = s.edit(ctx, name, func(e *edit) error {
		if e.Newest().ID != left.ID {
			return fmt.Errorf("%s was replaced meanwhile; see `paddock show %[1]s`, then try again", name)
		}
		if e.Pending == nil {
			e.Approved, e.Previous = e.Previous, e.Approved
		}
		e.Pending = nil
		e.audit(store.Everywhere, "rolled back", strings.TrimSpace(served.Manifest.Version+" "+served.Hash))
		return nil
	})
	s.dropUnusedPackages(ctx)
	return left, served, err
}
