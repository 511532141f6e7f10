package policy

import (
	"cmp"
	"net"
	"reflect"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/capability/endpoint"
	"paddock/sandbox"
	"paddock/sandbox/paths"
	"paddock/supervisor/plugin"
)

// Explain returns the capability that a child needed for what it was refused.
// Where granting it would not help, or there is none, why says so.
func Explain(p *plugin.Plugin, child plugin.Child, site Site, refusal sandbox.Refusal) (needs capability.Capability, why string) {
	if child.Kind == plugin.Exec {
		return "", "exec.run only reads the workspace, whatever is granted"
	}
	if refusal.Access == sandbox.Sending && !refusal.Alarm {
		return "", refusal.Reason + "; a person can let the server hold the secret, with `paddock secret --held`"
	} else if refusal.Reason != "" {
		return "", refusal.Reason
	}
	switch refusal.Access {
	case sandbox.Reading, sandbox.Writing, sandbox.Removing:
		return explainPath(p, child, site, refusal)
	case sandbox.Connecting, sandbox.Listening:
		if refusal.Access == sandbox.Listening || strings.HasPrefix(refusal.Target, "/") {
			return explainSocket(child, refusal)
		}
		return explainHost(p, child, refusal)
	}
	return "", "no capability allows that"
}

func explainPath(p *plugin.Plugin, child plugin.Child, site Site, refusal sandbox.Refusal) (capability.Capability, string) {
	path, write := refusal.Target, refusal.Access != sandbox.Reading
	inWorkspace := site.Workspace != "" && paths.Within(path, site.Workspace)
	whole, inCheckout := forCheckout(p.Place, path, write)
	switch {
	case write && p.Dir != "" && paths.Within(path, p.Dir) && !inWorkspace:
		return "", "a package is read-only, and files belong in the child's HOME"
	case refusal.Protected:
		return "", cmp.Or(refusal.Reason, "that path is protected, and no capability opens it")
	case inWorkspace && child.Kind == plugin.Server && child.NoWorkspace && !child.WorkspaceByGrant:
		return "", "this server runs without the workspace"
	case write && inWorkspace:
		return capability.WriteWorkspace, ""
	case inWorkspace:
		return capability.ReadWorkspace, ""
	case inCheckout && (!child.NoWorkspace || child.WorkspaceByGrant):
		return named(string(whole))
	case write:
		return named(string(capability.WritePath(path)))
	}
	return named(string(capability.ReadPath(path)))
}

// explainSocket is for listening on a port, and for connecting to a unix socket.
func explainSocket(child plugin.Child, refusal sandbox.Refusal) (capability.Capability, string) {
	switch {
	case child.Kind != plugin.Server:
		return "", "only a server can be granted that"
	case refusal.Access == sandbox.Listening:
		port, _ := endpoint.Parse(refusal.Target) // none if the child picks it
		return capability.Listen(port.Port), ""
	}
	return named(string(capability.Socket(refusal.Target)))
}

func explainHost(p *plugin.Plugin, child plugin.Child, refusal sandbox.Refusal) (capability.Capability, string) {
	if refusal.Protected {
		return "", "no capability allows that"
	}
	if child.Kind == plugin.Main {
		return "", "main has no network of its own, and must call net.fetch"
	}
	needs, why := named("net:" + strings.TrimSuffix(refusal.Target, ":443"))
	if needs == "" {
		needs, why = named("net:" + refusal.Target) // this machine's ports are always spelled out
	}
	// Prefer what the manifest asks for, such as a wildcard, to the one host.
	for _, asked := range p.Manifest.Allow.Without(p.Grants...) {
		covers := capability.Set{asked}.OpensHost(refusal.Target) || looksUp(child, refusal.Target, asked)
		if covers && wouldReach(p, child, asked) {
			return asked, ""
		}
	}
	switch {
	case needs == "":
		return "", why
	case !wouldReach(p, child, needs) && child.Network.Any && !strings.HasPrefix(string(needs), "net:localhost:"):
		return capability.NetAny, ""
	case !wouldReach(p, child, needs):
		return needs, "its manifest does not list that host in this child's network"
	}
	return needs, ""
}

// looksUp reports whether target may be the lookup of a host that the child
// lists with another port, which c opens. A lookup has no port, and is reported with 443.
func looksUp(child plugin.Child, target string, c capability.Capability) bool {
	name, plain := strings.CutSuffix(target, ":443")
	return plain && slices.ContainsFunc(child.Network.Hosts, func(listed string) bool {
		_, port, err := net.SplitHostPort(listed)
		return err == nil && capability.Set{c}.OpensHost(net.JoinHostPort(name, port))
	})
}

// wouldReach reports whether granting c would widen a child's network.
func wouldReach(p *plugin.Plugin, child plugin.Child, c capability.Capability) bool {
	return !reflect.DeepEqual(p.With(p.Grants.With(c)).Network(child), p.Network(child))
}

// named makes a capability of a name that a child chose, if it is fit to be one.
func named(text string) (capability.Capability, string) {
	c, err := capability.Parse(text)
	if err != nil {
		return "", "no capability can name it"
	}
	return c, ""
}
