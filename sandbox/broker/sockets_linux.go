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

func (c *call) forbid(access refusal.Access, target string) error {
	if !isProbe(target) {
		c.Report(refusal.Refusal{Access: access, Target: target, Protected: true})
	}
	return unix.EACCES
}

func (c *call) connect() error {
	to, err := c.address()
	switch {
	case err != nil:
		return err
	case to.abstract:
		return c.forbid(refusal.Connecting, to.path)
	case to.ip.IsValid():
		return c.connectLater(func(socket int) error { return c.Gateway.Connect(socket, to.ip) }, func() {})
	}
	file, err := c.locate(name{folder: unix.AT_FDCWD, path: to.path})
	if err != nil {
		return err
	}
	if !c.Layout.Own(file.path) {
		file.close()
		return c.forbid(refusal.Connecting, file.path)
	}
	return c.connectLater(func(socket int) error { return unix.Connect(socket, &unix.SockaddrUnix{Name: file.handle()}) }, file.close)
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

// bind only explains, and keeps a child from taking names that it cannot use.
// What keeps others out is listen.
func (c *call) bind() error {
	to, err := c.address()
	switch {
	case err != nil:
		return err
	case to.abstract:
		return c.forbid(refusal.Listening, to.path)
	case to.ip.IsValid() && to.ip.Port() == 0:
		return nil // connecting picks a port anyway
	case to.ip.IsValid():
		return c.forbid(refusal.Listening, to.ip.String())
	}
	socket, err := c.borrowSocket()
	if errors.Is(err, errCannotBorrow) {
		return c.listenAtOnce(to.path)
	} else if err != nil {
		return err
	}
	_ = unix.Close(socket)
	return errProceed
}

// listen allows a socket that has a path, which Landlock let the child make.
func (c *call) listen() error {
	socket, err := c.borrowSocket()
	if errors.Is(err, errCannotBorrow) {
		if strings.HasPrefix(c.protocol(), "UNIX") {
			return nil // see listenAtOnce
		}
		return c.forbid(refusal.Listening, "a TCP port")
	} else if err != nil {
		return err
	}
	defer unix.Close(socket)
	bound, err := unix.Getsockname(socket)
	if err != nil {
		return err
	}
	local, isUnix := bound.(*unix.SockaddrUnix)
	if !isUnix {
		return c.forbid(refusal.Listening, "a TCP port")
	}
	if local.Name == "" || local.Name[0] == '@' {
		return c.forbid(refusal.Listening, "an abstract socket")
	}
	return c.perform(func() error { return unix.Listen(socket, c.int(1)) })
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

// listenAtOnce binds and listens in one step, since the socket will be out of
// reach when the caller asks to listen.
func (c *call) listenAtOnce(path string) error {
	e, err := c.locateEntry(name{folder: unix.AT_FDCWD, path: path})
	if err != nil {
		return err
	}
	defer e.folder.close()
	if !c.mayChange(e, false) {
		return c.forbid(refusal.Listening, e.path())
	}
	socket, err := c.replaceSocket()
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if err := unix.Bind(socket, &unix.SockaddrUnix{Name: e.folder.handle() + "/" + e.name}); err != nil {
		return err
	}
	return unix.Listen(socket, unix.SOMAXCONN)
}

// CutRevoked ends the tree's direct connections that the gateway no longer
// allows. It reports false if one is out of its reach.
func (b *Broker) CutRevoked() bool {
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
