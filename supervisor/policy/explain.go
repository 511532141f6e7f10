package policy

import (
	"cmp"
	"net"
	"reflect"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/sandbox"
	"paddock/sandbox/paths"
)

// Explain returns the capability that a child needed for what it was refused.
// Where granting it would not help, or there is none, why says so.
func (p *Plugin) Explain(child Child, site Site, refusal sandbox.Refusal) (needs capability.Capability, why string) {
	if child.Role == Exec {
		return "", "exec.run only reads the workspace, whatever is granted"
	}
	if refusal.Reason != "" {
		return "", refusal.Reason
	}
	switch refusal.Access {
	case sandbox.Reading, sandbox.Writing, sandbox.Removing:
		return p.explainPath(child, site, refusal)
	case sandbox.Connecting:
		return p.explainHost(child, refusal)
	}
	return "", "no capability allows that"
}

func (p *Plugin) explainPath(child Child, site Site, refusal sandbox.Refusal) (capability.Capability, string) {
	path, write := refusal.Target, refusal.Access != sandbox.Reading
	inWorkspace := site.Workspace != "" && paths.Within(path, site.Workspace)
	switch {
	case write && p.Dir != "" && paths.Within(path, p.Dir) && !inWorkspace:
		return "", "a package is read-only, and files belong in the child's HOME"
	case refusal.Protected:
		return "", cmp.Or(refusal.Reason, "that path is protected, and no capability opens it")
	case inWorkspace && child.Role == Server && child.NoWorkspace:
		return "", "this server runs without the workspace"
	case inWorkspace && write:
		return capability.WriteWorkspace, ""
	case inWorkspace:
		return capability.ReadWorkspace, ""
	case write:
		return named(string(capability.WritePath(path)))
	}
	return named(string(capability.ReadPath(path)))
}

func (p *Plugin) explainHost(child Child, refusal sandbox.Refusal) (capability.Capability, string) {
	if refusal.Protected || strings.HasPrefix(refusal.Target, "/") {
		return "", "no capability allows that"
	}
	if child.Role == Main {
		return "", "main has no network of its own, and must call net.fetch"
	}
	needs, why := named("net:" + strings.TrimSuffix(refusal.Target, ":443"))
	if needs == "" {
		needs, why = named("net:" + refusal.Target) // this machine's ports are always spelled out
	}
	// Prefer what the manifest asks for, such as a wildcard, to the one host.
	for _, asked := range p.Manifest.Allow.Without(p.Grants...) {
		covers := capability.Set{asked}.OpensHost(refusal.Target) || child.looksUp(refusal.Target, asked) ||
			asked == capability.NetAny && !strings.HasPrefix(string(needs), "net:localhost:")
		if covers && p.wouldReach(child, asked) {
			return asked, ""
		}
	}
	if needs == "" {
		return "", why
	}
	if !p.wouldReach(child, needs) {
		return needs, "its manifest does not list that host in this child's network"
	}
	return needs, ""
}

// looksUp reports whether target may be the lookup of a host that the child
// lists with another port, which c opens. A lookup has no port, and is reported with 443.
func (child Child) looksUp(target string, c capability.Capability) bool {
	name, plain := strings.CutSuffix(target, ":443")
	return plain && slices.ContainsFunc(child.Network.Hosts, func(listed string) bool {
		_, port, err := net.SplitHostPort(listed)
		return err == nil && capability.Set{c}.OpensHost(net.JoinHostPort(name, port))
	})
}

// wouldReach reports whether granting c would widen a child's network.
func (p *Plugin) wouldReach(child Child, c capability.Capability) bool {
	granted := *p
	granted.Grants = p.Grants.With(c)
	if !p.Manifest.Allow.Has(c) {
		granted.Added = p.Added.With(c)
	}
	return !reflect.DeepEqual(granted.network(child), p.network(child))
}

// named makes a capability of a name that a child chose, if it is fit to be one.
func named(text string) (capability.Capability, string) {
	c, err := capability.Parse(text)
	if err != nil {
		return "", "no capability can name it"
	}
	return c, ""
}
