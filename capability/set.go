package capability

import (
	"slices"

	"paddock/capability/endpoint"
)

// A Set holds capabilities in the order in which they were asked for.
type Set []Capability

// Has reports whether s holds exactly c.
func (s Set) Has(c Capability) bool { return slices.Contains(s, c) }

// Covers reports whether a member of s [Capability.Covers] c.
func (s Set) Covers(c Capability) bool {
	return slices.ContainsFunc(s, func(member Capability) bool { return member.Covers(c) })
}

// With returns a copy of s that also holds more, each once.
func (s Set) With(more ...Capability) Set {
	s = slices.Clone(s)
	for _, c := range more {
		if !s.Has(c) {
			s = append(s, c)
		}
	}
	return s
}

// Without returns a copy of s that holds none of others.
func (s Set) Without(others ...Capability) Set {
	return slices.DeleteFunc(slices.Clone(s), Set(others).Has)
}

// Hosts returns the hosts that s names. [NetAny] names none.
func (s Set) Hosts() []string { return s.arguments(Capability.Host) }

// Programs returns the programs that s names.
func (s Set) Programs() []string { return s.arguments(Capability.Program) }

// Paths returns the paths of the write grants, or else those of the read grants.
func (s Set) Paths(write bool) []string {
	return s.arguments(func(c Capability) (string, bool) {
		p, writes, ok := c.Path()
		return p, ok && writes == write
	})
}

func (s Set) arguments(of func(Capability) (string, bool)) []string {
	var arguments []string
	for _, c := range s {
		if argument, ok := of(c); ok {
			arguments = append(arguments, argument)
		}
	}
	return arguments
}

// OpensHost is [Set.CoversHost] for a child's own connections, where a host without a port means port 443.
func (s Set) OpensHost(host string) bool {
	return s.anyHost(host, func(granted, wanted endpoint.Endpoint) bool { return granted.OrHTTPS().Covers(wanted.OrHTTPS()) })
}

// CoversHost reports whether one of the hosts in s includes host, which may carry a port. A grant without a port
// includes every port. [NetAny] does not count, because it is only for children that ask for it.
func (s Set) CoversHost(host string) bool { return s.anyHost(host, endpoint.Endpoint.Covers) }

func (s Set) anyHost(host string, covers func(granted, wanted endpoint.Endpoint) bool) bool {
	wanted, err := endpoint.Parse(host)
	return err == nil && slices.ContainsFunc(s.Hosts(), func(text string) bool {
		granted, err := endpoint.Parse(text)
		return err == nil && covers(granted, wanted)
	})
}
