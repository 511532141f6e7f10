package gateway

import (
	"errors"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"paddock/capability/endpoint"
)

func connect(socket int, to netip.AddrPort) error {
	address, err := sockaddr(socket, to)
	if err != nil {
		return err
	}
	return unix.Connect(socket, address)
}

// sockaddr returns an address in the socket's own family.
func sockaddr(socket int, to netip.AddrPort) (unix.Sockaddr, error) {
	family, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	switch host := to.Addr().Unmap(); {
	case err != nil:
		return nil, err
	case family == unix.AF_INET6:
		return &unix.SockaddrInet6{Addr: host.As16(), Port: int(to.Port())}, nil
	case family == unix.AF_INET && host.Is4():
		return &unix.SockaddrInet4{Addr: host.As4(), Port: int(to.Port())}, nil
	}
	return nil, unix.EAFNOSUPPORT
}

// LocalAddress returns where a socket is bound. That is not valid unless the socket is an Internet one.
func LocalAddress(socket int) netip.AddrPort {
	address, _ := unix.Getsockname(socket)
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

// sever resets a connection for everyone who holds its socket. A shutdown must not
// come first: it can close the socket with no error, and Go's Dial then waits for ever.
func sever(socket int) error {
	nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere))
	if errno != 0 { // some kernels refuse while a thread waits on the socket
		return unix.Shutdown(socket, unix.SHUT_RDWR)
	}
	return nil
}

// openSockets remembers where a child's own sockets lead, without keeping them
// open. An epoll set drops a socket when its last holder does, so it knows even
// of one that the child has hidden in a message to itself.
type openSockets struct {
	epoll int // valid once peers is not nil
	// peers has every address tried with a socket: any of them may be the one that took.
	peers   map[uint64][]endpoint.Endpoint
	pruneAt int
}

func (d *openSockets) add(socket int, to endpoint.Endpoint) (err error) {
	if d.peers == nil {
		if d.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
			return err
		}
		d.peers = map[uint64][]endpoint.Endpoint{}
	}
	if len(d.peers) > d.pruneAt {
		d.prune()
		d.pruneAt = 2*len(d.peers) + 64
	}
	var stat unix.Stat_t
	if err := unix.Fstat(socket, &stat); err != nil {
		return err
	}
	if err := unix.EpollCtl(d.epoll, unix.EPOLL_CTL_ADD, socket, &unix.EpollEvent{}); err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	const maxTries = 64
	if tried := d.peers[stat.Ino]; len(tried) >= maxTries {
		return unix.ENOBUFS
	} else if !slices.Contains(tried, to) {
		d.peers[stat.Ino] = append(tried, to)
	}
	return nil
}

// prune forgets the sockets that have been closed.
func (d *openSockets) prune() {
	if len(d.peers) == 0 {
		return
	}
	info, err := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(d.epoll))
	if err != nil {
		return
	}
	open := map[uint64]bool{}
	for field := range strings.FieldsSeq(string(info)) {
		if digits, found := strings.CutPrefix(field, "ino:"); found {
			inode, _ := strconv.ParseUint(digits, 16, 64)
			open[inode] = true
		}
	}
	maps.DeleteFunc(d.peers, func(inode uint64, _ []endpoint.Endpoint) bool { return !open[inode] })
}

func (d *openSockets) close() {
	if d.peers != nil {
		_ = unix.Close(d.epoll)
		d.peers = nil
	}
}
