package remote

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"paddock/capability/endpoint"
)

// A server says where its provider of sign-ins is, and that provider names its
// endpoints. None of them may lead Paddock nearer to the person than the server itself is.

// A reach is how near to the person an address is.
type reach int

const (
	public reach = iota
	private
	thisMachine
)

func reachOf(address netip.Addr) reach {
	switch address = address.Unmap(); {
	case address.IsLoopback() || address.IsUnspecified():
		return thisMachine
	case endpoint.IsPrivate(address) || !address.IsGlobalUnicast():
		return private
	}
	return public
}

// allows says why an address that a server of this reach has named is not to be fetched or opened.
func (r reach) allows(address *url.URL) error {
	to, err := endpoint.OfURL(address)
	ip, isAddress := to.Address()
	switch {
	case address.Scheme != "https" && (address.Scheme != "http" || r == public):
		return fmt.Errorf("the server names %.200q, which is not HTTPS", address.Redacted())
	case err != nil:
		return fmt.Errorf("the server names the host %.200q: %w", address.Host, err)
	case to.Sensitive() != "":
		return fmt.Errorf("the server names %s, which is %s", to, to.Sensitive())
	case to.IsLocal() && r < thisMachine, isAddress && reachOf(ip) > r:
		return errTooNear(to.String())
	}
	return nil
}

func errTooNear(host string) error {
	return fmt.Errorf("the server names %s, which is on your machine or network though the server is not", host)
}

// providerClient returns a client for the addresses that a server of this reach names. It sends none of the server's headers.
func (s *Server) providerClient(r reach) *http.Client {
	base := s.Dialer.Transport().Clone() // a clone dials plain HTTP too with the function below
	base.DisableKeepAlives = true        // a request for tokens must not be lost on a connection that has gone stale
	base.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		to, err := endpoint.Parse(address)
		if err != nil {
			return nil, err
		}
		dialer := *s.Dialer
		dialer.Connect = func(ctx context.Context, network, address string) (net.Conn, error) {
			if at, err := netip.ParseAddrPort(address); err == nil && reachOf(at.Addr()) > r && !s.isProxy(ctx, to, address) {
				return nil, errTooNear(to.String())
			}
			return s.Dialer.Connect(ctx, network, address)
		}
		return dialer.Dial(ctx, to)
	}
	return &http.Client{Timeout: renewTimeout, Transport: guard{r, base}, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if via[0].Method != http.MethodGet || len(via) > maxRedirects { // a code or a token goes only where the provider said
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

func (s *Server) isProxy(ctx context.Context, to endpoint.Endpoint, address string) bool {
	proxy, _ := s.Dialer.Proxy(ctx, to) // Dial has had the same answer
	return proxy != nil && proxy.Host == address
}

// A guard refuses the requests that its reach does not allow.
type guard struct {
	reach reach
	base  http.RoundTripper
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := g.reach.allows(request.URL); err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", userAgent)
	return g.base.RoundTrip(request)
}
