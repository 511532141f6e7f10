package state

import (
	"context"
	"errors"
	"fmt"

	"paddock/capability"
	"paddock/supervisor/plugin"
	"paddock/supervisor/store"
)

// Settle saves a lasting answer to a question that a plugin was asked for.
func (s *State) Settle(ctx context.Context, p *plugin.Plugin, needs capability.Set, allow bool) error {
	outcome := "revoked"
	if policy := Policy(); allow && policy.NoQuestions {
		return fmt.Errorf("%s lets no question grant anything", policy.File)
	} else if allow {
		outcome = "granted"
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		record, err := tx.Plugin(p.Name)
		if err != nil {
			return err
		} else if record.ID != p.Record.ID {
			return fmt.Errorf("%s was replaced while the question was open", p.Name)
		}
		for _, c := range needs {
			record.Settle(p, c, allow)
			err = errors.Join(err, tx.AuditChange(p.Name, p.ScopeFor(c), outcome, string(c)))
		}
		return errors.Join(err, tx.Put(record))
	})
}
