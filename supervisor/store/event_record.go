package store

// The outcomes of a recorded call.
const (
	CallAnswered = "answered"
	CallFailed   = "failed"  // it changed nothing, and may be made again
	CallUnknown  = "unknown" // it was begun, and may have taken effect
)

// An EventCall is a host call that was made while an event was handled.
type EventCall struct {
	Number  int // in the order of their first attempts
	Method  string
	Digest  string // of its parameters
	Outcome string
	Answer  []byte
}

func (c *EventCall) columns() []any {
	return []any{&c.Number, &c.Method, &c.Digest, &c.Outcome, &c.Answer}
}

// PutCall records a call with an event, unless that is gone.
func (q Queue) PutCall(event int64, c EventCall) error {
	return q.tx.exec(`REPLACE INTO event_calls SELECT id, ?, ?, ?, ?, ? FROM events WHERE id = ?`,
		c.Number, c.Method, c.Digest, c.Outcome, c.Answer, event)
}

// Calls returns the calls that are recorded with each of some events.
func (q Queue) Calls(events []Event) (map[int64][]EventCall, error) {
	type row struct {
		event int64
		EventCall
	}
	var ids []int64
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	rows, err := selectAll(q.tx, func(r *row) []any { return append([]any{&r.event}, r.columns()...) },
		`SELECT * FROM event_calls WHERE event`+inList+` ORDER BY event, number`, document{ids})
	calls := map[int64][]EventCall{}
	for _, r := range rows {
		calls[r.event] = append(calls[r.event], r.EventCall)
	}
	return calls, err
}

// Marks are what a feed of events notes so that it can go on where it stopped.
type Marks map[string]string

// Marks returns a feed's marks.
func (q Queue) Marks(feed string) (Marks, error) {
	rows, err := selectAll(q.tx, func(r *[2]string) []any { return []any{&r[0], &r[1]} },
		`SELECT name, value FROM event_marks WHERE queue = ? AND feed = ?`, q.id, feed)
	marks := make(Marks, len(rows))
	for _, row := range rows {
		marks[row[0]] = row[1]
	}
	return marks, err
}

// Mark sets some of a feed's marks. An empty value removes one.
func (q Queue) Mark(feed string, marks Marks) (err error) {
	for name, value := range marks {
		if value == "" {
			err = q.tx.exec(`DELETE FROM event_marks WHERE queue = ? AND feed = ? AND name = ?`, q.id, feed, name)
		} else {
			err = q.tx.exec(`REPLACE INTO event_marks SELECT id, ?, ?, ? FROM event_queues WHERE id = ?`, feed, name, value, q.id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// KeepMarks forgets the marks of all feeds but these.
func (q Queue) KeepMarks(feeds []string) error {
	return q.tx.exec(`DELETE FROM event_marks WHERE queue = ? AND feed NOT`+inList, q.id, document{feeds})
}
