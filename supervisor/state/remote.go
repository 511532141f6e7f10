package state

import (
	"crypto/sha256"
	"fmt"

	"paddock/capability/endpoint"
	"paddock/sandbox/egress"
	"paddock/supervisor/plugin"
	"paddock/supervisor/remote"
)

// Remote returns the way to one of a plugin's remote servers. Its sign-in lies with the plugin's
// secrets, under a name for that origin, so that an update which waits cannot take its place.
func (s *State) Remote(p *plugin.Plugin, child plugin.Child) (*remote.Server, error) {
	address, header, err := p.Address(child)
	if err != nil {
		return nil, err
	}
	name := p.Name
	if len(p.Remotes()) > 1 {
		name = p.Title(child.Name)
	}
	origin := sha256.Sum256([]byte(address.Scheme + "://" + address.Host))
	granted := func(to endpoint.Endpoint) bool { return p.Grants.CoversHost(to.String()) }
	return &remote.Server{
		Name: name, URL: address, Header: header, Dialer: egress.Default().WithGrants(granted), Masker: s.Log(p.Name).Masker(),
		TokenFile: s.path(secretsDir, p.Record.ID, fmt.Sprintf("sign-in-%s-%x", child.Name, origin[:8])),
	}, nil
}
