// Package gateway gives a child network by host, with no change to the child.
//
// The child's resolver asks the gateway, which answers a granted name with a
// stand-in address and sends no query out. When the child connects to that
// address, the gateway checks the TLS server name, dials and relays. A granted
// address needs none of that: the child's own socket is connected to it.
// Start reading at [Gateway.Connect].
package gateway

import (
	"fmt"
	"slices"

	"paddock/capability/endpoint"
	"paddock/sandbox/egress"
)

// Grants say where a child may connect and listen. The zero value is nowhere.
type Grants struct {
	anywhere bool
	hosts    []endpoint.Endpoint // each with a port
	// Ports are those that it may listen on. Zero stands for all.
	Ports []uint16
	// Sockets are the real paths of the unix sockets that it may connect to.
	Sockets []string
}

// ParseGrants reads hosts such as "*.example.com", "localhost:5432" and "[::1]:80".
func ParseGrants(anywhere bool, hosts []string) (Grants, error) {
	grants := Grants{anywhere: anywhere}
	for _, text := range hosts {
		e, err := endpoint.Parse(text)
		if err != nil {
			return Grants{}, fmt.Errorf("network grant %q is not a host: %w", text, err)
		}
		grants.hosts = append(grants.hosts, e.OrHTTPS())
	}
	return grants, nil
}

// Empty reports whether no host is granted.
func (g Grants) Empty() bool { return !g.anywhere && len(g.hosts) == 0 }

// knows reports whether the name is granted on some port.
func (g Grants) knows(name string) bool {
	return slices.ContainsFunc(g.hosts, func(e endpoint.Endpoint) bool { return e.Covers(endpoint.Endpoint{Host: name, Port: e.Port}) })
}

func (g Grants) allows(to endpoint.Endpoint) bool {
	if slices.ContainsFunc(g.hosts, func(e endpoint.Endpoint) bool { return e.Covers(to) }) {
		return true
	}
	address, isAddress := to.Address()
	return g.anywhere && !to.IsLocal() && (!isAddress || egress.IsElsewhere(address))
}

func (g Grants) allowsListening(port uint16) bool {
	return slices.Contains(g.Ports, port) || slices.Contains(g.Ports, 0)
}
