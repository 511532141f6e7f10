package web

import (
	"cmp"
	"net/http"
	"time"

	"paddock/capability"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/pluginlog"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// maxRows bounds one answer's log lines or audit entries.
const maxRows = 5000

func rows(limit int) (int, error) {
	if limit < 0 || limit > maxRows {
		return 0, failf(http.StatusBadRequest, "limit cannot be %d; ask for up to %d", limit, maxRows)
	}
	return cmp.Or(limit, 100), nil
}

type where struct {
	Workspace string `json:"workspace,omitempty" jsonschema:"by default this server's"`
}

// at returns the place that is being looked at.
func (c *call) at(in where) (project.Place, error) {
	return state.NamedPlace(cmp.Or(in.Workspace, c.workspace))
}

// place returns the place of the server's own workspace.
func (c *call) place() project.Place { return project.Find(c.workspace) }

func (c *call) list(in where) ([]ops.Summary, error) {
	at, err := c.at(in)
	if err != nil {
		return nil, err
	}
	if c.token.Scope == ops.ScopeAdmin {
		_ = ops.Discover(c.ctx, c.state) // `paddock list` names the dropped folders that cannot be linked
	}
	// The revision is read first, so that a change in between costs only another listing.
	revision, err := c.state.Store.Revision(c.ctx)
	if err != nil {
		return nil, err
	}
	if last := c.listed.Load(); last != nil && last.revision == revision && last.workspace == at.Workspace && time.Since(last.made) < listingAge {
		return last.plugins, nil
	}
	plugins, err := ops.List(c.ctx, c.state, at)
	if err == nil {
		c.listed.Store(&listing{revision, at.Workspace, time.Now(), plugins})
	}
	return plugins, err
}

// listingAge is how soon a list shows what sessions report without changing the revision, such as failed calls.
const listingAge = 3 * time.Second

// A listing is kept for a while, since an open page asks for it every second.
type listing struct {
	revision  int64
	workspace string
	made      time.Time
	plugins   []ops.Summary
}

func (c *call) show(in where) (*ops.Description, error) {
	at, err := c.at(in)
	if err != nil {
		return nil, err
	}
	return ops.Describe(c.ctx, c.state, c.name(), at)
}

type logQuery struct {
	Search string `json:"search,omitempty" jsonschema:"only lines that hold this, in any case"`
	Limit  int    `json:"limit,omitempty" jsonschema:"how many of the last lines; 100 unless given"`
}

func (c *call) log(in logQuery) ([]pluginlog.Entry, error) {
	p, err := c.state.Newest(c.ctx, c.name(), project.Place{})
	if err != nil {
		return nil, err
	}
	if in.Limit, err = rows(in.Limit); err != nil {
		return nil, err
	}
	return pluginlog.Tail(c.state.LogPath(p.Name), in.Limit, in.Search)
}

func (c *call) belongings(none) (ops.Belongings, error) {
	p, err := c.state.Newest(c.ctx, c.name(), project.Place{})
	if err != nil {
		return ops.Belongings{}, err
	}
	return ops.BelongingsOf(c.state, p.Record), nil
}

type figuresQuery struct {
	Plugins []string `json:"plugin,omitempty" jsonschema:"repeatable"`
}

func (c *call) figures(in figuresQuery) (map[string]*store.Hour, error) {
	return ops.Figures(c.ctx, c.state, in.Plugins)
}

type auditQuery struct {
	Kind    string    `json:"kind,omitempty" jsonschema:"call, refusal or change"`
	Plugin  string    `json:"plugin,omitempty"`
	Outcome string    `json:"outcome,omitempty"`
	Subject string    `json:"subject,omitempty" jsonschema:"a part of the tool, capability, path or host, in any case"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	Before  int64     `json:"before,omitempty" jsonschema:"an entry's id, to go on from there"`
	Limit   int       `json:"limit,omitempty" jsonschema:"100 unless given"`
}

func (q auditQuery) filter() store.Filter {
	return store.Filter{Kind: q.Kind, Plugin: q.Plugin, Outcome: q.Outcome, Subject: q.Subject, Since: q.Since, Until: q.Until, Before: q.Before, Limit: q.Limit}
}

func (c *call) audit(in auditQuery) (_ []store.Entry, err error) {
	if in.Limit, err = rows(in.Limit); err != nil {
		return nil, err
	}
	return ops.Audit(c.ctx, c.state, in.filter())
}

func (c *call) auditTotals(in auditQuery) ([]store.Total, error) {
	return ops.AuditTotals(c.ctx, c.state, in.filter())
}

func (c *call) profiles(none) ([]plugin.Profile, error) { return ops.Profiles(c.ctx, c.state) }

func (c *call) capabilities(none) ([]capability.Row, error) { return capability.Table(), nil }
