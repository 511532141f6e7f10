package gateway

import (
	"errors"
	"net"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"

	"paddock/capability/endpoint"
	"paddock/sandbox/egress"
)

func TestOneRelayTooMany(t *testing.T) {
	g := New(Grants{}, egress.Default(), nil)
	var release func()
	for range maxRelays {
		var err error
		if _, release, err = g.openRelay(endpoint.Endpoint{}); err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := g.openRelay(endpoint.Endpoint{}); !errors.Is(err, unix.ENOBUFS) {
		t.Errorf("got %v, want ENOBUFS", err)
	}
	release()
	if _, _, err := g.openRelay(endpoint.Endpoint{}); err != nil {
		t.Errorf("after one has ended: %v", err)
	}
}

// Go's Dial waits for ever on a socket that is neither connected nor in error.
func TestASeveredSocketSaysSo(t *testing.T) {
	for name, serverHangsUp := range map[string]bool{"open": false, "closed by the server": true} {
		t.Run(name, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			check(t, err)
			defer listener.Close()
			socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			check(t, err)
			defer unix.Close(socket)
			check(t, connect(socket, netip.MustParseAddrPort(listener.Addr().String())))
			server, err := listener.Accept()
			check(t, err)
			defer server.Close()
			if serverHangsUp {
				server.Close()
				_, err = unix.Read(socket, make([]byte, 1)) // waits for that to arrive
				check(t, err)
			}

			check(t, sever(socket))
			pending, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_ERROR)
			if check(t, err); unix.Errno(pending) != unix.ECONNRESET {
				t.Errorf("the child finds error %d, want ECONNRESET", pending)
			}
			if _, err := server.Read(make([]byte, 1)); !serverHangsUp && !errors.Is(err, unix.ECONNRESET) {
				t.Errorf("the server reads %v, and so takes a cut stream for a whole one", err)
			}
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
