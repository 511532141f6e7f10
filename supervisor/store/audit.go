package store

import "time"

// The kinds of [Entry].
const (
	CallEntry    = "call"
	RefusalEntry = "refusal"
	ChangeEntry  = "change" // what an operator did
)

// An Entry is one line of the audit trail. It never holds a call's arguments.
type Entry struct {
	Time      time.Time `json:"time"`
	Kind      string    `json:"kind"`
	Plugin    string    `json:"plugin"`
	Workspace string    `json:"workspace,omitempty"`
	Subject   string    `json:"subject,omitempty"` // the tool, capability or path
	Outcome   string    `json:"outcome"`
	// Count is how many like events within one second the entry stands for.
	Count  int64 `json:"count"`
	Micros int64 `json:"micros,omitempty"` // the time that those calls took together
}

func (e *Entry) columns() []any {
	return []any{instant{&e.Time}, &e.Kind, &e.Plugin, &e.Workspace, &e.Subject, &e.Outcome, &e.Count, &e.Micros}
}

// entriesKept is how far back, in entries of any kind, calls and refusals are
// kept. Changes stay, so that no plugin can flush them out by being busy.
const entriesKept = 100_000

// Audit adds an entry to the trail.
func (t *Tx) Audit(e Entry) error {
	if err := t.exec(`INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)`, e.columns()...); err != nil {
		return err
	}
	return t.exec(`DELETE FROM audit WHERE kind IN (?, ?) AND id <= last_insert_rowid() - ?`, CallEntry, RefusalEntry, entriesKept)
}
