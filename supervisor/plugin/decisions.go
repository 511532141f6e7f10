package plugin

import (
	"fmt"
	"maps"
	"slices"

	"paddock/capability"
	"paddock/sandbox/paths"
	"paddock/sandbox/program"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/project"
)

// Decisions are what the operator decided for one scope. What they leave open, a wider scope decides.
type Decisions struct {
	Scope     project.Scope                   `json:"scope,omitzero"`
	Approved  bool                            `json:"approved,omitzero"`
	Enabled   *bool                           `json:"enabled,omitzero"`
	Grants    map[capability.Capability]Grant `json:"grants,omitempty"`
	Tools     map[string]bool                 `json:"tools,omitempty"` // whether each is enabled
	Overrides Overrides                       `json:"overrides,omitzero"`
	// Disables counts the times that it was disabled. Events do not catch up across a change.
	Disables int `json:"disables,omitzero"`
}

// A Grant is a person's answer about one capability, with what the capability led to at that
// moment. So a link or a PATH that changes later cannot move it.
type Grant struct {
	Decision Decision         `json:"decision"`
	Target   project.Path     `json:"target,omitempty"` // of a path
	Program  *program.Program `json:"program,omitzero"`
	// NoWorkspace means that the program was granted to a version that could not read the workspace.
	NoWorkspace bool `json:"no_workspace,omitzero"`
}

// A Decision says whether a capability is granted.
type Decision string

// The decisions.
const (
	Granted Decision = "granted" // holds while the manifest asks for it
	Added   Decision = "added"   // holds although the manifest does not ask
	Refused Decision = "refused"
)

func (d *Decisions) clone() *Decisions {
	clone := *d
	clone.Grants, clone.Tools = maps.Clone(d.Grants), maps.Clone(d.Tools)
	clone.Overrides.Settings, clone.Overrides.Server = maps.Clone(d.Overrides.Settings), maps.Clone(d.Overrides.Server)
	return &clone
}

// Find returns the decisions for a scope, or nil. A project is known by its folder's
// identity, which follows a rename, or else by its path, as after a new clone or a restore.
func (r *Record) Find(scope project.Scope) (atPath *Decisions) {
	for _, d := range r.Decisions {
		if scope.ID != "" && d.Scope.ID == scope.ID {
			return d
		} else if d.Scope.Root == scope.Root {
			atPath = d
		}
	}
	return atPath
}

// decisionsFor returns the decisions for a scope, ready to be changed.
func (r *Record) decisionsFor(scope project.Scope) *Decisions {
	d := r.Find(scope)
	switch {
	case d == nil:
		d = &Decisions{}
		r.Decisions = append(r.Decisions, d)
	case d.Scope.ID != "" && d.Scope.ID != scope.ID:
		d = d.clone() // the folder that had this path may live on under another name
		r.Decisions = append(r.Decisions, d)
	}
	// The projects that lie within one that was renamed have moved with it.
	if was := d.Scope.String(); was != "" && was != scope.String() {
		for _, inner := range r.Decisions {
			if paths.Within(inner.Scope.String(), was) && (inner == d || inner.Scope.String() != was) {
				inner.Scope.Root = scope.Root + inner.Scope.Root[len(was):]
			}
		}
	}
	d.Scope = scope
	return d
}

// replace returns the decisions for a scope, after forget has cleared the narrower ones that a new
// decision replaces. Only a restriction reaches into the repositories that are nested in a project.
func (r *Record) replace(scope project.Scope, restriction bool, forget func(*Decisions)) *Decisions {
	own := r.decisionsFor(scope)
	for _, d := range r.Decisions {
		inner := d.Scope.Root != scope.Root && paths.Within(string(d.Scope.Root), string(scope.Root))
		if scope == project.Everywhere || inner && (restriction || !d.Scope.Git) {
			forget(d)
		}
	}
	return own
}

// Decide records an answer about a capability.
func (r *Record) Decide(scope project.Scope, c capability.Capability, g Grant) {
	own := r.replace(scope, g.Decision == Refused, func(d *Decisions) { delete(d.Grants, c) })
	nilmap.Set(&own.Grants, c, g)
}

// SetEnabled switches the plugin on or off.
func (r *Record) SetEnabled(scope project.Scope, on bool) {
	own := r.replace(scope, !on, func(d *Decisions) { d.Enabled = nil })
	if own.Enabled = &on; !on {
		own.Disables++
	}
}

// SetToolEnabled switches a tool on or off, by its [Tool.Key].
func (r *Record) SetToolEnabled(scope project.Scope, key string, on bool) {
	own := r.replace(scope, !on, func(d *Decisions) { delete(d.Tools, key) })
	nilmap.Set(&own.Tools, key, on)
}

// Withdraw takes the plugin out of one project, and leaves it as it is in the others.
func (r *Record) Withdraw(scope project.Scope) {
	own := r.decisionsFor(scope)
	own.Approved = false
	maps.DeleteFunc(own.Grants, func(_ capability.Capability, g Grant) bool { return g.Decision != Refused })
	r.SetEnabled(scope, false)
}

// ApprovedBeyond reports whether the plugin is approved and enabled anywhere outside a scope.
func (r *Record) ApprovedBeyond(scope project.Scope) bool {
	return slices.ContainsFunc(r.Scopes(), func(other project.Scope) bool { return r.Find(other) != r.Find(scope) })
}

// Scopes returns those that have the plugin approved. Everywhere counts only if the plugin is also enabled there.
func (r *Record) Scopes() (scopes []project.Scope) {
	everywhere := r.Find(project.Everywhere)
	for _, d := range r.Decisions {
		enabled := d.Enabled != nil && *d.Enabled
		if d == everywhere && d.Approved && (d.Enabled == nil || enabled) ||
			d != everywhere && (d.Approved || enabled && everywhere != nil && everywhere.Approved) {
			scopes = append(scopes, d.Scope)
		}
	}
	return scopes
}

// Projects returns the folders of the projects that have decisions of their own.
func (r *Record) Projects() (roots []string) {
	for _, d := range r.Decisions {
		if d.Scope != project.Everywhere && (d.Approved || d.Enabled != nil || len(d.Grants)+len(d.Tools)+len(d.Overrides.Settings) > 0) {
			roots = append(roots, d.Scope.String())
		}
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}

// DecisionFor says how a capability would be granted to the plugin, if it can be.
func (p *Plugin) DecisionFor(c capability.Capability) (Decision, error) {
	_, _, isPath := c.Path()
	_, isProgram := c.Program()
	switch {
	case p.Manifest.Allow.Has(c):
		return Granted, nil
	case isPath || c.IsNetwork() || isProgram || capability.Set{capability.ReadWorkspace, capability.WriteWorkspace, capability.AgentsSample}.Has(c):
		return Added, nil
	}
	return "", fmt.Errorf("%s does not ask for %s, and you can add only files, programs, the network and sampling; "+
		"`paddock show %[1]s` lists what it asks for", p.Name, c)
}
