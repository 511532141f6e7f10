package egress

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"paddock/capability/endpoint"
)

const poolSize = 8

// Transport returns a new HTTP transport. Its errors are those of [Dialer.Dial].
func (d *Dialer) Transport() *http.Transport {
	transport := d.newTransport(d.Dial)
	transport.ForceAttemptHTTP2 = true
	if d.HasProxy() {
		transport.RegisterProtocol("http", d.newPlainTransport())
	}
	return transport
}

func (d *Dialer) newTransport(dial func(context.Context, endpoint.Endpoint) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			to, err := endpoint.Parse(address)
			if err != nil {
				return nil, err
			}
			return dial(ctx, to)
		},
		TLSClientConfig: d.TLSConfig(""), TLSHandshakeTimeout: dialTimeout,
		MaxIdleConns: poolSize, MaxIdleConnsPerHost: poolSize, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 1 << 20,
	}
}

// A plainTransport hands each plain HTTP request to the proxy whole, since most proxies tunnel only to port 443.
type plainTransport struct {
	dialer          *Dialer
	direct, proxied *http.Transport
}

func (d *Dialer) newPlainTransport() plainTransport {
	t := plainTransport{dialer: d, direct: d.newTransport(d.dialDirectly), proxied: d.newTransport(nil)}
	t.proxied.Proxy = func(*http.Request) (*url.URL, error) { return parseProxy(d.proxies.plain) }
	t.proxied.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return d.dialProxy(ctx, address) }
	t.direct.DisableCompression, t.proxied.DisableCompression = true, true
	return t
}

func (t plainTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	to, err := endpoint.Parse(net.JoinHostPort(request.URL.Hostname(), cmp.Or(request.URL.Port(), "80")))
	if err != nil {
		return nil, err
	}
	switch proxy, err := t.dialer.proxyAt(request.Context(), t.dialer.proxies.plain, to); {
	case err != nil:
		return nil, err
	case proxy == nil:
		return t.direct.RoundTrip(request)
	case strings.EqualFold(request.Header.Get("Upgrade"), "websocket"): // that takes a tunnel
		return nil, http.ErrSkipAltProtocol
	}
	return t.proxied.RoundTrip(request)
}
