// Package gateway gives a child network by host, with no change to the child.
//
// The child's resolver asks the gateway, which answers a granted name with a
// stand-in address and sends no query out. When the child connects to that
// address, the gateway resolves the name, checks the TLS server name, dials and
// relays. A granted address needs none of that: the child's own socket is
// connected to it. Start reading at [Gateway.Connect].
package gateway

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const tlsPort = 443

// Grants say where a child may connect. The zero value is nowhere.
type Grants struct {
	anywhere bool
	hosts    []endpoint
}

// endpoint has a lowercase name, a name that starts with "*.", or an address.
type endpoint struct {
	host string
	port uint16
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

// ParseGrants reads hosts such as "*.example.com", "localhost:5432" and "[::1]:80".
func ParseGrants(anywhere bool, hosts []string) (Grants, error) {
	grants := Grants{anywhere: anywhere}
	for _, text := range hosts {
		e, valid := parseEndpoint(text)
		if !valid {
			return Grants{}, fmt.Errorf("network grant %q is not a host; write NAME, *.NAME or ADDRESS, with an optional :PORT", text)
		}
		grants.hosts = append(grants.hosts, e)
	}
	return grants, nil
}

func parseEndpoint(text string) (endpoint, bool) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		host, portText = strings.Trim(text, "[]"), strconv.Itoa(tlsPort)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return endpoint{}, false
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return endpoint{address.Unmap().String(), uint16(port)}, address.Zone() == ""
	}
	host = canonical(host)
	return endpoint{host, uint16(port)}, isName(strings.TrimPrefix(host, "*."))
}

func canonical(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func isName(name string) bool {
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return len(name) <= 253
}

// isLocalName reports whether a name means this machine whatever a resolver says.
func isLocalName(name string) bool { return strings.HasSuffix("."+name, ".localhost") }

// Empty reports whether nothing is granted.
func (g Grants) Empty() bool { return !g.anywhere && len(g.hosts) == 0 }

// matches reports whether a grant covers a name. A star stands for exactly one label.
func (e endpoint) matches(name string) bool {
	_, parent, _ := strings.Cut(name, ".")
	return isName(name) && (e.host == name || e.host == "*."+parent)
}

// knows reports whether the name is granted on some port.
func (g Grants) knows(name string) bool {
	return slices.ContainsFunc(g.hosts, func(e endpoint) bool { return e.matches(name) })
}

func (g Grants) allowsName(to endpoint) bool {
	return g.anywhere && !isLocalName(to.host) || slices.ContainsFunc(g.hosts, func(e endpoint) bool { return e.port == to.port && e.matches(to.host) })
}

func (g Grants) allowsAddress(to netip.AddrPort) bool {
	return slices.Contains(g.hosts, endpoint{to.Addr().String(), to.Port()}) || slices.Contains(g.hosts, describe(to)) ||
		g.anywhere && IsElsewhere(to.Addr())
}

// describe names an address as the grant that would allow it does.
func describe(to netip.AddrPort) endpoint {
	if a := to.Addr(); a.IsUnspecified() || a == netip.IPv6Loopback() || a == loopback() {
		return endpoint{"localhost", to.Port()}
	}
	return endpoint{to.Addr().String(), to.Port()}
}

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// IsElsewhere reports whether an address is another host's, and not one of those
// at which a cloud hands a machine its credentials.
func IsElsewhere(address netip.Addr) bool {
	switch address.String() {
	case "fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16": // metadata outside the link-local range
		return false
	}
	if !address.IsGlobalUnicast() || address.Is4() && address.As4()[0] == 0 {
		return false
	}
	own, err := net.InterfaceAddrs()
	return err == nil && !slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}
