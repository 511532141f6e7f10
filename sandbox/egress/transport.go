package egress

import (
	"context"
	"net"
	"net/http"
	"time"

	"paddock/capability/endpoint"
)

// Transport returns a new HTTP transport whose connections are made by [Dialer.Dial].
func (d *Dialer) Transport() *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			to, err := endpoint.Parse(address)
			if err != nil {
				return nil, err
			}
			return d.Dial(ctx, to)
		},
		TLSClientConfig: d.TLSConfig(""), TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true,
		MaxIdleConns: 8, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 1 << 20,
	}
}
