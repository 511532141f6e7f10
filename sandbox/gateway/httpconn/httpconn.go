// Package httpconn serves HTTP on one connection of a child's, to pass its requests on.
package httpconn

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"paddock/capability/endpoint"
)

const (
	maxHeaders = 256 << 10
	maxStreams = 100
)

// Serve answers the requests on a connection until that ends, and reports whether the peer sent anything.
// A [*crypto/tls.Conn] may speak HTTP/2.
func Serve(ctx context.Context, conn net.Conn, handler http.Handler) (used bool) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	var active, hijacked atomic.Bool
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() {
				if hijacked.Load() {
					done()
				}
			}()
			w.Header()["Content-Type"] = nil // or one is guessed
			// A host may answer while it still reads, as git's does. By default the answer would discard the rest of the request.
			_ = http.NewResponseController(w).EnableFullDuplex()
			handler.ServeHTTP(w, r)
			if r.Header.Get("Expect") == "" {
				_ = r.Body.Close() // in full duplex, net/http drops a connection on which it finds an unread body
			}
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateActive:
				active.Store(true)
			case http.StateHijacked:
				hijacked.Store(true)
			case http.StateClosed:
				done()
			}
		},
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: silent(),
		MaxHeaderBytes: maxHeaders, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: maxStreams},
	}
	_ = server.Serve(&oneConnection{conn, conn.LocalAddr()}) // returns once it has taken the connection
	<-ctx.Done()
	return active.Load()
}

// Forwarder returns a handler that sends each request to one endpoint, as the child wrote it but for its Host header.
// failed hears of a request that got no answer.
func Forwarder(scheme string, to endpoint.Endpoint, transport http.RoundTripper, failed func(http.ResponseWriter, error)) http.Handler {
	host := to.String()
	if address, _ := to.Address(); !address.Is6() && to.Port == map[string]uint16{"http": endpoint.HTTP, "https": endpoint.HTTPS}[scheme] {
		host = to.Host
	}
	return &httputil.ReverseProxy{
		Transport: transport, ErrorLog: silent(), BufferPool: &buffers,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL = &url.URL{Scheme: scheme, Host: host, Path: r.In.URL.Path, RawPath: r.In.URL.RawPath, RawQuery: r.In.URL.RawQuery}
			r.Out.Host = host // proxies and shared servers go where this says
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, sent := r.In.Header[name]; sent {
					r.Out.Header[name] = values
				}
			}
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() != nil {
				panic(http.ErrAbortHandler)
			}
			failed(w, err)
		},
	}
}

// IsUsualMethod reports whether a word is one of the methods that web APIs use.
func IsUsualMethod(word string) bool {
	return slices.Contains([]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}, word)
}

func silent() *log.Logger { return log.New(io.Discard, "", 0) }

type bufferPool struct{ pool sync.Pool }

const bufferSize = 32 << 10

var buffers bufferPool

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[bufferSize]byte)(buffer)) }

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
