package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"paddock/capability/endpoint"
	"paddock/sandbox/egress"
)

// forward relays a child's connection to a granted host.
func (g *Gateway) forward(ctx context.Context, child *net.TCPConn, to endpoint.Endpoint) {
	fromChild, served := g.serveBound(ctx, child, to)
	if served {
		return
	}
	if egress.MayBePlainHTTP(to) && g.dialer.Proxied(to) {
		var isHTTP bool
		if fromChild, isHTTP = speaksPlainHTTP(fromChild, to); isHTTP {
			g.forwardPlainHTTP(ctx, fromChild, to)
			return
		}
	}
	_ = child.SetLinger(0) // until there is a server, closing resets, so that it reads as a failure
	var hello bytes.Buffer
	if _, isAddress := to.Address(); to.Port == endpoint.HTTPS && !isAddress && !g.currentGrants().anywhere && !g.checkServerName(fromChild, &hello, to) {
		return
	}
	server, err := g.dialer.Dial(ctx, to)
	if err != nil {
		if ctx.Err() == nil {
			g.explain(to, err)
		}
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
		if !pour(server, fromChild) {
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
func (g *Gateway) checkServerName(child net.Conn, seen *bytes.Buffer, to endpoint.Endpoint) bool {
	const maxHello = 128 << 10
	var name string
	var isName bool
	_ = tls.Server(readOnly{readingFrom{child, io.TeeReader(io.LimitReader(child, maxHello), seen)}}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name, isName = endpoint.ParseName(hello.ServerName)
			return nil, io.EOF
		},
	}).Handshake()
	switch asked := (endpoint.Endpoint{Host: name, Port: to.Port}); {
	case isName && g.currentGrants().allows(asked):
		return true
	case isName:
		_ = g.refuse(asked)
	case seen.Len() > 0:
		g.forbid(to, "port 443 is only for TLS with a server name")
	}
	return false
}

// readOnly lets package tls parse a hello and answer nothing.
type readOnly struct{ net.Conn }

func (readOnly) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

// explain reports a failure to connect that is Paddock's doing or the proxy's. The child only sees a reset.
func (g *Gateway) explain(to endpoint.Endpoint, err error) {
	if refused, ok := errors.AsType[*egress.RefusedError](err); ok {
		g.forbid(to, refused.Error())
	} else if failed, ok := errors.AsType[*egress.ProxyError](err); ok {
		g.forbid(to, failed.Error())
	}
}
