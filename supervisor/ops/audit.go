package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"paddock/supervisor/store"
)

// Audit returns the entries of the audit trail that a filter lets through, newest first.
func (s *State) Audit(ctx context.Context, filter store.Filter) (entries []store.Entry, err error) {
	if !slices.Contains([]string{"", store.CallEntry, store.RefusalEntry, store.ChangeEntry}, filter.Kind) {
		return nil, fmt.Errorf("%q is not a kind of entry; choose %s, %s or %s", filter.Kind, store.CallEntry, store.RefusalEntry, store.ChangeEntry)
	}
	err = s.Store.Read(ctx, func(tx *store.Tx) error {
		entries, err = tx.Trail(filter)
		return err
	})
	return entries, err
}

// changeEntry is the audit entry for a change that is no one plugin's.
func changeEntry(outcome, subject string) store.Entry {
	return store.Entry{Time: time.Now(), Kind: store.ChangeEntry, Subject: subject, Outcome: outcome, Count: 1}
}
