package gateway

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"

	"paddock/capability/endpoint"
)

// forwardPlainHTTP passes each of a child's requests to the person's proxy. Proxies do not tunnel to port 80.
func (g *Gateway) forwardPlainHTTP(ctx context.Context, child net.Conn, to endpoint.Endpoint) {
	proxy, err := g.dialer.Proxy(ctx, to)
	if err != nil {
		g.explain(to, err)
		return
	}
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), DialContext: g.dialer.Connect, DisableCompression: true}
	if proxy == nil { // the host is the proxy itself
		transport = g.dialer.Transport()
	} else if proxy.Scheme == "https" {
		transport.TLSClientConfig = g.dialer.TLSConfig("")
	}
	defer transport.CloseIdleConnections()
	serveHTTP(ctx, child, &httputil.ReverseProxy{
		Transport: transport, ErrorLog: silent(),
		Rewrite: func(r *httputil.ProxyRequest) {
			// The proxy goes where the Host header says, so the child must not choose that.
			r.Out.URL = &url.URL{Scheme: "http", Host: to.String(), Path: r.In.URL.Path, RawPath: r.In.URL.RawPath, RawQuery: r.In.URL.RawQuery}
			r.Out.Host = authority(to, endpoint.HTTP)
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if ctx.Err() == nil && proxy != nil {
				g.forbid(to, "your proxy "+proxy.Host+" failed: "+err.Error())
			}
			panic(http.ErrAbortHandler)
		},
	})
}

// authority is an endpoint as a URL names it.
func authority(to endpoint.Endpoint, usualPort uint16) string {
	if address, _ := to.Address(); to.Port == usualPort && !address.Is6() {
		return to.Host
	}
	return to.String()
}

func silent() *log.Logger { return log.New(io.Discard, "", 0) }

// serveHTTP answers the requests on one connection, until that ends.
func serveHTTP(ctx context.Context, conn net.Conn, handler http.Handler) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	hijacked := false // set by the handler's own goroutine, in HTTP/1 alone
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() {
				if hijacked {
					done()
				}
			}()
			handler.ServeHTTP(w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateHijacked:
				hijacked = true
			case http.StateClosed:
				done()
			}
		},
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: silent(),
	}
	_ = server.Serve(&oneConnection{conn, conn.LocalAddr()}) // returns once it has taken the connection
	<-ctx.Done()
}

// oneConnection is a listener that has one connection to give.
type oneConnection struct {
	conn    net.Conn
	address net.Addr
}

func (l *oneConnection) Accept() (net.Conn, error) {
	conn := l.conn
	if l.conn = nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.address }
