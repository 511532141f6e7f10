package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// Audit returns the entries of the audit trail that a filter lets through, newest first.
func Audit(ctx context.Context, s *state.State, filter store.Filter) ([]store.Entry, error) {
	if !slices.Contains([]string{"", store.CallEntry, store.RefusalEntry, store.ChangeEntry}, filter.Kind) {
		return nil, fmt.Errorf("%q is not a kind of entry; choose %s, %s or %s", filter.Kind, store.CallEntry, store.RefusalEntry, store.ChangeEntry)
	}
	return store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.Entry, error) { return tx.Trail(filter) })
}

// Figures returns what each named plugin did in the last hour.
func Figures(ctx context.Context, s *state.State, names []string) (map[string]*store.Hour, error) {
	return store.Get(ctx, s.Store, func(tx *store.Tx) (map[string]*store.Hour, error) { return tx.Hours(names, time.Now()) })
}
