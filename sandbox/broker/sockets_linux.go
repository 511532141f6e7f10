package broker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/sandbox/proctree"
	"paddock/sandbox/refusal"
)

// address is a decoded struct sockaddr.
type address struct {
	ip       netip.AddrPort // valid for the Internet families
	path     string         // a unix socket's path, or its abstract name after an @
	abstract bool
	netlink  bool
}

func parseAddress(raw []byte) (address, error) {
	if len(raw) < 2 {
		return address{}, unix.EINVAL
	}
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_INET && len(raw) >= unix.SizeofSockaddrInet4:
		return address{ip: netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), binary.BigEndian.Uint16(raw[2:]))}, nil
	case family == unix.AF_INET6 && len(raw) >= 24:
		return address{ip: netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])), binary.BigEndian.Uint16(raw[2:]))}, nil
	case family == unix.AF_NETLINK:
		return address{netlink: true}, nil
	case family == unix.AF_UNIX && len(raw) > 2 && raw[2] == 0:
		return address{path: "@" + string(bytes.TrimRight(raw[3:], "\x00")), abstract: true}, nil
	case family == unix.AF_UNIX:
		path, _, _ := bytes.Cut(raw[2:], []byte{0})
		return address{path: string(path)}, nil
	}
	return address{}, unix.EAFNOSUPPORT
}

// address reads the second and third arguments of connect and bind.
func (c *call) address() (address, error) {
	const maxSize = 128
	size := c.int(2)
	if size < 0 || size > maxSize {
		return address{}, unix.EINVAL
	}
	if err := c.read(c.args[1], c.buffer[:size]); err != nil {
		return address{}, err
	}
	return parseAddress(c.buffer[:size])
}

// forbid refuses an act about which nobody is asked.
func (c *call) forbid(access refusal.Access, target, reason string) error {
	c.Asker.Report(refusal.Refusal{Access: access, Target: target, Protected: true, Reason: reason})
	return unix.EACCES
}

// askAndRetry holds the call. If the act is allowed, the call is decided again with the new grant.
func (c *call) askAndRetry(r refusal.Refusal) error {
	return c.hold(r, func(c *call) error {
		c.Gateway.Allow(r)
		return c.dispatch()
	})
}

func (c *call) connect() error {
	to, err := c.address()
	switch {
	case err != nil:
		return err
	case to.netlink:
		return nil // it can talk only to the kernel anyway
	case to.abstract:
		return c.forbid(refusal.Connecting, to.path, abstractReason)
	case !to.ip.IsValid():
		return c.connectUnix(to.path)
	case !c.isTCP():
		return unix.EACCES
	}
	if question, worthAsking := c.Gateway.Question(to.ip); worthAsking {
		return c.askAndRetry(question)
	}
	return c.connectLater(func(socket int) error { return c.Gateway.Connect(socket, to.ip) }, func() {})
}

// connectLater connects the caller's socket on another thread, since it may block.
func (c *call) connectLater(connect func(socket int) error, release func()) error {
	socket, err := c.borrowSocket()
	if errors.Is(err, errCannotBorrow) {
		socket, err = c.replaceSocket()
	}
	if err != nil {
		release()
		return err
	}
	c.connecting <- struct{}{}
	waiting := &call{Broker: c.Broker, notification: c.notification}
	go func() {
		defer func() { <-waiting.connecting }()
		err := withoutCapabilities(func() error { return waiting.perform(func() error { return connect(socket) }) })
		_ = unix.Close(socket)
		release()
		waiting.respond(err)
	}()
	return errAnswered
}

// errCannotBorrow is the case in Docker, whose filter refuses pidfd_getfd.
var errCannotBorrow = errors.New("a child's descriptors cannot be copied here")

// borrow returns a copy of a process's descriptor.
func borrow(pid, fd int) (int, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err == nil {
		defer unix.Close(pidfd)
		fd, err = unix.PidfdGetfd(pidfd, fd, 0)
	}
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		return -1, errCannotBorrow
	}
	return fd, err
}

func (c *call) borrowSocket() (int, error) { return borrow(c.process(), c.int(0)) }

func (c *call) protocol() string {
	var protocol [32]byte
	_, _ = unix.Getxattr(c.proc("fd/"+strconv.Itoa(c.int(0))), "system.sockprotoname", protocol[:])
	return unix.ByteSliceToString(protocol[:])
}

// isTCP tells a TCP socket from the one that a child gets in place of a UDP socket.
func (c *call) isTCP() bool { return strings.HasPrefix(c.protocol(), "TCP") }

// replaceSocket puts a new socket of the same kind in place of the caller's, and
// returns it. Options that the caller had set are lost.
func (c *call) replaceSocket() (int, error) {
	family, kind := unix.AF_UNIX, unix.SOCK_STREAM
	switch c.protocol() {
	case "TCP":
		family = unix.AF_INET
	case "TCPv6":
		family = unix.AF_INET6
	case "UNIX":
		kind = unix.SOCK_SEQPACKET
	case "UNIX-STREAM":
	default:
		return -1, unix.ENOTSOCK
	}
	flags := proctree.OpenFlags(int(c.thread), c.int(0))
	socket, err := unix.Socket(family, kind|flags&unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if _, err := c.install(socket, c.int(0), flags); err != nil {
		_ = unix.Close(socket)
		return -1, err
	}
	return socket, nil
}

// CutRevoked ends the tree's direct connections that the gateway no longer
// allows. It reports false if one is out of its reach.
func (b *Broker) CutRevoked() bool {
	if b.Gateway.UsedRevoked() {
		return false
	}
	const attempts = 5 // a socket may be on its way from one process to another
	for range attempts {
		revoked := b.Gateway.Revoked()
		if len(revoked) == 0 {
			return true
		}
		for _, pid := range b.Tree.Members() {
			proctree.Descriptors(pid, func(fd int, file *unix.Stat_t) {
				if revoked[file.Ino] {
					b.cut(pid, fd, revoked)
				}
			})
		}
	}
	return len(b.Gateway.Revoked()) == 0
}

func (b *Broker) cut(pid, fd int, revoked map[uint64]bool) {
	socket, err := borrow(pid, fd)
	if err != nil {
		return
	}
	defer unix.Close(socket)
	var stat unix.Stat_t
	if unix.Fstat(socket, &stat) == nil && revoked[stat.Ino] {
		b.Gateway.Cut(socket, stat.Ino)
	}
}
