// Package secrets lets a child use a token that it never holds.
//
// The child gets a [StandIn]. For the hosts that a secret is bound to, a [Proxy] ends the
// child's TLS, puts the real value in each request, makes its own verified connection, and
// masks the value in the response. Start reading at [Proxy.Serve].
package secrets

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"paddock/capability/endpoint"
	"paddock/sandbox/egress"
	"paddock/sandbox/gateway/httpconn"
	"paddock/sandbox/refusal"
)

// A Secret is a token that is bound to hosts.
type Secret struct {
	Name    string // for messages
	Value   string
	StandIn string   // what the child has
	Hosts   []string // as in a grant; the port is 443 unless one is given
}

// A Request is all that is told of one request to a bound host.
type Request struct{ Host, Method string }

// bound is a secret that is ready for use.
type bound struct {
	Secret
	hosts   []endpoint.Endpoint
	standIn *mask // finds the stand-in
}

func covers(hosts []endpoint.Endpoint, to endpoint.Endpoint) bool {
	return slices.ContainsFunc(hosts, func(host endpoint.Endpoint) bool { return host.Covers(to) })
}

func coversName(hosts []endpoint.Endpoint, name string) bool {
	return slices.ContainsFunc(hosts, func(host endpoint.Endpoint) bool { return host.Covers(endpoint.Endpoint{Host: name, Port: host.Port}) })
}

// A set is a child's secrets at one moment.
type set struct {
	secrets []bound
	values  *mask // turns values into stand-ins
}

func newSet(secrets []Secret) (*set, error) {
	s := &set{}
	var pairs []string
	for _, secret := range secrets {
		b, err := bound{Secret: secret}, errors.Join(Check(secret.Value), Check(secret.StandIn))
		for _, text := range secret.Hosts {
			host, bad := endpoint.Parse(text)
			b.hosts, err = append(b.hosts, host.OrHTTPS()), errors.Join(err, bad)
		}
		if err != nil {
			return nil, fmt.Errorf("the secret %s cannot be bound: %w", secret.Name, err)
		}
		b.standIn = newMask(secret.StandIn, secret.StandIn)
		s.secrets, pairs = append(s.secrets, b), append(pairs, secret.Value, secret.StandIn)
	}
	s.values = newMask(pairs...)
	return s, nil
}

// A Proxy serves one child. It is safe for concurrent use.
type Proxy struct {
	report    func(refusal.Refusal)
	requested func(Request)
	mock      *Mock
	authority *authority
	hosts     []endpoint.Endpoint // those that the authority can sign for
	transport func() *http.Transport
	hangUp    context.CancelFunc
	current   atomic.Pointer[set]
}

// New returns a proxy with a new authority. report hears where a secret was not sent, and requested of each request.
// It also serves the hosts of mock, which may be nil.
func New(secrets []Secret, mock *Mock, dialer *egress.Dialer, report func(refusal.Refusal), requested func(Request)) (*Proxy, error) {
	open, hangUp := context.WithCancel(context.Background())
	p := &Proxy{mock: mock, report: report, requested: requested, hangUp: hangUp, transport: sync.OnceValue(func() *http.Transport {
		transport := dialer.Until(open).Transport()
		transport.DisableCompression, transport.MaxIdleConnsPerHost = true, transport.MaxIdleConns
		return transport
	})}
	err := p.Replace(secrets)
	if err != nil {
		return nil, err
	}
	for _, secret := range p.current.Load().secrets {
		p.hosts = append(p.hosts, secret.hosts...)
	}
	if mock != nil {
		for _, host := range mock.Hosts {
			p.hosts = append(p.hosts, host.OrHTTPS())
		}
	}
	p.authority, err = newAuthority(p.hosts)
	return p, err
}

// Authority returns the certificate, in DER, that the child must trust.
func (p *Proxy) Authority() []byte { return p.authority.certificate.Raw }

// Replace takes effect with the next request. A host that [New] was not given gets no secret.
func (p *Proxy) Replace(secrets []Secret) error {
	s, err := newSet(secrets)
	if err == nil {
		p.current.Store(s)
	}
	return err
}

// Binds reports whether the proxy serves an endpoint.
func (p *Proxy) Binds(to endpoint.Endpoint) bool { return covers(p.hosts, to) }

// Knows reports whether the proxy serves a name on some port.
func (p *Proxy) Knows(name string) bool { return coversName(p.hosts, name) }

// Serve answers a child's connection to a bound host until it ends. The connection
// starts with a TLS hello if secure is set. Only this machine's ports may do without.
func (p *Proxy) Serve(ctx context.Context, child net.Conn, to endpoint.Endpoint, secure bool) {
	if !secure {
		if to.IsLocal() || p.mock.Covers(to) {
			httpconn.Serve(ctx, child, p.handler("http", to))
		}
		return
	}
	conn := tls.Server(child, p.authority.serverConfig(to))
	defer conn.Close()
	// Some clients finish the handshake first, and check the certificate afterwards.
	if err := conn.HandshakeContext(ctx); err == nil {
		if began := time.Now(); httpconn.Serve(ctx, conn, p.handler("https", to)) || time.Since(began) > time.Second {
			return
		}
	}
	for _, secret := range p.current.Load().secrets {
		if covers(secret.hosts, to) && ctx.Err() == nil {
			p.unsent(secret, to, "the server hung up on the certificate that Paddock shows for that host, as one does that pins certificates")
		}
	}
}

// Watch returns a reader of what a child sends unencrypted to a host, which reports any stand-in in it.
func (p *Proxy) Watch(sent io.Reader, to endpoint.Endpoint) io.Reader {
	return p.watch(p.current.Load(), sent, to, "a secret is sent only over HTTPS, to a port that it is bound to")
}

// WatchName reports a stand-in in a name that a child looks up, and returns whether there is one.
func (p *Proxy) WatchName(name string) (found bool) {
	for _, secret := range p.current.Load().secrets {
		if strings.Contains(strings.ToLower(name), strings.ToLower(secret.StandIn)) {
			p.misplaced(secret, endpoint.Endpoint{Host: "a name server"}, "")
			found = true
		}
	}
	return found
}

func (p *Proxy) watch(s *set, sent io.Reader, to endpoint.Endpoint, why string) io.Reader {
	for _, secret := range s.secrets {
		sent = &watchedReader{mask: secret.standIn, source: sent, found: func() { p.misplaced(secret, to, why) }}
	}
	return sent
}

// misplaced reports a stand-in that was not swapped. At one of the secret's own hosts, why gives the reason.
func (p *Proxy) misplaced(secret bound, to endpoint.Endpoint, why string) {
	// Each of this machine's ports is a host of its own.
	if covers(secret.hosts, to) || !to.IsLocal() && coversName(secret.hosts, to.Host) {
		p.unsent(secret, to, why)
		return
	}
	r := notSent(secret, to, "the server sent its stand-in there, and the secret is only for "+strings.Join(secret.Hosts, ", "))
	r.Alarm = true
	p.report(r)
}

func (p *Proxy) unsent(secret bound, to endpoint.Endpoint, why string) {
	p.report(notSent(secret, to, why))
}

func notSent(secret bound, to endpoint.Endpoint, why string) refusal.Refusal {
	return refusal.Refusal{Access: refusal.Sending, Target: secret.Name + " to " + to.String(), Protected: true, Reason: why}
}

// Close ends every connection to a bound host.
func (p *Proxy) Close() { p.hangUp() }
