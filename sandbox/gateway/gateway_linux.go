package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"paddock/capability/endpoint"
	"paddock/sandbox/egress"
	"paddock/sandbox/gateway/secrets"
	"paddock/sandbox/refusal"
	"paddock/sandbox/reserved"
)

// maxRelays bounds the descriptors and goroutines that one child can cost Paddock.
const maxRelays = 512

// Gateway is one child's way out. It is safe for concurrent use.
type Gateway struct {
	dialer  *egress.Dialer
	asker   *refusal.Asker
	secrets *secrets.Proxy // nil unless the child has a bound secret
	mock    *secrets.Mock  // nil outside a plugin's tests
	trusted [][]byte       // the child's authorities, if they are not just the system's

	transport func() *http.Transport // for plain HTTP behind a proxy

	mu          sync.Mutex
	grants      Grants
	standIns    standIns
	relays      map[*relay]bool
	direct      openSockets     // connected to a granted address
	listeners   openSockets     // on a granted port
	picked      map[uint16]bool // the ports that the kernel chose for the child
	usedPorts   map[uint16]bool
	usedSockets map[string]bool
	closed      bool
}

// relay is a connection that passes through the gateway.
type relay struct {
	to     endpoint.Endpoint // zero for the name server
	cancel context.CancelFunc
}

// New returns a gateway that costs nothing until it is used.
func New(grants Grants, dialer *egress.Dialer, asker *refusal.Asker) *Gateway {
	g := &Gateway{
		asker: asker, grants: grants, relays: map[*relay]bool{},
		picked: map[uint16]bool{}, usedPorts: map[uint16]bool{}, usedSockets: map[string]bool{},
	}
	g.dialer = dialer.WithGrants(func(to endpoint.Endpoint) bool { return g.currentGrants().allows(to) })
	g.transport = sync.OnceValue(g.dialer.Transport)
	return g
}

// Connect connects a child's TCP socket, and fails as the system call would.
// It blocks if the socket does.
func (g *Gateway) Connect(socket int, address netip.AddrPort) error {
	if isNameServer(address) {
		return g.intercept(socket, endpoint.Endpoint{}, g.serveDNS)
	}
	to, named := g.destination(address)
	switch {
	case g.isReserved(to):
		g.forbid(to, reserved.Reason)
		return unix.EACCES
	case !named && g.isOwn(to):
		return connect(socket, address)
	case !named && g.watches(to) && to.IsLocal() && !g.mock.Covers(to) && g.whoListens(to.Port) == nobody && g.currentGrants().allows(to):
		return unix.ECONNREFUSED // a relay would accept, and then reset
	case named || g.dialer.Proxied(to) || g.watches(to):
		return g.intercept(socket, to, func(ctx context.Context, child *net.TCPConn) { g.forward(ctx, child, to) })
	}
	if err := g.admit(socket, to); err != nil {
		return err
	}
	err := connect(socket, address)
	if !g.currentGrants().allows(to) || g.isReserved(to) { // revoked or reserved in the meantime
		_ = sever(socket)
		return unix.EACCES
	}
	return err
}

// destination returns what the child means by an address, and whether that is the stand-in for a name.
func (g *Gateway) destination(address netip.AddrPort) (_ endpoint.Endpoint, named bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if name, ok := g.standIns.name(address.Addr().Unmap()); ok {
		return endpoint.Endpoint{Host: name, Port: address.Port()}, true
	}
	return endpoint.Of(address), false
}

func (g *Gateway) currentGrants() Grants {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.grants
}

func (g *Gateway) refuse(to endpoint.Endpoint) error {
	g.asker.Report(connecting(to))
	return unix.EACCES
}

func (g *Gateway) isReserved(to endpoint.Endpoint) bool {
	return to.IsLocal() && reserved.Has(netip.AddrPortFrom(loopback(), to.Port))
}

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// admit checks a direct connection and remembers it, for SetGrants.
func (g *Gateway) admit(socket int, to endpoint.Endpoint) error {
	if !g.currentGrants().allows(to) {
		return g.refuse(to)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return unix.EACCES
	}
	return g.direct.add(socket, to)
}

// intercept connects the socket to serve, through a listener made for it alone.
func (g *Gateway) intercept(socket int, to endpoint.Endpoint, serve func(context.Context, *net.TCPConn)) error {
	ctx, release, err := g.openRelay(to)
	if errors.Is(err, unix.EACCES) {
		return g.refuse(to)
	} else if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback(), 0)))
	if err != nil {
		release()
		return err
	}
	err = connect(socket, netip.MustParseAddrPort(listener.Addr().String()))
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		_ = listener.Close()
		release()
		return err
	}
	from := LocalAddress(socket)
	go func() {
		defer release()
		if child := acceptOnly(listener, from); child != nil {
			context.AfterFunc(ctx, func() { _ = child.Close() })
			serve(ctx, child)
		}
	}()
	return err
}

func (g *Gateway) openRelay(to endpoint.Endpoint) (_ context.Context, release func(), _ error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || len(g.relays) >= maxRelays {
		return nil, nil, unix.ENOBUFS
	}
	if to != (endpoint.Endpoint{}) && !g.grants.allows(to) {
		return nil, nil, unix.EACCES
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &relay{to, cancel}
	g.relays[r] = true
	return ctx, func() {
		cancel()
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.relays, r)
	}, nil
}

// acceptOnly turns away any other process that finds the port.
func acceptOnly(listener *net.TCPListener, from netip.AddrPort) *net.TCPConn {
	defer listener.Close()
	_ = listener.SetDeadline(time.Now().Add(10 * time.Second))
	for {
		connection, err := listener.AcceptTCP()
		if err != nil || connection.RemoteAddr().String() == from.String() {
			return connection
		}
		_ = connection.Close()
	}
}

// SetGrants replaces the grants and closes the relays that they no longer allow.
// Direct connections are in the child's hands: see Revoked.
func (g *Gateway) SetGrants(grants Grants) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.grants = grants
	for r := range g.relays {
		if r.to != (endpoint.Endpoint{}) && !grants.allows(r.to) {
			r.cancel()
		}
	}
}

// Revoked returns the inodes of the child's sockets that are still connected to
// an address that is no longer granted. The caller finds each and calls Cut.
func (g *Gateway) Revoked() map[uint64]bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.direct.prune()
	revoked := map[uint64]bool{}
	for inode, addresses := range g.direct.peers {
		for _, to := range addresses {
			if !g.grants.allows(to) {
				revoked[inode] = true
			}
		}
	}
	return revoked
}

// Cut ends the connection of a socket that Revoked listed.
func (g *Gateway) Cut(socket int, inode uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if sever(socket) == nil {
		delete(g.direct.peers, inode)
	}
}

// Close releases the gateway once the child is gone. Relays get a moment to
// deliver what the child sent last.
func (g *Gateway) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	g.direct.close()
	g.listeners.close()
	if g.secrets != nil {
		time.AfterFunc(2*time.Second, g.secrets.Close)
	}
	for r := range g.relays {
		time.AfterFunc(time.Second, r.cancel)
	}
}
