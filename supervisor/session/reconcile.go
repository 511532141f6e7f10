package session

import (
	"reflect"
	"slices"

	"paddock/sandbox/paths"
	"paddock/supervisor/ops"
	"paddock/supervisor/policy"
)

// A verdict says what a new snapshot means for a running process.
type verdict int

const (
	unchanged verdict = iota
	outdated          // it may finish what it is doing
	revoked           // it has access that it must lose now
)

// reconcile compares the process with how it would be started now. Network
// changes are made in place, but a Landlock domain cannot change.
func (p *process) reconcile(next *ops.Plugin, child policy.Child, site policy.Site) verdict {
	wanted, err := next.Launch(child, site, p.scratch)
	if err != nil {
		return revoked
	}
	has, wants := p.launch.Policy, wanted.Policy
	if !covered(has.Write, wants.Write) || !covered(has.Read, slices.Concat(wants.Read, wants.Write)) {
		return revoked
	}
	if !reflect.DeepEqual(has.Network, wants.Network) {
		if p.SetNetwork(wants.Network) != nil {
			return revoked
		}
		p.launch.Policy.Network = wants.Network
	}
	if !reflect.DeepEqual(p.launch, wanted) {
		return outdated
	}
	return unchanged
}

func covered(granted, by []string) bool {
	return !slices.ContainsFunc(granted, func(path string) bool {
		return !slices.ContainsFunc(by, func(folder string) bool { return paths.Within(path, folder) })
	})
}

// sameLaunch reports whether a later snapshot would start the child just as this one does.
func (s *spec) sameLaunch(next *ops.Plugin, child policy.Child, site func(workspace string) policy.Site) bool {
	before, beforeErr := s.Launch(s.child, site(s.Workspace), "")
	after, afterErr := next.Launch(child, site(next.Workspace), "")
	return (beforeErr == nil) == (afterErr == nil) && reflect.DeepEqual(before, after)
}
