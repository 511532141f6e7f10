package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// endWait is how long a session has to stop its children and leave.
const endWait = 10 * time.Second

// ErrNoSession says that an id is not that of a session which can be ended.
var ErrNoSession = errors.New("no harness or token has that session; it may have ended already")

// EndSession ends the session of a harness or a token, in any process, and returns once it has gone.
func EndSession(ctx context.Context, s *state.State, id string) error {
	reports, err := s.Sessions(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(reports, func(r store.Report) bool { return r.ID == id && (r.Client != "" || r.Token != "") })
	if i < 0 {
		return ErrNoSession
	} else if err := s.AskToEnd(id); err != nil {
		return err
	}
	// The entry comes second, so that a session can be ended while the store is busy.
	err = s.Store.UpdateQuietly(ctx, func(tx *store.Tx) error {
		return tx.AuditChange("", project.Everywhere, "session ended", cmp.Or(reports[i].Token, reports[i].Client))
	})
	for timeout := time.After(endWait); state.Locked(s.SessionFolder(id)); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return fmt.Errorf("the session was asked to end, and has not yet; its process, %d, may be suspended", reports[i].PID)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return err
}
