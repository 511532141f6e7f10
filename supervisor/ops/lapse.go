package ops

import (
	"fmt"
	"maps"
	"slices"

	"paddock/capability"
	"paddock/supervisor/store"
)

// A lapse is a grant that an approval takes away. All workspaces share a plugin's version, programs and paths, so an
// approval can change what a grant allows in a workspace that the person is not asked about.
type lapse struct {
	workspace  string
	capability capability.Capability
}

func (r *Review) lapses(record *store.Plugin) (lapses []lapse) {
	if record.Approved == nil {
		return nil
	}
	p, before := r.Plugin, r.state.asApproved(record, store.Everywhere)
	for _, workspace := range slices.Sorted(maps.Keys(record.Scopes)) {
		grants := record.Scopes[workspace].Grants
		for _, c := range slices.Sorted(maps.Keys(grants)) {
			holds := grants[c] == store.Added || grants[c] == store.Granted && p.Manifest.Allow.Has(c)
			revived := grants[c] == store.Granted && !before.Manifest.Allow.Has(c)
			if holds && !r.asksAbout(workspace, c) && (revived || p.meansMore(before, c)) {
				lapses = append(lapses, lapse{workspace, c})
			}
		}
	}
	return lapses
}

// asksAbout reports whether an answer will replace a workspace's decision.
func (r *Review) asksAbout(workspace string, c capability.Capability) bool {
	return (r.Plugin.Workspace == workspace || r.Plugin.Workspace == store.Everywhere) &&
		slices.ContainsFunc(r.Questions, func(q Question) bool { return q.Capability == c })
}

// meansMore reports whether a capability would allow something that it did not allow before.
func (p *Plugin) meansMore(before *Plugin, c capability.Capability) bool {
	if name, ok := c.Program(); ok {
		found, located := p.Programs[name]
		return located && !found.Equal(before.Programs[name]) || p.programsSeeWorkspace() && !before.programsSeeWorkspace()
	}
	path, _, _ := c.Path()
	return p.Paths[path] != before.Paths[path]
}

func (l lapse) note(plugin string) string {
	where, command := "other workspaces", []string{"paddock", "grant", plugin, string(l.capability)}
	if l.workspace != store.Everywhere {
		where, command = l.workspace, append(command, "--workspace", l.workspace)
	}
	return fmt.Sprintf("loses %s in %s, since it would now allow something else; `%s` grants it anew", l.capability, where, ShellLine(command...))
}
