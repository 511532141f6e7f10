package runner

import (
	"reflect"
	"slices"

	"paddock/capability"
	"paddock/sandbox"
	"paddock/sandbox/guard"
	"paddock/sandbox/paths"
	"paddock/supervisor/plugin"
	"paddock/supervisor/policy"
)

// A verdict says what a new snapshot means for a running process.
type verdict int

const (
	unchanged verdict = iota
	outdated          // it may finish what it is doing
	revoked           // it has access that it must lose now
)

// reconcile compares the process with how it would be started now. The network
// changes in place. So do paths that the person allowed at need, since a restart would lose the server's state.
func (p *process) reconcile(next *plugin.Plugin, child plugin.Child, site policy.Site) verdict {
	wanted, err := policy.For(next, child, site, p.scratch)
	if err != nil {
		return revoked
	}
	has, wants := p.launch.Policy, wanted.Policy
	if !covered(p.paths.Write, wants.Write) || !covered(p.paths.Read, slices.Concat(wants.Read, wants.Write)) || closesFiles(p.paths, wants) {
		return revoked
	}
	if late := slices.DeleteFunc(next.Session.Without(p.grants...), capability.Capability.IsNetwork); len(late) > 0 {
		if p.SetPaths(wants) != nil {
			return outdated
		}
		p.paths = wants
		wanted, _ = policy.For(next.With(next.Grants.Without(late...)), child, site, p.scratch) // as above, but for those
	}
	if !reflect.DeepEqual(has.Network, wants.Network) {
		if p.SetNetwork(wants.Network) != nil {
			return revoked
		}
		p.launch.Policy.Network = wants.Network
		// A secret's value changes in place. Its hosts are in a certificate that the child read at its start.
		if !slices.EqualFunc(has.Network.Secrets, wants.Network.Secrets, func(a, b sandbox.Secret) bool { return slices.Equal(a.Hosts, b.Hosts) }) {
			p.launch.Policy.Network.Secrets = has.Network.Secrets
		}
	}
	if !reflect.DeepEqual(p.launch, wanted) {
		return outdated
	}
	return unchanged
}

// closesFiles reports whether a file is newly hidden, or has lost the grant of its own that opened it.
func closesFiles(has, wants sandbox.Policy) bool {
	lost := func(had, kept []string, write bool) bool {
		return slices.ContainsFunc(had, func(path string) bool {
			return !slices.Contains(kept, path) && guard.Describe(path, has.Private, has.Guarded, write) != ""
		})
	}
	return slices.ContainsFunc(wants.Private, func(pattern string) bool { return !slices.Contains(has.Private, pattern) }) ||
		lost(has.Write, wants.Write, true) || lost(has.Read, slices.Concat(wants.Read, wants.Write), false)
}

func covered(granted, by []string) bool {
	return !slices.ContainsFunc(granted, func(path string) bool {
		return !slices.ContainsFunc(by, func(folder string) bool { return paths.Within(path, folder) })
	})
}

// sameLaunch reports whether a later snapshot would start the child just as this one does.
func (s spec) sameLaunch(next *plugin.Plugin, child plugin.Child, site func(workspace string) policy.Site) bool {
	before, beforeErr := policy.For(s.plugin, s.child, site(s.plugin.Workspace), "")
	after, afterErr := policy.For(next, child, site(next.Workspace), "")
	return (beforeErr == nil) == (afterErr == nil) && reflect.DeepEqual(before, after)
}
