package store

import (
	"time"

	"paddock/capability"
)

// A Report is what one running session says of itself.
type Report struct {
	ID        string    `json:"id"`
	PID       int       `json:"pid"`
	Started   time.Time `json:"started"`
	Harness   string    `json:"harness,omitempty"`
	Client    string    `json:"client,omitempty"`  // the harness's name without its version; empty until one has greeted
	Calling   []string  `json:"calling,omitempty"` // the tools that it is waiting for
	Workspace string    `json:"workspace"`
	Profile   string    `json:"profile,omitempty"`
	Token     string    `json:"token,omitempty"` // the name of the one that opened it, over HTTP
	// Notice says why the workspace is not the folder that the session started in.
	Notice   string        `json:"notice,omitempty"`
	Children []ChildReport `json:"children"`
	// Granted is what the person has allowed each plugin in this session.
	Granted map[string]capability.Set `json:"granted,omitempty"`
}

// A ChildReport is the state of one child in one session.
type ChildReport struct {
	Plugin   string `json:"plugin"`
	Child    string `json:"child"`
	State    string `json:"state"`
	PID      int    `json:"pid,omitempty"`
	Calls    int64  `json:"calls"`
	Failures int64  `json:"failures"`
	Crashes  int    `json:"crashes"`
	MemoryMB int64  `json:"memory_mb"`
	LimitMB  int    `json:"limit_mb"`
	// Reason says why it last crashed or stopped, or why it cannot run.
	Reason string `json:"reason,omitempty"`
	// Stopped says why a run of its module was last stopped.
	Stopped string `json:"stopped,omitempty"`
	// Draining are the processes that only finish their calls, with code or settings that have been replaced.
	Draining []int `json:"draining,omitempty"`
	// Held names the definitions that wait for approval.
	Held []string `json:"held,omitempty"`
}

// PutReport saves a session's report.
func (t *Tx) PutReport(r Report) error {
	return t.exec(`REPLACE INTO sessions VALUES (?, ?)`, r.ID, document{r})
}

// DeleteReport forgets a session.
func (t *Tx) DeleteReport(id string) error { return t.exec(`DELETE FROM sessions WHERE id = ?`, id) }

// Reports returns the last report of each session, including any that was killed.
func (t *Tx) Reports() ([]Report, error) {
	return selectAll(t, asDocument[Report], `SELECT report FROM sessions ORDER BY id`)
}

// refusalsKept is how many different refusals are remembered for each plugin.
const refusalsKept = 50

// A Refusal is something that a child tried and was not allowed.
type Refusal struct {
	Plugin string `json:"-"`
	Child  string `json:"child"`
	Act    string `json:"act"`    // such as "reading"
	Target string `json:"target"` // a path or host
	// Needs is the capability that would allow it, if there is one.
	Needs capability.Capability `json:"needs,omitempty"`
	// Why says why granting cannot allow it, if that is so.
	Why   string    `json:"why,omitempty"`
	Count int64     `json:"count"`
	Last  time.Time `json:"last"`
}

func (r *Refusal) columns() []any {
	return []any{&r.Plugin, &r.Child, &r.Act, &r.Target, &r.Needs, &r.Why, &r.Count, instant{&r.Last}}
}

// AddRefusal counts a refusal, unless its plugin is gone.
func (t *Tx) AddRefusal(r Refusal) error {
	err := t.exec(`INSERT INTO refusals SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8 FROM plugins WHERE name = ?1
		ON CONFLICT DO UPDATE SET needs = ?5, why = ?6, count = count + ?7, last = ?8`, r.columns()...)
	if err != nil {
		return err
	}
	return t.exec(`DELETE FROM refusals WHERE rowid IN
		(SELECT rowid FROM refusals WHERE plugin = ? ORDER BY last DESC LIMIT -1 OFFSET ?)`, r.Plugin, refusalsKept)
}

// Refusals returns a plugin's recent refusals, newest first.
func (t *Tx) Refusals(plugin string) ([]Refusal, error) {
	return selectAll(t, (*Refusal).columns, `SELECT * FROM refusals WHERE plugin = ? ORDER BY last DESC`, plugin)
}

// Cause words the refusal for anyone, to follow "refused".
func (r Refusal) Cause() string {
	text := r.Act + " " + r.Target
	if r.Needs != "" {
		text += ", which needs the capability " + string(r.Needs)
	}
	if r.Why != "" {
		text += ": " + r.Why
	}
	return text
}
