package store

import "time"

// WithFailedCalls returns the plugins that may have had a call fail since a time within the last hour.
func (t *Tx) WithFailedCalls(since time.Time) ([]string, error) {
	return selectAll(t, asValue[string], `SELECT plugin FROM hours WHERE last >= ? AND failures != zeroblob(length(failures))`, instant{&since})
}

// FailedEvents returns the queues of a workspace that hold failed events, with only their plugin and that count.
func (t *Tx) FailedEvents(workspace string) ([]QueueStatus, error) {
	return selectAll(t, func(s *QueueStatus) []any { return []any{&s.Plugin, &s.Failed} },
		`SELECT plugin, (SELECT count(*) FROM events WHERE queue = q.id AND state = ?) AS failed
		FROM event_queues q WHERE workspace = ? AND failed > 0`, EventFailed, workspace)
}
