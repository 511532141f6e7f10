// Package ops holds what an operator does: install, approve, grant and the rest.
// Every front end calls these operations, and none of them asks or prints.
//
// A plugin arrives through [Install] or [Add], and is served after [Approve]. The rules are in
// package plugin: an operation finds what they need on disk, and applies them in one transaction
// with its audit entries (edit.go). A [project.Place] says which project a change is for; its zero value is all.
//
// Below it, build installs dependencies. importer and export are built on it.
package ops

import (
	"context"
	"errors"
	"slices"

	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// An edit is one transaction's change to one plugin's record.
type edit struct {
	*plugin.Record
	tx        *store.Tx
	unaudited error // why an entry could not be added, which fails the edit
}

// audit says what was done, for the audit trail.
func (e *edit) audit(scope project.Scope, outcome, subject string) {
	e.unaudited = errors.Join(e.unaudited, e.tx.AuditChange(e.Name, scope, outcome, subject))
}

func (e *edit) save() error { return errors.Join(e.unaudited, e.tx.Put(e.Record)) }

// change edits a plugin's record, wholly or not at all.
func change(ctx context.Context, s *state.State, name string, do func(*edit) error) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		record, err := tx.Plugin(name)
		if err != nil {
			return err
		}
		e := &edit{Record: record, tx: tx}
		if err := do(e); err != nil {
			return err
		}
		return e.save()
	})
}

// approvedSomewhere returns a plugin as it stands in a place or, if no place is
// named and it is not approved everywhere, in a project where it is.
func approvedSomewhere(ctx context.Context, s *state.State, name string, at project.Place) (*plugin.Plugin, error) {
	p, err := s.Plugin(ctx, name, at)
	if err != nil || p.Approved || at.Workspace != "" {
		return p, err
	}
	if here, found := homeProject(p.Record, s.Here()); found {
		return s.Plugin(ctx, name, here)
	}
	return p, nil
}

// homeProject returns a project that a plugin was installed or approved for: here, if that is one.
func homeProject(r *plugin.Record, here project.Place) (_ project.Place, found bool) {
	isHome := func(d *plugin.Decisions) bool {
		return d != nil && d.Scope != project.Everywhere && (d.Approved || d.Enabled != nil && *d.Enabled)
	}
	for _, folder := range slices.Backward(here.Folders) {
		if folder.Top != "" && isHome(r.Find(folder.Scope)) {
			return project.Find(folder.Top), true
		}
	}
	for _, d := range r.Decisions {
		if at, err := state.NamedPlace(d.Scope.String()); isHome(d) && err == nil {
			return at, true
		}
	}
	return project.Place{}, false
}
