package ops

import (
	"context"
	"errors"
	"fmt"

	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// Events returns the newest events that pass a filter, newest first.
func Events(ctx context.Context, s *state.State, filter store.EventFilter) ([]store.Event, error) {
	return store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.Event, error) {
		if filter.Plugin != "" {
			if _, err := tx.Plugin(filter.Plugin); err != nil {
				return nil, err
			}
		}
		return tx.Events(filter)
	})
}

// Replay gives the failed events that pass a filter five new attempts, and returns how many they were. Changes
// that they made before are not made again. Nor are calls of unknown outcome, unless resend is set.
func Replay(ctx context.Context, s *state.State, filter store.EventFilter, resend bool) (count int, err error) {
	filter.State = store.EventFailed
	err = s.Store.UpdateQuietly(ctx, func(tx *store.Tx) error {
		failed, err := tx.Events(filter)
		if count = len(failed); err == nil && count == 0 && filter.ID != 0 {
			return fmt.Errorf("event %d is not among the failed ones; `paddock events failed` lists them", filter.ID)
		}
		for _, e := range failed {
			if err := errors.Join(tx.Replay(e.ID, resend), tx.AuditChange(e.Plugin, project.Scope{Root: project.Path(e.Workspace)}, "replayed", fmt.Sprintf("event %d", e.ID))); err != nil {
				return err
			}
		}
		return err
	})
	return count, err
}

// EventQueues sums up the queues of a filter's plugin and workspace. The report of a queue that nothing handles now is empty.
func EventQueues(ctx context.Context, s *state.State, filter store.EventFilter) ([]store.QueueStatus, error) {
	queues, err := store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.QueueStatus, error) { return tx.Queues(filter.Plugin, filter.Workspace) })
	for i, q := range queues {
		if !state.Locked(s.EventLock(q.Plugin, q.Workspace)) {
			queues[i].QueueReport = store.QueueReport{}
		}
	}
	return queues, err
}
