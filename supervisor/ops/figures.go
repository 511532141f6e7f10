package ops

import (
	"context"
	"time"

	"paddock/supervisor/store"
)

// Figures returns, for each named plugin, those of the last minutes in which it did anything.
func (s *State) Figures(ctx context.Context, names []string, last int) (map[string][]store.Minute, error) {
	figures := map[string][]store.Minute{}
	for _, name := range names {
		figures[name] = []store.Minute{}
	}
	return figures, s.Store.Read(ctx, func(tx *store.Tx) error {
		minutes, err := tx.Minutes(names, time.Now().Add(-time.Duration(last)*time.Minute))
		for _, minute := range minutes {
			figures[minute.Plugin] = append(figures[minute.Plugin], minute)
		}
		return err
	})
}
