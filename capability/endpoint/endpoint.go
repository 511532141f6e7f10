// Package endpoint reads and compares the hosts that grants name, and knows which
// addresses and sockets give control of the machine. Any room may import it.
//
// Start with [Parse].
package endpoint

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// Localhost is the canonical host for 127.0.0.1 and ::1.
const Localhost = "localhost"

// The ports of the web.
const (
	HTTP  = 80
	HTTPS = 443
)

// An Endpoint is a host and a port in canonical form, so two that mean the same are equal.
type Endpoint struct {
	Host string // a lowercase name, a name that starts with "*.", or an address
	Port uint16 // zero if none was given
}

// Parse reads a name, wildcard or address, with an optional port.
func Parse(text string) (Endpoint, error) {
	if strings.ContainsAny(text, "/@") {
		return Endpoint{}, errors.New("a host has no scheme, user or path; write it as in api.example.com or example.com:8443")
	}
	host, port := split(text)
	host, err := canonicalHost(host)
	if err != nil {
		return Endpoint{}, err
	}
	e := Endpoint{Host: host}
	if port != "" {
		e.Port, err = ParsePort(port)
	} else if e.IsLocal() {
		err = errors.New("this machine is granted one port at a time; write it as in localhost:8080")
	}
	return e, err
}

// ParsePort reads a port's number.
func ParsePort(text string) (uint16, error) {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil || number == 0 {
		return 0, errors.New("the port is not a number from 1 to 65535; correct it")
	}
	return uint16(number), nil
}

// ParseName returns the canonical form of one host's name. An address or a wildcard is none.
func ParseName(text string) (string, bool) {
	name := lowerName(text)
	return name, checkName(name) == nil && !strings.HasPrefix(name, "*")
}

// Of returns the endpoint that a grant of an address names.
func Of(to netip.AddrPort) Endpoint {
	address := to.Addr().Unmap()
	if address.IsUnspecified() || address == netip.IPv6Loopback() || address == netip.AddrFrom4([4]byte{127, 0, 0, 1}) {
		return Endpoint{Localhost, to.Port()}
	}
	return Endpoint{address.String(), to.Port()}
}

func (e Endpoint) String() string {
	if e.Port == 0 {
		return e.Host
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))
}

// OrHTTPS returns e with port 443 if it has none.
func (e Endpoint) OrHTTPS() Endpoint { return Endpoint{e.Host, cmp.Or(e.Port, HTTPS)} }

// Address returns the host, if that is an address.
func (e Endpoint) Address() (netip.Addr, bool) {
	address, err := netip.ParseAddr(e.Host)
	return address, err == nil
}

// IsLocal reports whether the host means this machine, whatever a resolver says.
func (e Endpoint) IsLocal() bool {
	address, _ := e.Address()
	return address.IsLoopback() || strings.HasSuffix("."+e.Host, "."+Localhost)
}

// IsPrivate reports whether an address is one for private networks. That includes carriers' range, which Tailscale uses.
func IsPrivate(address netip.Addr) bool {
	return address.IsPrivate() || netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10).Contains(address)
}

// Covers reports whether e includes wanted. A star stands for exactly one label, and a missing port for every port.
func (e Endpoint) Covers(wanted Endpoint) bool {
	if e.Port != 0 && e.Port != wanted.Port {
		return false
	}
	if domain, wild := strings.CutPrefix(e.Host, "*."); wild {
		label, parent, _ := strings.Cut(wanted.Host, ".")
		return label != "" && parent == domain
	}
	return e.Host == wanted.Host
}

func split(text string) (host, port string) {
	if host, port, err := net.SplitHostPort(text); err == nil {
		return host, port
	}
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		return text[1 : len(text)-1], ""
	}
	return text, ""
}

func canonicalHost(host string) (string, error) {
	address, err := netip.ParseAddr(host)
	if err != nil {
		name := lowerName(host)
		return name, checkName(name)
	}
	if address.Unmap().IsUnspecified() || address.Zone() != "" {
		return "", errors.New("the address is not one host's; write a host's own address, or localhost:PORT")
	}
	return Of(netip.AddrPortFrom(address, 0)).Host, nil
}

func lowerName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func checkName(name string) error {
	domain, wild := strings.CutPrefix(name, "*.")
	labels := strings.Split(domain, ".")
	switch {
	case name == "" || name == "any":
		return errors.New("it names no host; write one, as in api.example.com, or net:any for all")
	case name == "listen" || name == "unix": // "net:" and such a host would read as another capability
		return errors.New("it names no host; write one, as in api.example.com, or net:listen:PORT or net:unix:PATH")
	case strings.Contains(domain, "*") || wild && len(labels) < 2:
		return errors.New("a wildcard is the first label of a domain; write it as in *.example.com, or net:any for all hosts")
	case len(name) > 253:
		return errors.New("a host name has at most 253 characters; correct it")
	}
	for _, label := range labels {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return errors.New("it is not a host name; use letters, digits, hyphens and dots, and the xn-- form of an international name")
		}
	}
	// Resolvers take names such as 127.1 and 0x7f000001 for addresses, which a reader would not.
	if last := labels[len(labels)-1]; strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return errors.New("it is not an address; write four decimal numbers, as in 10.0.0.5")
	}
	return nil
}

// OfURL returns the host and port that an HTTP or HTTPS address leads to.
func OfURL(address *url.URL) (Endpoint, error) {
	usual := "443"
	if address.Scheme == "http" {
		usual = "80"
	}
	return Parse(net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), usual)))
}
