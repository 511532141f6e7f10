package ops

import (
	"context"
	"time"

	"paddock/supervisor/store"
)

// Figures returns what each named plugin did in the last hour.
func (s *State) Figures(ctx context.Context, names []string) (hours map[string]*store.Hour, err error) {
	err = s.Store.Read(ctx, func(tx *store.Tx) error {
		hours, err = tx.Hours(names, time.Now())
		return err
	})
	return hours, err
}
