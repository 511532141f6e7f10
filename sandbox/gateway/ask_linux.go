package gateway

import (
	"net/netip"
	"slices"

	"paddock/capability/endpoint"
	"paddock/sandbox/refusal"
)

// Question returns what to ask before [Gateway.Connect], if a yes would make a difference.
func (g *Gateway) Question(address netip.AddrPort) (_ refusal.Refusal, worthAsking bool) {
	if !g.asker.CanAsk() || isNameServer(address) {
		return refusal.Refusal{}, false
	}
	to, _ := g.destination(address)
	if to.Port == 0 || g.currentGrants().allows(to) {
		return refusal.Refusal{}, false
	}
	// A server that scans this machine's ports is asked only about those that would answer.
	return connecting(to), !to.IsLocal() || !g.isReserved(to) && g.whoListens(to.Port) == another
}

// Allow adds what was asked about to the grants, until the next [Gateway.SetGrants].
func (g *Gateway) Allow(r refusal.Refusal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch to, err := endpoint.Parse(r.Target); {
	case r.Access == refusal.Listening:
		g.grants.Ports = append(slices.Clip(g.grants.Ports), to.Port) // zero for refusal.AnyPort
	case err == nil:
		g.grants.hosts = append(slices.Clip(g.grants.hosts), to)
	default:
		g.grants.Sockets = append(slices.Clip(g.grants.Sockets), r.Target)
	}
}

// connecting is the refusal of a host that is not granted.
func connecting(to endpoint.Endpoint) refusal.Refusal {
	r := refusal.Refusal{Access: refusal.Connecting, Target: to.String()}
	if what := to.Sensitive(); what != "" {
		r.Protected, r.Reason = true, "that is "+what
	}
	return r
}

// forbid reports a connection that a grant would not help.
func (g *Gateway) forbid(to endpoint.Endpoint, reason string) {
	g.asker.Report(refusal.Refusal{Access: refusal.Connecting, Target: to.String(), Protected: true, Reason: reason})
}
