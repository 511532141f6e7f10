package gateway

import (
	"context"
	"net"
	"net/http"

	"paddock/capability/endpoint"
	"paddock/sandbox/gateway/httpconn"
)

// forwardPlainHTTP passes each of a child's requests to the person's proxy. Proxies do not tunnel to port 80.
func (g *Gateway) forwardPlainHTTP(ctx context.Context, child net.Conn, to endpoint.Endpoint) {
	proxy, err := g.dialer.Proxy(ctx, to)
	if err != nil {
		g.explain(to, err)
		return
	}
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), DialContext: g.dialer.Connect}
	if proxy == nil { // the host is the proxy itself
		transport = g.dialer.Transport()
	} else if proxy.Scheme == "https" {
		transport.TLSClientConfig = g.dialer.TLSConfig("")
	}
	transport.DisableCompression = true
	defer transport.CloseIdleConnections()
	httpconn.Serve(ctx, child, httpconn.Forwarder("http", to, transport, func(_ http.ResponseWriter, err error) {
		if proxy != nil {
			g.forbid(to, "your proxy "+proxy.Host+" failed: "+err.Error())
		}
		panic(http.ErrAbortHandler)
	}))
}
