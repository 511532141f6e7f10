package broker

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/sandbox/gateway"
	"paddock/sandbox/refusal"
)

// bind keeps a child from taking names that it cannot use. What keeps others out is listen.
func (c *call) bind() error {
	to, err := c.address()
	switch {
	case err != nil:
		return err
	case to.netlink:
		return nil // see socket
	case to.abstract:
		return c.forbid(refusal.Listening, to.path, abstractReason)
	case to.ip.IsValid():
		return c.bindTCP(to.ip)
	}
	return c.bindUnix(to.path)
}

func (c *call) bindTCP(to netip.AddrPort) error {
	if !c.isTCP() {
		return unix.EACCES
	}
	lacking, granted := c.Gateway.MayListen(to.Port())
	host := to.Addr().Unmap()
	local := host.IsLoopback() || host.IsUnspecified()
	switch {
	case to.Port() == 0 && (!local || !granted && !c.Asker.CanAsk()):
		return nil // it can only go on to connect, which picks a port anyway
	case !local:
		return c.forbid(refusal.Listening, to.String(), "a child can listen only on localhost")
	case to.Port() != 0 && !granted:
		return c.askAndRetry(lacking)
	}
	socket, err := c.borrowSocket()
	if errors.Is(err, errCannotBorrow) {
		if to.Port() == 0 {
			return nil
		}
		return c.listenAnew(to)
	} else if err != nil {
		return err
	}
	defer unix.Close(socket)
	return c.perform(func() error { return c.Gateway.Bind(socket, to) })
}

func (c *call) listen() error {
	socket, err := c.borrowSocket()
	if errors.Is(err, errCannotBorrow) {
		return c.listenOutOfReach()
	} else if err != nil {
		return err
	}
	defer unix.Close(socket)
	bound, err := unix.Getsockname(socket)
	if err != nil {
		return err
	}
	if local, isUnix := bound.(*unix.SockaddrUnix); isUnix {
		return c.listenUnix(socket, local.Name)
	}
	local := gateway.LocalAddress(socket)
	if !local.IsValid() {
		return unix.EOPNOTSUPP
	}
	if lacking, granted := c.Gateway.MayListen(local.Port()); !granted {
		return c.askAndRetry(lacking)
	}
	return c.perform(func() error { return c.Gateway.Listen(socket, c.int(1)) })
}

// listenOutOfReach serves a socket that cannot be borrowed. One that was bound to a name listens already.
func (c *call) listenOutOfReach() error {
	var file unix.Stat_t
	if err := unix.Stat(c.proc("fd/"+strconv.Itoa(c.int(0))), &file); err != nil {
		return unix.EBADF
	}
	if strings.HasPrefix(c.protocol(), "UNIX") || c.Gateway.Listens(file.Ino) {
		return nil
	}
	if lacking, granted := c.Gateway.MayListen(0); !granted {
		return c.askAndRetry(lacking)
	}
	return c.listenAnew(netip.AddrPort{})
}

// listenAnew replaces the caller's socket with one that listens, at an address if that is valid.
func (c *call) listenAnew(at netip.AddrPort) error {
	socket, err := c.replaceSocket()
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if at.IsValid() {
		_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) // as nearly every server had asked
		if err := c.Gateway.Bind(socket, at); err != nil {
			return err
		}
	}
	return c.Gateway.Listen(socket, unix.SOMAXCONN)
}
