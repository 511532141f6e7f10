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
	// Authorities returns the certificate authorities that the person trusts.
	Authorities func() *Authorities
}

// New returns a dialer that takes its proxies and authorities from an environment.
func New(getenv func(string) string) *Dialer {
	return &Dialer{
		Resolver: net.DefaultResolver, Connect: new(net.Dialer).DialContext, proxies: readProxies(getenv),
		Authorities: sync.OnceValue(func() *Authorities { return readAuthorities(getenv) }),
	}
}

// Default returns the dialer for this process's environment, as that was at the first call.
var Default = sync.OnceValue(func() *Dialer { return New(os.Getenv) })

// A RefusedError is a connection that no grant would allow.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

var errLeadsHere = &RefusedError{"it resolves to this machine or a link-local address"}

// Dial opens a TCP connection, through the proxy if there is one for it.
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
	conn, err := d.tunnel(ctx, proxy, to)
	if err != nil && to.Port != endpoint.HTTPS && to.Port != endpoint.HTTP {
		// Most proxies carry only the web's ports, and a database's client would not have used one.
		if direct, err := d.dialDirectly(ctx, to); err == nil {
			return direct, nil
		}
	}
	return conn, err
}

// dialDirectly resolves a name once, and connects only to an address that it has checked.
func (d *Dialer) dialDirectly(ctx context.Context, to endpoint.Endpoint) (net.Conn, error) {
	addresses, err := d.resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	conn, err := d.dialFirst(ctx, addresses, to.Port)
	if err == nil && reserved.Has(netip.AddrPortFrom(addresses[0], to.Port)) { // all or none of them are this machine's
		_ = conn.Close()
		return nil, &RefusedError{reserved.Reason}
	}
	return conn, err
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
	if addresses = slices.DeleteFunc(addresses, func(a netip.Addr) bool { return !IsElsewhere(a) }); len(addresses) == 0 {
		return nil, errLeadsHere
	}
	return addresses, nil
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
