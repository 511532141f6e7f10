package gateway

import (
	"bytes"
	"context"
	"io"
	"net"

	"paddock/capability/endpoint"
	"paddock/sandbox/gateway/secrets"
)

// tlsHandshake is the first byte that a TLS client sends.
const tlsHandshake = 22

// BindSecrets has the gateway swap stand-ins for their secrets, and send the requests for the
// hosts of mock, if there is one, to that. Call it before [Gateway.Trust].
func (g *Gateway) BindSecrets(bound []secrets.Secret, mock *secrets.Mock, requested func(secrets.Request)) (err error) {
	if g.mock = mock; len(bound) > 0 || mock != nil {
		g.secrets, err = secrets.New(bound, mock, g.dialer, g.asker.Report, requested)
	}
	return err
}

// ReplaceSecrets changes the values that are swapped in, and the hosts that get them. It cannot add a host.
func (g *Gateway) ReplaceSecrets(bound []secrets.Secret) error {
	if g.secrets == nil {
		return nil
	}
	return g.secrets.Replace(bound)
}

func (g *Gateway) binds(to endpoint.Endpoint) bool { return g.secrets != nil && g.secrets.Binds(to) }

// watches reports whether a connection to an address must pass through the gateway, for the sake of a secret.
func (g *Gateway) watches(to endpoint.Endpoint) bool {
	return g.binds(to) || g.secrets != nil && to.Port != endpoint.HTTPS
}

// serveBound hands a connection to the secrets' proxy, if that can serve it. Otherwise it
// returns the connection as the relay is to read it, watched for stand-ins.
func (g *Gateway) serveBound(ctx context.Context, child net.Conn, to endpoint.Endpoint) (_ net.Conn, served bool) {
	if g.binds(to) {
		first := make([]byte, 1)
		if _, err := io.ReadFull(child, first); err != nil {
			return nil, true
		}
		child = readingFrom{child, io.MultiReader(bytes.NewReader(first), child)}
		if secure := first[0] == tlsHandshake; secure || to.IsLocal() || g.mock.Covers(to) {
			g.secrets.Serve(ctx, child, to, secure)
			return nil, true
		}
	}
	if g.secrets != nil && to.Port != endpoint.HTTPS {
		child = readingFrom{child, g.secrets.Watch(child, to)}
	}
	return child, false
}

// readingFrom is a connection whose reads come from elsewhere.
type readingFrom struct {
	net.Conn
	reader io.Reader
}

func (r readingFrom) Read(p []byte) (int, error) { return r.reader.Read(p) }
