package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"time"
)

// The states of an event.
const (
	EventWaiting = "waiting"
	EventDone    = "done"
	EventFailed  = "failed"
)

// How much of its past a queue keeps.
const (
	doneKept   = 50_000 // within these, a duplicate is known
	dataKept   = 200    // of those, the ones that keep their data
	failedKept = 1000
)

// An Event is something that happened, on its way to one handler of one plugin.
type Event struct {
	ID        int64           `json:"id"`
	Plugin    string          `json:"plugin"`
	Workspace string          `json:"workspace"`
	Handler   string          `json:"handler,omitempty"` // the subscription's name; empty if the plugin has none
	Kind      string          `json:"kind"`
	Subject   string          `json:"subject,omitempty"` // its path, node, agent, topic or sender
	Key       string          `json:"-"`                 // the same in a duplicate; empty if there can be none
	Data      json.RawMessage `json:"data,omitempty"`
	Depth     int             `json:"depth"` // 1, or one more than the event whose handler caused it
	Time      time.Time       `json:"time"`
	State     string          `json:"state"`
	Failures  int             `json:"failures,omitempty"`
	Due       time.Time       `json:"-"`
	Problem   string          `json:"problem,omitempty"`
}

const selectEvents = `SELECT e.id, plugin, workspace, handler, kind, subject, data, depth, time, state, failures, due, problem
	FROM events e JOIN event_queues q ON q.id = queue `

func (e *Event) columns() []any {
	return []any{&e.ID, &e.Plugin, &e.Workspace, &e.Handler, &e.Kind, &e.Subject, (*[]byte)(&e.Data),
		&e.Depth, instant{&e.Time}, &e.State, &e.Failures, instant{&e.Due}, &e.Problem}
}

// An EventFilter selects events. A field that is left out selects all.
type EventFilter struct {
	ID                       int64
	Plugin, Workspace, State string
	Limit                    int
}

// Events returns the newest events that pass a filter, newest first. It takes the newest of
// each queue and state from their index, so that one plugin's events cost another nothing.
func (t *Tx) Events(f EventFilter) ([]Event, error) {
	return selectAll(t, (*Event).columns, selectEvents+`WHERE e.id IN (
		SELECT newest.id FROM event_queues chosen CROSS JOIN (VALUES ('waiting'), ('done'), ('failed')) CROSS JOIN events newest
		WHERE ?3 IN ('', chosen.plugin) AND ?4 IN ('', chosen.workspace) AND ?5 IN ('', column1) AND newest.id IN
			(SELECT id FROM events WHERE queue = chosen.id AND state = column1 AND id BETWEEN ?1 AND ?2 ORDER BY id DESC LIMIT ?6)
		) ORDER BY e.id DESC LIMIT ?6`,
		f.ID, cmp.Or(f.ID, math.MaxInt64), f.Plugin, f.Workspace, f.State, cmp.Or(f.Limit, -1))
}

// Replay makes a failed event wait again, at the start of a new chain. What it has
// changed stays recorded; so do its calls of unknown outcome, unless resend is set.
func (t *Tx) Replay(id int64, resend bool) error {
	return errors.Join(
		t.exec(`UPDATE event_calls SET outcome = ? WHERE event = ? AND outcome = ? AND ?`, CallFailed, id, CallUnknown, resend),
		t.exec(`UPDATE events SET state = 'waiting', failures = 0, due = 0, depth = 1, problem = '' WHERE id = ?`, id))
}

// A Queue is one plugin's events in one workspace, within a transaction.
type Queue struct {
	tx *Tx
	id int64
}

// Queue returns the queue with an id that [Tx.OpenQueue] gave.
func (t *Tx) Queue(id int64) Queue { return Queue{t.repeating(), id} }

// OpenQueue returns the id of a queue, making it if need be. If the epoch is not
// the one that it was last opened with, its feeds forget where they were.
func (t *Tx) OpenQueue(plugin, workspace string, epoch int) (id int64, _ error) {
	return id, errors.Join(
		t.exec(`DELETE FROM event_marks WHERE queue IN
			(SELECT id FROM event_queues WHERE plugin = ? AND workspace = ? AND epoch != ?)`, plugin, workspace, epoch),
		t.tx.QueryRowContext(t.ctx, `INSERT INTO event_queues (plugin, workspace, epoch, report)
			SELECT name, ?2, ?3, ?4 FROM plugins WHERE name = ?1
			ON CONFLICT DO UPDATE SET epoch = ?3 RETURNING id`, plugin, workspace, epoch, document{QueueReport{}}).Scan(&id))
}

// Add adds events, except the duplicates of those that the queue still holds.
func (q Queue) Add(events []Event) error {
	for _, e := range events {
		err := q.tx.exec(`INSERT OR IGNORE INTO events SELECT NULL, id, ?, ?, ?, nullif(?, ''), ?, ?, ?, 0, 0, ?, ? FROM event_queues WHERE id = ?`,
			e.Handler, e.Kind, e.Subject, e.Key, e.Depth, instant{&e.Time}, e.State, e.Problem, []byte(e.Data), q.id)
		if err != nil {
			return err
		}
	}
	return nil
}

