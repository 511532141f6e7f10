package store

import (
	"cmp"
	"maps"
	"slices"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

// recordOfFormat1 had decisions by workspace, and one set of settings, limits and paths for all of them.
type recordOfFormat1 struct {
	plugin.Record
	Settings map[string]string `json:"settings"`
	Limits   manifest.Limits   `json:"limits"`
	Paths    map[string]string `json:"paths"`
	Scopes   map[string]struct {
		Approved bool                                      `json:"approved"`
		Enabled  *bool                                     `json:"enabled"`
		Grants   map[capability.Capability]plugin.Decision `json:"grants"`
		Tools    map[string]bool                           `json:"tools"`
		Disables int                                       `json:"disables"`
	} `json:"scopes"`
}

func toFormat2(t *Tx) error {
	records, err := selectAll(t, asDocument[recordOfFormat1], `SELECT record FROM plugins`)
	for _, old := range records {
		err = cmp.Or(err, t.Put(old.upgrade()))
	}
	return err
}

// upgrade gives each workspace's decisions to its project. Where two of one project disagree, the restriction holds.
func (old recordOfFormat1) upgrade() *plugin.Record {
	r, current := &old.Record, old.Current()
	blind := !current.SeesWorkspace() && (r.Previous == nil || current.IsAdded() || !r.Previous.SeesWorkspace())
	r.Decisions = []*plugin.Decisions{{Overrides: plugin.Overrides{Settings: old.Settings, Limits: old.Limits}}}
	for _, workspace := range slices.Sorted(maps.Keys(old.Scopes)) {
		was, scope := old.Scopes[workspace], project.Find(workspace).Project
		d := r.Find(scope)
		if d == nil {
			d = &plugin.Decisions{Scope: scope}
			r.Decisions = append(r.Decisions, d)
		}
		d.Approved, d.Disables = d.Approved || was.Approved, d.Disables+was.Disables
		if was.Enabled != nil && (d.Enabled == nil || *d.Enabled) {
			d.Enabled = was.Enabled
		}
		for tool, enabled := range was.Tools {
			if before, decided := d.Tools[tool]; before || !decided {
				nilmap.Set(&d.Tools, tool, enabled)
			}
		}
		for c, decision := range was.Grants {
			path, _, _ := c.Path()
			name, isProgram := c.Program()
			g := plugin.Grant{Decision: decision, Target: project.Path(old.Paths[path]), NoWorkspace: isProgram && blind}
			if found, ok := current.Programs[name]; ok {
				g.Program = &found
			}
			if d.Grants[c].Decision != plugin.Refused {
				nilmap.Set(&d.Grants, c, g)
			}
		}
	}
	if current.IsAdded() && r.Previous != nil && current.Manifest.Servers[0].NoWorkspace {
		// Configuration was written into the version. As an override, this one outlasts a rollback.
		r.Decisions[0].Overrides.Server = map[string]*string{"workspace": new("false")}
	}
	return r
}
