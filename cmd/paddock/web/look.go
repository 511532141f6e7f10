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
	if last := c.listed.Load(); last != nil && last.revision == revision && last.workspace == at.Workspace {
		return last.plugins, nil
	}
	plugins, err := ops.List(c.ctx, c.state, at)
	if err == nil {
		c.listed.Store(&listing{revision, at.Workspace, plugins})
	}
	return plugins, err
}

// A listing is kept until the store changes, since an open page asks for it every second.
type listing struct {
	revision  int64
	workspace string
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

func (c *call) status(none) ([]store.Report, error) { return c.state.Sessions(c.ctx) }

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
	Subject string    `json:"subject,omitempty" jsonschema:"a part of the tool, capability, path or host"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	Before  int64     `json:"before,omitempty" jsonschema:"an entry's id, to go on from there"`
	Limit   int       `json:"limit,omitempty" jsonschema:"100 unless given"`
}

func (c *call) audit(in auditQuery) ([]store.Entry, error) {
	limit, err := rows(in.Limit)
	if err != nil {
		return nil, err
	}
	return ops.Audit(c.ctx, c.state, store.Filter{
		Kind: in.Kind, Plugin: in.Plugin, Outcome: in.Outcome, Subject: in.Subject,
		Since: in.Since, Until: in.Until, Before: in.Before, Limit: limit,
	})
}

func (c *call) profiles(none) ([]plugin.Profile, error) { return ops.Profiles(c.ctx, c.state) }

func (c *call) capabilities(none) ([]capability.Row, error) { return capability.Table(), nil }
