// Package reserved keeps a port of this machine from every child, whatever its grants.
//
// A server opens its port with [Listen]. Whoever connects for a child asks [Has].
// The reservation is an abstract socket named after the port. Like the port, it
// belongs to the network namespace and ends with its process, so it holds for
// every Paddock on the machine, whatever its user or state. No child can make one.
package reserved

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"syscall"
)

// Reason says why a reserved port is refused.
const Reason = "that is Paddock's own page"

func marker(port uint16) *net.UnixAddr {
	return &net.UnixAddr{Net: "unixgram", Name: "@paddock/reserved/" + strconv.Itoa(int(port))}
}

// Listen opens a TCP port that stays reserved until it is closed. Port 0 is any free one.
func Listen(address netip.AddrPort) (net.Listener, error) {
	// The first listener only finds the port. Closing it drops whoever came before the reservation.
	first, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	found := first.Addr().(*net.TCPAddr)
	mark, err := net.ListenUnixgram("unixgram", marker(found.AddrPort().Port()))
	first.Close()
	if err != nil {
		return nil, err
	}
	port, err := net.ListenTCP("tcp", found)
	if err != nil {
		mark.Close()
		return nil, err
	}
	return listener{port, mark}, nil
}

type listener struct {
	net.Listener
	mark *net.UnixConn
}

func (l listener) Close() error { return errors.Join(l.Listener.Close(), l.mark.Close()) }

// Has reports whether an address is reserved, or may be. Ask once the connection
// is made: until then, the port may be reserved at any moment.
func Has(address netip.AddrPort) bool {
	if host := address.Addr().Unmap(); !host.IsLoopback() && !host.IsUnspecified() {
		return false
	}
	mark, err := net.DialUnix("unixgram", nil, marker(address.Port()))
	if err == nil {
		mark.Close()
	}
	return !errors.Is(err, syscall.ECONNREFUSED)
}
