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
	case p.Trial || p.Profile != nil && p.Profile.ReadOnly || p.settled(c) || p.Grants.Has(c) || p.withheld[c] != "":
		return false
	case p.Policy.NoQuestions || p.Denies(c) != "":
		return false
	case isPath:
		return strings.HasPrefix(path, "/") && path != "/" && !paths.Within(p.UserHome, path)
	case c == capability.WriteWorkspace:
		return p.answers[capability.ReadWorkspace].Decision != Refused
	}
	return c == capability.ReadWorkspace || c.IsNetwork() && c != capability.NetAny && c.Sensitive() == ""
}

// settled reports whether an answer about a folder or host that a capability is a part of has decided it.
func (p *Plugin) settled(c capability.Capability) bool {
	path, writes, isPath := c.Path()
	relative, _, _ := p.relative(c).Path()
	host, isHost := c.Host()
	for other, answer := range p.answers {
		folder, forWriting, isFolder := other.Path()
		inFolder := isPath && isFolder && (paths.Within(path, folder) || paths.Within(relative, folder))
		if answer.Decision == Refused && (other == c || inFolder && (writes || !forWriting) || isHost && (capability.Set{other}).CoversHost(host)) {
			return true
		} else if inFolder && (forWriting || !writes) && p.Grants.Has(other) { // a child from before the grant is about to be replaced
			return true
		}
	}
	return false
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

// Widened returns a child of another snapshot as this one has it. That of a single run tool stays as it is.
func (p *Plugin) Widened(child Child) Child {
	if child.OneShot {
		return child
	}
	return p.Child(child.Name)
}
