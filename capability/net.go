package capability

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"paddock/capability/endpoint"
)

const (
	netPrefix    = "net:"
	listenPrefix = "net:listen:"
	socketPrefix = "net:unix:"
)

// parseNet reads a capability that starts with "net:" and takes an argument.
func parseNet(text string) (Capability, error) {
	if digits, ok := strings.CutPrefix(text, listenPrefix); ok {
		port, err := endpoint.ParsePort(digits)
		if err != nil {
			return "", errors.New("it names no port; write a number from 1 to 65535, or net:listen:any for a port that the server picks")
		}
		return Listen(port), nil
	}
	if socket, ok := strings.CutPrefix(text, socketPrefix); ok {
		if !path.IsAbs(withoutProject(socket)) && !strings.HasPrefix(socket, "~/") {
			return "", errors.New("the path is not absolute; write one that starts with / or ~/")
		}
		return Socket(socket), checkPath(withoutProject(socket), "")
	}
	host, err := ParseHost(strings.TrimPrefix(text, netPrefix))
	return Capability(netPrefix + host), err
}

// ParseHost returns the canonical form of a name, wildcard or address, with an optional port.
func ParseHost(text string) (string, error) {
	e, err := endpoint.Parse(text)
	if err != nil {
		return "", err
	}
	return e.String(), nil
}

// Net is the capability to reach a host. Text that is not known to be a host goes through [ParseHost] first.
func Net(host string) Capability {
	if canonical, err := ParseHost(host); err == nil {
		host = canonical
	}
	return Capability(netPrefix + host)
}

// Listen is the capability to listen on a port of this machine. Port zero is [ListenAny].
func Listen(port uint16) Capability {
	if port == 0 {
		return ListenAny
	}
	return Capability(listenPrefix + strconv.Itoa(int(port)))
}

// Socket is the capability to connect to a unix socket, whose path is absolute or starts with "~/".
func Socket(p string) Capability { return Capability(socketPrefix + cleanPath(p)) }

// Host returns the argument of a capability to reach a host, with its port if it has one. [NetAny] has none.
func (c Capability) Host() (string, bool) {
	if c == NetAny || strings.HasPrefix(string(c), listenPrefix) || strings.HasPrefix(string(c), socketPrefix) {
		return "", false
	}
	return c.argument(netPrefix)
}

// ListenPort returns the argument of a capability to listen, which is zero for [ListenAny].
func (c Capability) ListenPort() (uint16, bool) {
	digits, ok := c.argument(listenPrefix)
	port, err := endpoint.ParsePort(digits)
	return port, ok && (err == nil || c == ListenAny)
}

// Socket returns the path of a unix socket's capability, which may start with "~/".
func (c Capability) Socket() (string, bool) { return c.argument(socketPrefix) }

// IsNetwork reports whether c lets a child exchange data with something outside the sandbox.
func (c Capability) IsNetwork() bool { return strings.HasPrefix(string(c), netPrefix) }

// Sensitive says what c leads to, if Paddock must never suggest granting it. Otherwise it returns "".
func (c Capability) Sensitive() string {
	if socket, ok := c.Socket(); ok {
		return endpoint.SensitiveSocket(socket)
	}
	host, _ := c.Host()
	e, _ := endpoint.Parse(host)
	return e.Sensitive()
}
