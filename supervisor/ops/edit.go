package ops

import (
	"context"
	"errors"

	"paddock/supervisor/store"
)

// An edit is one transaction's change to one plugin's record.
type edit struct {
	*store.Plugin
	tx        *store.Tx
	unaudited error // why an entry could not be added, which fails the edit
}

// audit says what was done, for the audit trail.
func (e *edit) audit(workspace, outcome, subject string) {
	e.unaudited = errors.Join(e.unaudited, e.tx.AuditChange(e.Name, workspace, outcome, subject))
}

func (e *edit) save() error { return errors.Join(e.unaudited, e.tx.Put(e.Plugin)) }

// edit changes a plugin's record, wholly or not at all.
func (s *State) edit(ctx context.Context, name string, change func(*edit) error) error {
	return s.Store.Change(ctx, func(tx *store.Tx) error {
		record, err := tx.Plugin(name)
		if err != nil {
			return err
		}
		e := &edit{Plugin: record, tx: tx}
		if err := change(e); err != nil {
			return err
		}
		return e.save()
	})
}
