package store

import (
	"errors"
	"time"

	"paddock/capability"
)

// requestsKept is how many requests wait for each plugin.
const requestsKept = 20

// A Request is a capability that a plugin needed during a call in which the person could not be asked.
type Request struct {
	Plugin     string                `json:"plugin"`
	Child      string                `json:"child"`
	Workspace  string                `json:"workspace"`
	Capability capability.Capability `json:"capability"`
	Time       time.Time             `json:"time"`
}

func (r *Request) columns() []any {
	return []any{&r.Plugin, &r.Child, &r.Workspace, &r.Capability, instant{&r.Time}}
}

// AddRequest saves a request, unless its plugin is gone.
func (t *Tx) AddRequest(r Request) error {
	return errors.Join(
		t.exec(`REPLACE INTO requests SELECT ?1, ?2, ?3, ?4, ?5 FROM plugins WHERE name = ?1`, r.columns()...),
		t.exec(`DELETE FROM requests WHERE rowid IN
			(SELECT rowid FROM requests WHERE plugin = ? ORDER BY time DESC LIMIT -1 OFFSET ?)`, r.Plugin, requestsKept))
}

// Requests returns the requests of a plugin, or of all, oldest first. Some may have been decided since.
func (t *Tx) Requests(name string) ([]Request, error) {
	return selectAll(t, (*Request).columns, `SELECT * FROM requests WHERE ? IN ('', plugin) ORDER BY plugin, time`, name)
}

// DeleteRequest forgets a request.
func (t *Tx) DeleteRequest(r Request) error {
	return t.exec(`DELETE FROM requests WHERE (plugin, workspace, capability) = (?, ?, ?)`, r.Plugin, r.Workspace, r.Capability)
}