// Due returns the oldest events that can be handled now, except some. One that
// waits for its next attempt holds back the later ones about the same subject.
func (q Queue) Due(now time.Time, except []int64, limit int) ([]Event, error) {
	return selectAll(q.tx, (*Event).columns, selectEvents+`WHERE queue = ?1 AND state = 'waiting' AND due <= ?2 AND NOT EXISTS
		(SELECT 1 FROM events r INDEXED BY events_retried WHERE r.queue = ?1 AND r.subject = e.subject AND r.due > 0
			AND r.due > ?2 AND r.handler = e.handler AND r.id < e.id)
		AND e.id NOT IN (SELECT value FROM json_each(CAST(?4 AS TEXT))) ORDER BY e.id LIMIT ?3`, q.id, instant{&now}, limit, document{except})
}

// Backlog returns how many events wait, and the size of their data.
func (q Queue) Backlog() (count, bytes int, _ error) {
	return count, bytes, q.tx.tx.QueryRowContext(q.tx.ctx,
		`SELECT count(*), coalesce(sum(length(data)), 0) FROM events WHERE queue = ? AND state = 'waiting'`, q.id).Scan(&count, &bytes)
}

// Waits reports whether an event of some kind waits for a handler.
func (q Queue) Waits(handler, kind string) (waits bool, _ error) {
	return waits, q.tx.tx.QueryRowContext(q.tx.ctx, `SELECT EXISTS
		(SELECT 1 FROM events WHERE queue = ? AND state = 'waiting' AND handler = ? AND kind = ?)`, q.id, handler, kind).Scan(&waits)
}

// Finish marks events as done, and forgets their calls.
func (q Queue) Finish(ids []int64) error {
	return errors.Join(
		q.tx.exec(`UPDATE events SET state = 'done', due = 0, problem = '' WHERE id`+inList, document{ids}),
		q.tx.exec(`DELETE FROM event_calls WHERE event`+inList, document{ids}))
}

// Update saves how an attempt ended: the event's state, failures, problem and, if it waits, when it is due.
func (q Queue) Update(e Event) error {
	return q.tx.exec(`UPDATE events SET state = ?1, failures = ?2, problem = ?3, due = iif(?1 = 'waiting', ?4, 0) WHERE id = ?5`,
		e.State, e.Failures, e.Problem, instant{&e.Due}, e.ID)
}

// Prune forgets the oldest of what is done or has failed, and returns how many of the latter that was.
func (q Queue) Prune() (failed int, _ error) {
	const beyond = `(SELECT id FROM events WHERE queue = ?1 AND state = ?2 ORDER BY id DESC LIMIT -1 OFFSET ?3)`
	err := errors.Join(
		q.tx.exec(`DELETE FROM events WHERE id IN `+beyond, q.id, EventDone, doneKept),
		q.tx.exec(`UPDATE events SET data = NULL WHERE id IN (SELECT id FROM events INDEXED BY events_with_data
			WHERE queue = ? AND state = 'done' AND data IS NOT NULL ORDER BY id DESC LIMIT -1 OFFSET ?)`, q.id, dataKept),
		q.tx.exec(`DELETE FROM event_calls WHERE event IN `+beyond, q.id, EventFailed, failedKept))
	if err != nil {
		return 0, err
	}
	gone, err := selectAll(q.tx, asValue[int64],
		`DELETE FROM events WHERE id IN `+beyond+` RETURNING id`, q.id, EventFailed, failedKept)
	return len(gone), err
}

// A QueueReport is what the process that handles a queue last said of it.
type QueueReport struct {
	PID int `json:"pid,omitzero"`
	// Problems says what is wrong now with each source or handler that has a fault.
	Problems map[string]string `json:"problems,omitempty"`
	// Listening names the sources and watchers that are in working order.
	Listening []string `json:"listening,omitempty"`
}

// Report saves the queue's report.
func (q Queue) Report(r QueueReport) error {
	return q.tx.exec(`UPDATE event_queues SET report = ? WHERE id = ?`, document{r}, q.id)
}

// A QueueStatus sums up a queue.
type QueueStatus struct {
	Plugin    string `json:"plugin"`
	Workspace string `json:"workspace"`
	Waiting   int    `json:"waiting"`
	Done      int    `json:"done"`
	Failed    int    `json:"failed"`
	QueueReport
}

// Queues sums up the queues of a plugin in a workspace. Either may be empty, for all.
func (t *Tx) Queues(plugin, workspace string) ([]QueueStatus, error) {
	const count = `(SELECT count(*) FROM events WHERE queue = q.id AND state = ?), `
	return selectAll(t, func(s *QueueStatus) []any {
		return []any{&s.Plugin, &s.Workspace, &s.Waiting, &s.Done, &s.Failed, document{&s.QueueReport}}
	}, `SELECT plugin, workspace, `+count+count+count+`report FROM event_queues q
		WHERE ? IN ('', plugin) AND ? IN ('', workspace) ORDER BY workspace, plugin`, EventWaiting, EventDone, EventFailed, plugin, workspace)
}

func (t *Tx) deleteEvents(plugin string) error {
	const queues = ` IN (SELECT id FROM event_queues WHERE plugin = ?)`
	return errors.Join(
		t.exec(`DELETE FROM event_calls WHERE event IN (SELECT id FROM events WHERE queue`+queues+`)`, plugin),
		t.exec(`DELETE FROM events WHERE queue`+queues, plugin),
		t.exec(`DELETE FROM event_marks WHERE queue`+queues, plugin),
		t.exec(`DELETE FROM event_queues WHERE plugin = ?`, plugin))
}
