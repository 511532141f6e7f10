package store

import (
	"cmp"
	"errors"
	"math"
	"strings"
	"time"

	"paddock/supervisor/project"
)

// The kinds of [Entry].
const (
	CallEntry    = "call"
	RefusalEntry = "refusal"
	ChangeEntry  = "change" // what an operator did
)

// The outcomes of a [CallEntry].
const (
	Succeeded = "ok"
	Failed    = "failed"
	Cancelled = "cancelled" // its caller stopped waiting
)

// An Entry is one line of the audit trail. It never holds a call's arguments.
type Entry struct {
	ID        int64     `json:"id"` // grows with each entry
	Time      time.Time `json:"time"`
	Kind      string    `json:"kind"`
	Plugin    string    `json:"plugin"`
	Workspace string    `json:"workspace,omitempty"`
	Subject   string    `json:"subject,omitempty"` // the tool, capability or path
	Outcome   string    `json:"outcome"`
	// Count is how many like events within one second the entry stands for.
	Count  int64 `json:"count"`
	Micros int64 `json:"micros,omitempty"` // the time that those calls took together
	// Who made the change or the call. It is empty for what a plugin did by itself.
	Who string `json:"who,omitempty"`
}

func (e *Entry) columns() []any {
	return []any{&e.ID, instant{&e.Time}, &e.Kind, &e.Plugin, &e.Workspace, &e.Subject, &e.Outcome, &e.Count, &e.Micros, &e.Who}
}

// The bounds of the trail. Changes have their own, so that no plugin can flush them out by being busy.
const (
	entriesKept = 100_000 // how far back, in entries of any kind, calls and refusals are kept
	changesKept = 20_000
	maxSubject  = 512 // bytes
	trimEvery   = 100 // entries, since finding the oldest change means counting them all
)

// Audit adds an entry to the trail.
func (t *Tx) Audit(e Entry) error {
	if len(e.Subject) > maxSubject {
		e.Subject = strings.ToValidUTF8(e.Subject[:maxSubject], "") + "…"
	}
	err := t.tx.QueryRowContext(t.ctx, `INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id`, e.columns()[1:]...).Scan(&e.ID)
	if err != nil || e.ID%trimEvery != 0 {
		return err
	}
	return errors.Join(
		t.exec(`DELETE FROM audit WHERE kind IN (?, ?) AND id <= ?`, CallEntry, RefusalEntry, e.ID-entriesKept),
		t.exec(`DELETE FROM audit WHERE kind = ?1 AND id <=
			(SELECT id FROM audit WHERE kind = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)`, ChangeEntry, changesKept))
}

// AuditChange adds what the transaction's [Actor] has just done. The name is empty for a change that is no one plugin's.
func (t *Tx) AuditChange(name string, scope project.Scope, outcome, subject string) error {
	return t.Audit(Entry{Time: time.Now(), Kind: ChangeEntry, Plugin: name, Workspace: scope.String(), Subject: subject, Outcome: outcome, Count: 1, Who: Actor(t.ctx)})
}

// A Filter chooses entries. A field that is left out lets all through.
type Filter struct {
	Kind, Plugin, Outcome string
	Place                 project.Place // its project; what holds everywhere also passes
	Subject               string        // a part of it, in any case
	Since, Until          time.Time
	Before                int64 // an entry's ID, to go on from there
	Limit                 int
}

// where returns the filter as a condition, with its ten arguments.
func (f Filter) where() (string, []any) {
	until := int64(math.MaxInt64)
	if !f.Until.IsZero() {
		until = f.Until.UnixMicro()
	}
	indexed := "" // an index serves only a plain equality
	if f.Plugin != "" {
		indexed = `plugin = ?2 AND `
	} else if f.Kind != "" {
		indexed = `kind = ?1 AND `
	}
	return ` WHERE ` + indexed + `?1 IN ('', kind) AND ?2 IN ('', plugin) AND ?3 IN ('', outcome)
			AND (?4 = '' OR workspace = '' OR instr(workspace || '/', ?4 || '/') = 1 OR instr(workspace || '/', ?10 || '/') = 1)
			AND (?5 = '' OR instr(lower(subject), lower(?5))) AND time BETWEEN ?6 AND ?7 AND id < ?8 `,
		[]any{f.Kind, f.Plugin, f.Outcome, f.Place.Checkout, f.Subject, f.Since.UnixMicro(), until,
			cmp.Or(f.Before, math.MaxInt64), cmp.Or(f.Limit, -1), f.Place.Project.String()}
}

// Trail returns the entries that a filter lets through, newest first.
func (t *Tx) Trail(f Filter) ([]Entry, error) {
	where, args := f.where()
	return selectAll(t, (*Entry).columns, `SELECT * FROM audit`+where+`ORDER BY id DESC LIMIT ?9`, args...)
}

// A Total counts the events of one kind that ended alike.
type Total struct {
	Kind    string `json:"kind"`
	Outcome string `json:"outcome"`
	Count   int64  `json:"count"`
}

// Totals counts all that a filter lets through, whatever its limit.
func (t *Tx) Totals(f Filter) ([]Total, error) {
	where, args := f.where()
	return selectAll(t, func(total *Total) []any { return []any{&total.Kind, &total.Outcome, &total.Count} },
		`SELECT kind, outcome, sum(count) FROM audit`+where+`GROUP BY kind, outcome`, args...)
}
