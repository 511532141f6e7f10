package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"paddock/supervisor/store"
)

// Audit returns the entries of the audit trail that a filter lets through, newest first.
func (s *State) Audit(ctx context.Context, filter store.Filter) ([]store.Entry, error) {
	if !slices.Contains([]string{"", store.CallEntry, store.RefusalEntry, store.ChangeEntry}, filter.Kind) {
		return nil, fmt.Errorf("%q is not a kind of entry; choose %s, %s or %s", filter.Kind, store.CallEntry, store.RefusalEntry, store.ChangeEntry)
	}
	return store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.Entry, error) { return tx.Trail(filter) })
}

// Figures returns what each named plugin did in the last hour.
func (s *State) Figures(ctx context.Context, names []string) (map[string]*store.Hour, error) {
	return store.Get(ctx, s.Store, func(tx *store.Tx) (map[string]*store.Hour, error) { return tx.Hours(names, time.Now()) })
}

// Sessions returns the reports of the sessions that are running now.
func (s *State) Sessions(ctx context.Context) ([]store.Report, error) {
	reports, err := store.Get(ctx, s.Store, (*store.Tx).Reports)
	reports = slices.DeleteFunc(reports, func(r store.Report) bool { return !s.claimed(r.ID) })
	slices.SortFunc(reports, func(a, b store.Report) int { return a.Started.Compare(b.Started) })
	return reports, err
}
