package ops

import (
	"context"
	"time"

	"paddock/supervisor/store"
)

// Figures returns, for each named plugin, the minutes of the last hour in which it did anything.
func (s *State) Figures(ctx context.Context, names []string) (map[string][]store.Minute, error) {
	figures := map[string][]store.Minute{}
	return figures, s.Store.Read(ctx, func(tx *store.Tx) (err error) {
		for _, name := range names {
			if figures[name], err = tx.Minutes(name, time.Now()); err != nil {
				return err
			}
		}
		return nil
	})
}
