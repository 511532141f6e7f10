package capability

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const localhost = "localhost"

// ParseHost returns the canonical form of a name, wildcard or address, with an optional port.
func ParseHost(text string) (string, error) {
	if strings.ContainsAny(text, "/@") {
		return "", errors.New("a host has no scheme, user or path; write it as in api.example.com or example.com:8443")
	}
	name, port := splitHost(strings.ToLower(text))
	name, err := canonicalName(name)
	if err != nil {
		return "", err
	}
	if port == "" {
		if isLoopback(name) {
			return "", errors.New("this machine is granted one port at a time; write it as in localhost:8080")
		}
		return name, nil
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", errors.New("the port is not a number from 1 to 65535; correct it")
	}
	return net.JoinHostPort(name, strconv.FormatUint(number, 10)), nil
}

func splitHost(host string) (name, port string) {
	if name, port, err := net.SplitHostPort(host); err == nil {
		return name, port
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		return host[1 : len(host)-1], ""
	}
	return host, ""
}

func canonicalName(name string) (string, error) {
	address, err := netip.ParseAddr(name)
	if err != nil {
		name = strings.TrimSuffix(name, ".")
		return name, checkName(name)
	}
	switch address = address.Unmap(); {
	case address.IsUnspecified() || address.Zone() != "":
		return "", errors.New("the address is not one host's; write a host's own address, or localhost:PORT")
	case address == netip.IPv6Loopback() || address == netip.AddrFrom4([4]byte{127, 0, 0, 1}):
		return localhost, nil
	}
	return address.String(), nil
}

func checkName(name string) error {
	domain, wild := strings.CutPrefix(name, "*.")
	labels := strings.Split(domain, ".")
	switch {
	case name == "" || name == "any":
		return errors.New("it names no host; write one, as in api.example.com, or net:any for all")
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

func isLoopback(name string) bool {
	address, err := netip.ParseAddr(name)
	return name == localhost || strings.HasSuffix(name, "."+localhost) || err == nil && address.IsLoopback()
}

func withPort(host string) string {
	name, port := splitHost(host)
	return net.JoinHostPort(name, cmp.Or(port, "443"))
}

// covers reports whether a granted host includes a wanted one. Both are canonical.
func covers(granted, wanted string) bool {
	grantedName, grantedPort := splitHost(granted)
	name, port := splitHost(wanted)
	if grantedPort != "" && grantedPort != port {
		return false
	}
	if domain, wild := strings.CutPrefix(grantedName, "*."); wild {
		_, parent, _ := strings.Cut(name, ".")
		return parent == domain
	}
	return name == grantedName
}
