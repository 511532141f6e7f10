// Package egress makes every connection that Paddock opens for a plugin: the gateway's,
// net.fetch's and an event source's. It goes through the person's proxy, trusts their
// certificate authorities, and keeps a granted name from leading to this machine.
//
// Start with [Default] and [Dialer.Dial]. The caller checks the grants.
package egress

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"paddock/capability/endpoint"
	"paddock/sandbox/reserved"
)

const dialTimeout = 30 * time.Second

// A Dialer is the way out of this machine. Its fields are fixed at its first use.
type Dialer struct {
	Resolver *net.Resolver
	// Connect opens a connection to an address, or to the proxy by its name.
	Connect func(ctx context.Context, network, address string) (net.Conn, error)

	proxies proxies
	granted func(endpoint.Endpoint) bool
	// Authorities returns the certificate authorities that the person trusts.
	Authorities func() *Authorities
}

// New returns a dialer that takes its proxies and authorities from an environment.
func New(getenv func(string) string) *Dialer {
	return &Dialer{
		Resolver: net.DefaultResolver, Connect: new(net.Dialer).DialContext, proxies: readProxies(getenv),
		granted:     func(endpoint.Endpoint) bool { return false },
		Authorities: sync.OnceValue(func() *Authorities { return readAuthorities(getenv) }),
	}
}

// Default returns the dialer for this process's environment, as that was at the first call.
var Default = sync.OnceValue(func() *Dialer { return New(os.Getenv) })

// WithGrants returns a dialer for one plugin. It follows a name to an address of this
// machine, as /etc/hosts may give, for as long as that address and port are granted too.
func (d *Dialer) WithGrants(granted func(endpoint.Endpoint) bool) *Dialer {
	own := *d
	own.granted = granted
	return &own
}

// Until returns a dialer whose connections are all closed when ctx ends, whether they are in use or in a pool.
func (d *Dialer) Until(ctx context.Context) *Dialer {
	own := *d
	own.Connect = func(dialing context.Context, network, address string) (net.Conn, error) {
		conn, err := d.Connect(dialing, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, context.AfterFunc(ctx, func() { _ = conn.Close() })}, nil
	}
	return &own
}

type watchedConn struct {
	net.Conn
	unwatch func() bool
}

func (c watchedConn) Close() error {
	c.unwatch()
	return c.Conn.Close()
}

// A RefusedError is a connection that the host's own grant does not allow.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// Dial opens a TCP connection, through the proxy if there is one for it. If the proxy fails, so does Dial.
// Besides the network's errors it may return a [*RefusedError] or a [*ProxyError].
func (d *Dialer) Dial(ctx context.Context, to endpoint.Endpoint) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	proxy, err := d.Proxy(ctx, to)
	if err != nil {
		return nil, err
	} else if proxy == nil {
		return d.dialDirectly(ctx, to)
	}
	return d.tunnel(ctx, proxy, to)
}

// dialDirectly resolves a name once, and connects only to an address that it has checked.
func (d *Dialer) dialDirectly(ctx context.Context, to endpoint.Endpoint) (net.Conn, error) {
	addresses, err := d.resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	conn, err := d.dialFirst(ctx, addresses, to.Port)
	if err != nil {
		return nil, err
	}
	first := netip.AddrPortFrom(addresses[0], to.Port) // all or none of them are this machine's
	if reserved.Has(first) {
		_ = conn.Close()
		return nil, &RefusedError{reserved.Reason}
	} else if _, isAddress := to.Address(); !isAddress && !to.IsLocal() && !IsElsewhere(first.Addr()) {
		return grantedConn{conn, func() bool { return d.granted(endpoint.Of(first)) }}, nil
	}
	return conn, nil
}

func (d *Dialer) resolve(ctx context.Context, to endpoint.Endpoint) ([]netip.Addr, error) {
	if address, ok := to.Address(); ok {
		return []netip.Addr{address}, nil
	}
	if to.IsLocal() {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	addresses, err := d.Resolver.LookupNetIP(ctx, "ip", to.Host)
	if err != nil {
		return nil, err
	}
	if elsewhere := slices.DeleteFunc(slices.Clone(addresses), func(a netip.Addr) bool { return !IsElsewhere(a) }); len(elsewhere) > 0 {
		return elsewhere, nil
	}
	at := func(a netip.Addr) endpoint.Endpoint { return endpoint.Of(netip.AddrPortFrom(a.WithZone(""), to.Port)) }
	switch here := at(addresses[0]); {
	case here.Sensitive() != "":
		return nil, &RefusedError{"it resolves to " + here.Sensitive()}
	case !d.granted(here):
		return nil, &RefusedError{"it resolves to this machine, so it also needs the capability net:" + here.String()}
	default:
		return slices.DeleteFunc(addresses, func(a netip.Addr) bool { return at(a) != here }), nil
	}
}

// A grantedConn carries nothing once its grant is gone, even if a pool has kept it.
type grantedConn struct {
	net.Conn
	granted func() bool
}

func (c grantedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.granted() {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c grantedConn) Write(p []byte) (int, error) {
	if !c.granted() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (c grantedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return c.Close()
}

// IsElsewhere reports whether an address is another host's, and neither link-local nor a cloud's metadata service.
func IsElsewhere(address netip.Addr) bool {
	if e := endpoint.Of(netip.AddrPortFrom(address.WithZone(""), 0)); e.IsLocal() || e.Sensitive() != "" {
		return false
	}
	own, err := net.InterfaceAddrs()
	return err == nil && !slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}

// dialFirst starts on the next address when one fails or is slow, and returns
// the first connection made.
func (d *Dialer) dialFirst(ctx context.Context, addresses []netip.Addr, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	made, failed := make(chan net.Conn), make(chan error, len(addresses))
	try := func(address netip.Addr) {
		conn, err := d.Connect(ctx, "tcp", netip.AddrPortFrom(address.Unmap(), port).String())
		if err != nil {
			failed <- err
			return
		}
		select {
		case made <- conn:
		case <-ctx.Done():
			_ = conn.Close()
		}
	}
	for next, failures := 0, 0; ; {
		if next < len(addresses) {
			go try(addresses[next])
			next++
		}
		select {
		case conn := <-made:
			return conn, nil
		case err := <-failed:
			if failures++; failures == len(addresses) {
				return nil, err
			}
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
