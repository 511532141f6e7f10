package plugin

import (
	"strings"

	"paddock/capability"
	"paddock/sandbox/paths"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/project"
)

// MayAsk reports whether the person may be asked for a capability that the plugin turns out to need.
// One that they have refused or revoked is settled.
func (p *Plugin) MayAsk(c capability.Capability) bool {
	path, _, isPath := c.Path()
	switch {
	case p.Trial || p.Profile != nil && p.Profile.ReadOnly || p.Policy.NoQuestions || p.Denies(c) != "":
		return false
	case p.overlapsRefused(c) || p.Grants.Covers(c) || p.Grants.Covers(p.relative(c)) || p.withheld[c] != "":
		return false
	case isPath:
		return strings.HasPrefix(path, "/") && !p.holdsHome(path)
	case c == capability.WriteWorkspace:
		return p.answers[capability.ReadWorkspace].Decision != Refused
	}
	return c == capability.ReadWorkspace || c.IsNetwork() && c != capability.NetAny && c.Sensitive() == ""
}

func (p *Plugin) holdsHome(path string) bool { return path == "/" || paths.Within(p.UserHome, path) }

// overlapsRefused reports whether a grant would give some of what the person has refused.
func (p *Plugin) overlapsRefused(c capability.Capability) bool {
	host, isHost := c.Host()
	for other, answer := range p.answers {
		if answer.Decision == Refused && (other == c || isHost && (capability.Set{other}).CoversHost(host) || p.sharesFiles(c, other)) {
			return true
		}
	}
	return false
}

// sharesFiles reports whether the grant of a path would allow some of what another capability does.
// The whole home folder does not count: refusing that, like refusing net:any, says nothing about its parts.
func (p *Plugin) sharesFiles(c, other capability.Capability) bool {
	path, write, isPath := c.Path()
	folder, forWriting, _ := other.Path()
	if other == capability.ReadWorkspace || other == capability.WriteWorkspace {
		folder, forWriting = p.Workspace, other == capability.WriteWorkspace
	}
	if !isPath || folder == "" || forWriting && !write {
		return false
	}
	folder = p.Absolute(folder)
	return !p.holdsHome(folder) && (paths.Within(path, folder) || paths.Within(folder, path))
}

// ScopeFor returns where a lasting answer about a capability holds: in the project if it is
// about the project's files or the plugin is approved only for that, and otherwise everywhere.
func (p *Plugin) ScopeFor(c capability.Capability) project.Scope {
	all := p.Record.Find(project.Everywhere)
	if all == nil || !all.Approved || c == capability.ReadWorkspace || c == capability.WriteWorkspace || p.relative(c) != c {
		return p.Place.Project
	}
	return project.Everywhere
}

func (p *Plugin) relative(c capability.Capability) capability.Capability {
	return MapGrant(c, func(path string) string { return project.Relative(path, p.Place.Checkout) })
}

// grantOf returns the grant of a capability that was asked for at need. Its path is a real one already.
func (p *Plugin) grantOf(c capability.Capability) (g Grant) {
	g.Decision, _ = p.DecisionFor(c) // whatever may be asked for can be added
	MapGrant(c, func(path string) string {
		g.Target = project.Path(path)
		return path
	})
	return g
}

// Settle records a lasting answer to a question that p was asked for. Unlike [Record.Decide], it replaces no project's own decision.
func (r *Record) Settle(p *Plugin, c capability.Capability, allow bool) {
	scope, g := p.ScopeFor(c), Grant{Decision: Refused}
	if allow {
		c = p.relative(c)
		g = p.grantOf(c)
	}
	nilmap.Set(&r.decisionsFor(scope).Grants, c, g)
}

// takeSessionGrants adds what was allowed in this session, unless it has been decided for good since.
func (p *Plugin) takeSessionGrants() {
	if p.Policy.NoQuestions {
		return
	}
	for _, c := range p.Session {
		if p.answers[c].Decision == "" && p.answers[p.relative(c)].Decision != Refused {
			nilmap.Set(&p.answers, c, p.grantOf(c))
		}
	}
}
