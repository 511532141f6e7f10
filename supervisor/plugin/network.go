package plugin

// ListenPorts returns the ports on which a child may listen. Zero stands for all.
func (p *Plugin) ListenPorts(child Child) (ports []uint16) {
	for _, c := range p.Grants {
		if port, ok := c.ListenPort(); ok && child.Kind == Server {
			ports = append(ports, port)
		}
	}
	return ports
}

// Sockets returns where each unix socket that a child may connect to led when it was granted.
func (p *Plugin) Sockets(child Child) (paths []string) {
	for _, c := range p.Grants {
		if _, ok := c.Socket(); ok && child.Kind == Server && p.Targets[c] != "" {
			paths = append(paths, p.Targets[c])
		}
	}
	return paths
}
