package gateway

import (
	"bufio"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/capability/endpoint"
	"paddock/sandbox/refusal"
)

// MayListen reports whether the child may listen on a port, or on one that the
// kernel is to pick. If it may not, the refusal says what it lacks.
func (g *Gateway) MayListen(port uint16) (refusal.Refusal, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := refusal.Refusal{Access: refusal.Listening, Target: endpoint.Endpoint{Host: endpoint.Localhost, Port: port}.String()}
	if port == 0 || g.picked[port] { // a grant of this one would be of no use next time
		r.Target = refusal.AnyPort
	}
	return r, g.grants.allowsListening(port)
}

// Bind binds a child's TCP socket, and fails as the system call would.
func (g *Gateway) Bind(socket int, to netip.AddrPort) error {
	address, err := sockaddr(socket, to)
	if err == nil {
		err = unix.Bind(socket, address)
	}
	if err == nil && to.Port() == 0 {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.picked[LocalAddress(socket).Port()] = true
	}
	return err
}

// Listen has a child's TCP socket listen, for this machine alone.
func (g *Gateway) Listen(socket, backlog int) error {
	// Unlike a loopback address, the device serves both IPv4 and IPv6. Changing it takes a capability.
	if device, _ := unix.GetsockoptString(socket, unix.SOL_SOCKET, unix.SO_BINDTODEVICE); device != "lo" {
		if err := unix.BindToDevice(socket, "lo"); err != nil {
			return err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || !g.grants.allowsListening(LocalAddress(socket).Port()) {
		return unix.EACCES
	}
	if err := g.listeners.add(socket, endpoint.Endpoint{}); err != nil {
		return err
	}
	if err := unix.Listen(socket, backlog); err != nil {
		return err
	}
	g.usedPorts[LocalAddress(socket).Port()] = true
	return nil
}

// Listens reports whether [Gateway.Listen] has served the socket with this inode.
func (g *Gateway) Listens(inode uint64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.listeners.peers[inode] != nil
}

// UseSocket reports whether the child may connect to the unix socket at a real path, and notes that it does.
func (g *Gateway) UseSocket(path string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	granted := slices.Contains(g.grants.Sockets, path)
	if granted {
		g.usedSockets[path] = true
	}
	return granted
}

// UsedRevoked reports whether the child has used a port or unix socket that is no longer
// granted. The connections that it got in those ways are not tracked, so they cannot be cut.
func (g *Gateway) UsedRevoked() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for port := range g.usedPorts {
		if !g.grants.allowsListening(port) {
			return true
		}
	}
	for path := range g.usedSockets {
		if !slices.Contains(g.grants.Sockets, path) {
			return true
		}
	}
	return false
}

// An owner is who listens on a port.
type owner int

const (
	nobody owner = iota
	theChild
	another // alone, or beside the child on another address
)

func (g *Gateway) whoListens(port uint16) owner {
	inodes, err := listenersOn(port)
	if err != nil {
		return another
	} else if len(inodes) == 0 {
		return nobody
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.listeners.prune()
	if slices.ContainsFunc(inodes, func(inode uint64) bool { return g.listeners.peers[inode] == nil }) {
		return another
	}
	return theChild
}

// isOwn reports whether the child would connect to itself, which takes no grant.
func (g *Gateway) isOwn(to endpoint.Endpoint) bool {
	g.mu.Lock()
	used := g.usedPorts[to.Port]
	g.mu.Unlock()
	return used && to.IsLocal() && g.whoListens(to.Port) == theChild
}

// listenersOn returns the inodes of this machine's sockets that listen on a TCP port.
func listenersOn(port uint16) (inodes []uint64, _ error) {
	const local, state, inode, listening = 1, 3, 9, "0A"
	suffix := fmt.Sprintf(":%04X", port)
	for i, table := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		file, err := os.Open(table)
		if i > 0 && os.IsNotExist(err) { // a kernel without IPv6
			break
		} else if err != nil {
			return nil, err
		}
		defer file.Close()
		lines := bufio.NewScanner(file)
		lines.Scan() // the heading
		for lines.Scan() {
			fields := strings.Fields(lines.Text())
			if len(fields) <= inode || fields[state] != listening { // listeners come first
				break
			}
			if number, _ := strconv.ParseUint(fields[inode], 10, 64); strings.HasSuffix(fields[local], suffix) {
				inodes = append(inodes, number)
			}
		}
		if err := lines.Err(); err != nil {
			return nil, err
		}
	}
	return inodes, nil
}
