package ops

import (
	"fmt"
	"strings"

	"paddock/capability"
	"paddock/supervisor/state"
)

// ParseCapability reads a capability as typed in a shell, where a path may be relative.
func ParseCapability(text string) (capability.Capability, error) {
	for _, prefix := range []string{"fs:read:", "fs:write:"} {
		if path, ok := strings.CutPrefix(text, prefix); ok && strings.HasPrefix(path, ".") {
			return capability.Parse(prefix + state.Absolute(path))
		}
	}
	return capability.Parse(text)
}

// ParseCapabilities is [ParseCapability] for several.
func ParseCapabilities(texts []string) (set capability.Set, _ error) {
	for _, text := range texts {
		c, err := ParseCapability(text)
		if err != nil {
			return nil, err
		}
		set = set.With(c)
	}
	return set, nil
}

// ParseHosts reads the hosts that a person lets a build reach.
func ParseHosts(texts []string) (hosts []string, _ error) {
	for _, text := range texts {
		host, err := capability.ParseHost(text)
		if err != nil {
			return nil, fmt.Errorf("the host %.100q: %w", text, err)
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}
