package state

import "paddock/sandbox/egress"

const networkFile = "network.json"

// RememberNetwork saves the proxy and certificate variables of a command that the person typed.
func (s *State) RememberNetwork() error { return egress.Remember(s.path(networkFile)) }

// RecallNetwork gives this process those variables, which a harness may not have passed on.
func (s *State) RecallNetwork() error { return egress.Recall(s.path(networkFile)) }
