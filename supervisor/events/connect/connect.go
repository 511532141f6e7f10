// Package connect connects a plugin's sources, under the rules of net.fetch.
//
// Start with [Listen], which hands the connection to the package for its protocol.
package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"paddock/capability"
	"paddock/capability/endpoint"
	"paddock/manifest"
	"paddock/sandbox/egress"
	"paddock/supervisor/events"
	"paddock/supervisor/events/imap"
	"paddock/supervisor/events/mqtt"
	"paddock/supervisor/events/websocket"
	"paddock/supervisor/plugin"
)

const timeout = 30 * time.Second

// Listen holds the connection of a source whose variables are expanded. If the plugin
// may not have it, nothing is dialled, and the error says what the person can do.
func Listen(p *plugin.Plugin, s manifest.Source) events.Listen {
	endpoint, err := s.Endpoint()
	if err == nil {
		err = permit(p, s.Name, endpoint.Address)
	}
	if err = errors.Join(p.CheckSettings(), err); err != nil {
		return func(context.Context, *events.Inbox) error { return err }
	}
	dial := func(ctx context.Context) (net.Conn, error) { return connect(ctx, p, endpoint) }
	switch s.Type {
	case manifest.MQTT:
		return mqtt.Listen(s, dial)
	case manifest.IMAP:
		return imap.Listen(s, dial)
	}
	return websocket.Listen(s, *endpoint.URL, dial)
}

// permit checks that the address is granted, and that each secret of the source which names its hosts may go there.
func permit(p *plugin.Plugin, name, address string) error {
	if !p.Grants.CoversHost(address) {
		return fmt.Errorf("it needs the capability %s; run `paddock grant %s %[1]s`", capability.Net(address), p.Name)
	}
	for _, declared := range p.Manifest.Sources {
		for _, key := range manifest.SettingsUsed(declared.Texts()...) {
			setting := p.Setting(key)
			if declared.Name == name && len(setting.Hosts) > 0 && !setting.Lists(address) {
				return fmt.Errorf("the secret %s is only for the hosts that it lists, and %s is not among them", key, address)
			}
		}
	}
	return nil
}

func connect(ctx context.Context, p *plugin.Plugin, source manifest.Endpoint) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	to, err := endpoint.Parse(source.Address)
	if err != nil {
		return nil, err
	}
	conn, err := egress.Default().WithGrants(func(e endpoint.Endpoint) bool { return p.Grants.CoversHost(e.String()) }).Dial(ctx, to)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", to, err)
	} else if !source.TLS {
		return conn, nil
	}
	secure := tls.Client(conn, egress.Default().TLSConfig(source.Hostname()))
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		if errors.As(err, new(tls.RecordHeaderError)) {
			err = fmt.Errorf("%s does not begin with TLS, and Paddock has no STARTTLS; give the server's port for %s://", to, source.Scheme)
		}
		return nil, err
	}
	return secure, nil
}
