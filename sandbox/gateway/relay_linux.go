package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"

	"paddock/sandbox/refusal"
)

// forward relays a child's connection to a granted name.
func (g *Gateway) forward(ctx context.Context, child *net.TCPConn, to endpoint) {
	_ = child.SetLinger(0) // until there is a server, closing resets, so that it reads as a failure
	var hello bytes.Buffer
	if to.port == tlsPort && !g.currentGrants().anywhere && !g.checkServerName(child, &hello, to) {
		return
	}
	server, err := g.dial(ctx, to)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if _, err := hello.WriteTo(server); err != nil {
		return
	}
	_ = child.SetLinger(-1)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if !pour(server, child) {
			_ = server.Close()
		}
	}()
	if !pour(child, server) { // a broken stream must not look like a complete one
		_ = child.SetLinger(0)
		return
	}
	<-sent
}

// pour copies one direction, passes its end on, and reports whether it was clean.
func pour(to, from net.Conn) bool {
	if _, err := io.Copy(to, from); err != nil {
		return false
	}
	half, ok := to.(interface{ CloseWrite() error })
	return ok && half.CloseWrite() == nil
}

// checkServerName reads the TLS hello into seen. Hosts share addresses, so the
// name in the hello decides which of them the child reaches.
func (g *Gateway) checkServerName(child net.Conn, seen *bytes.Buffer, to endpoint) bool {
	const maxHello = 128 << 10
	var name string
	_ = tls.Server(readOnly{child, io.TeeReader(io.LimitReader(child, maxHello), seen)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = canonical(hello.ServerName)
			return nil, io.EOF
		},
	}).Handshake()
	switch asked := (endpoint{name, tlsPort}); {
	case g.currentGrants().allowsName(asked):
		return true
	case isName(name):
		_ = g.refuse(asked)
	case seen.Len() > 0:
		g.report(refusal.Refusal{Access: refusal.Connecting, Target: to.String() + " without a TLS server name", Protected: true})
	}
	return false
}

// readOnly lets package tls parse a hello and answer nothing.
type readOnly struct {
	net.Conn
	reader io.Reader
}

func (r readOnly) Read(p []byte) (int, error) { return r.reader.Read(p) }
func (readOnly) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }

// dial resolves the name once, and connects only to an address that it has checked.
func (g *Gateway) dial(ctx context.Context, to endpoint) (net.Conn, error) {
	addresses := []netip.Addr{loopback(), netip.IPv6Loopback()}
	if !isLocalName(to.host) {
		found, err := g.outside.Resolver.LookupNetIP(ctx, "ip", to.host)
		if err != nil {
			return nil, err
		}
		addresses = slices.DeleteFunc(found, func(a netip.Addr) bool { return !IsElsewhere(a.Unmap()) })
	}
	if len(addresses) == 0 {
		g.report(refusal.Refusal{Access: refusal.Connecting, Target: to.String() + ", which resolves to this machine or a link-local address", Protected: true})
		return nil, errors.ErrUnsupported
	}
	server, err := g.dialFirst(ctx, addresses, to.port)
	if err == nil && g.offLimits(netip.AddrPortFrom(addresses[0], to.port)) { // all or none of them are this machine's
		_ = server.Close()
		return nil, errors.ErrUnsupported
	}
	return server, err
}

// dialFirst starts on the next address when one fails or is slow, and returns
// the first connection made.
func (g *Gateway) dialFirst(ctx context.Context, addresses []netip.Addr, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	made, failed := make(chan net.Conn), make(chan error, len(addresses))
	try := func(address netip.Addr) {
		connection, err := g.outside.Dial(ctx, "tcp", netip.AddrPortFrom(address.Unmap(), port).String())
		if err != nil {
			failed <- err
			return
		}
		select {
		case made <- connection:
		case <-ctx.Done():
			_ = connection.Close()
		}
	}
	for next, failures := 0, 0; ; {
		if next < len(addresses) {
			go try(addresses[next])
			next++
		}
		select {
		case connection := <-made:
			return connection, nil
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
