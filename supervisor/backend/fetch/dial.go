package fetch

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"paddock/capability/host"
	"paddock/sandbox/gateway"
	"paddock/sandbox/reserved"
)

// Dial connects to a host and port that the caller has found to be granted, under
// the sandbox's rule about where a name may lead. A refusal is a [*host.Refusal].
func Dial(ctx context.Context, endpoint string) (net.Conn, error) {
	name, port, err := net.SplitHostPort(endpoint)
	if err != nil {
		return nil, err
	}
	if name = strings.ToLower(strings.TrimSuffix(name, ".")); strings.HasSuffix(name, ".localhost") {
		name = "localhost"
	}
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(resolved); err != nil || !mayLead(name, to.Addr().Unmap()) {
			return &host.Refusal{Target: endpoint, Why: "it resolves to this machine or a link-local address"}
		}
		return nil
	}}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(name, port))
	if err == nil && reserved.Has(conn.RemoteAddr().(*net.TCPAddr).AddrPort()) {
		conn.Close()
		return nil, &host.Refusal{Target: endpoint, Why: "that is " + reserved.Name}
	}
	return conn, err
}

// mayLead reports whether a granted name may be reached at an address.
func mayLead(name string, address netip.Addr) bool {
	if granted, err := netip.ParseAddr(name); err == nil {
		return granted.Unmap() == address
	}
	if name == "localhost" {
		return address.IsLoopback()
	}
	return gateway.IsElsewhere(address)
}
