package ops

import (
	"context"
	"fmt"
	"slices"

	"paddock/supervisor/store"
)

// Audit returns the entries of the audit trail that a filter lets through, newest first.
func (s *State) Audit(ctx context.Context, filter store.Filter) ([]store.Entry, error) {
	if !slices.Contains([]string{"", store.CallEntry, store.RefusalEntry, store.ChangeEntry}, filter.Kind) {
		return nil, fmt.Errorf("%q is not a kind of entry; choose %s, %s or %s", filter.Kind, store.CallEntry, store.RefusalEntry, store.ChangeEntry)
	}
	return store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.Entry, error) { return tx.Trail(filter) })
}
