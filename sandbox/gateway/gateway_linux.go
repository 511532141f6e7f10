package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"paddock/sandbox/refusal"
	"paddock/sandbox/reserved"
)

// maxRelays bounds the descriptors and goroutines that one child can cost Paddock.
const maxRelays = 512

// Outside is the network beyond the sandbox.
type Outside struct {
	Resolver *net.Resolver
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
}

// Gateway is one child's way out. It is safe for concurrent use.
type Gateway struct {
	outside Outside
	report  func(refusal.Refusal)

	mu       sync.Mutex
	grants   Grants
	standIns standIns
	relays   map[*relay]bool
	direct   directSockets
	closed   bool
}

// relay is a connection that passes through the gateway.
type relay struct {
	to     endpoint // zero for the name server
	cancel context.CancelFunc
}

// New returns a gateway that costs nothing until it is used.
func New(grants Grants, outside Outside, report func(refusal.Refusal)) *Gateway {
	return &Gateway{outside: outside, report: report, grants: grants, relays: map[*relay]bool{}}
}

// Connect connects a child's TCP socket, and fails as the system call would.
// It blocks if the socket does.
func (g *Gateway) Connect(socket int, to netip.AddrPort) error {
	to = netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	if to == nameServer() {
		return g.intercept(socket, endpoint{}, g.serveDNS)
	}
	g.mu.Lock()
	name, isStandIn := g.standIns.name(to.Addr())
	g.mu.Unlock()
	if isStandIn {
		named := endpoint{name, to.Port()}
		return g.intercept(socket, named, func(ctx context.Context, child *net.TCPConn) { g.forward(ctx, child, named) })
	}

	if g.offLimits(to) {
		return unix.EACCES
	}
	if err := g.admit(socket, to); err != nil {
		return err
	}
	err := connect(socket, to)
	if !g.currentGrants().allowsAddress(to) || g.offLimits(to) { // revoked or reserved in the meantime
		_ = sever(socket)
		return unix.EACCES
	}
	return err
}

func (g *Gateway) currentGrants() Grants {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.grants
}

func (g *Gateway) refuse(to endpoint) error {
	g.report(refusal.Refusal{Access: refusal.Connecting, Target: to.String()})
	return unix.EACCES
}

// offLimits reports and refuses a port that no grant opens.
func (g *Gateway) offLimits(to netip.AddrPort) bool {
	if !reserved.Has(to) {
		return false
	}
	g.report(refusal.Refusal{Access: refusal.Connecting, Target: describe(to).String() + ", " + reserved.Name, Protected: true})
	return true
}

// admit checks a direct connection and remembers it, for SetGrants.
func (g *Gateway) admit(socket int, to netip.AddrPort) error {
	if !g.currentGrants().allowsAddress(to) {
		return g.refuse(describe(to))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return unix.EACCES
	}
	return g.direct.add(socket, to)
}

// intercept connects the socket to serve, through a listener made for it alone.
func (g *Gateway) intercept(socket int, to endpoint, serve func(context.Context, *net.TCPConn)) error {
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
	from := localAddress(socket)
	go func() {
		defer release()
		if child := acceptOnly(listener, from); child != nil {
			context.AfterFunc(ctx, func() { _ = child.Close() })
			serve(ctx, child)
		}
	}()
	return err
}

func (g *Gateway) openRelay(to endpoint) (_ context.Context, release func(), _ error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || len(g.relays) >= maxRelays {
		return nil, nil, unix.ENOBUFS
	}
	if to != (endpoint{}) && !g.grants.allowsName(to) {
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
		if r.to != (endpoint{}) && !grants.allowsName(r.to) {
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
			if !g.grants.allowsAddress(to) {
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
	for r := range g.relays {
		time.AfterFunc(time.Second, r.cancel)
	}
}
