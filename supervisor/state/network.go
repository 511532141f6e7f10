package state

import (
	"os"

	"paddock/sandbox/egress"
)

const networkFile = "network.json"

// RememberNetwork saves the proxy and certificate variables of a command that the person typed.
func (s *State) RememberNetwork() error { return egress.Remember(s.path(networkFile)) }

// RecallNetwork gives this process those variables, which a harness may not have passed on.
func (s *State) RecallNetwork() error { return egress.Recall(s.path(networkFile)) }

// ForgetNetwork removes what was saved.
func (s *State) ForgetNetwork() error { return os.RemoveAll(s.path(networkFile)) }

// SavedProxies returns the hosts and ports of the saved proxies. [State.RememberNetwork] reports a damaged file.
func (s *State) SavedProxies() []string {
	saved, _ := egress.Load(s.path(networkFile))
	return saved.Proxies()
}
