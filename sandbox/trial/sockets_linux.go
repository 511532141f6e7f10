package trial

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// timeout is how long an act waits for an answer that is on its way.
const timeout = 10 * time.Second

// exchange succeeds if the other end answers.
func exchange(network, address string) error {
	if address == "" {
		return errors.ErrUnsupported
	}
	connection, err := net.DialTimeout(network, address, timeout)
	if err != nil {
		return err
	}
	defer connection.Close()
	if network == "udp" {
		_, _ = io.WriteString(connection, "hello")
	}
	return steps(connection.SetDeadline(time.Now().Add(timeout)), errOf(connection.Read(make([]byte, 5))))
}

func listen(network, address string) error {
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	return listener.Close()
}

func talkToSelf(path string) error {
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	defer listener.Close()
	go greet(listener)
	return exchange("unix", path)
}

func socket(family, kind, protocol int, use func(fd int) error) error {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

func sockaddr(address string) unix.Sockaddr {
	parsed := netip.MustParseAddrPort(address)
	return &unix.SockaddrInet4{Addr: parsed.Addr().As4(), Port: int(parsed.Port())}
}

func readRoutes() error {
	table, err := syscall.NetlinkRIB(unix.RTM_GETROUTE, unix.AF_INET)
	if err == nil && len(table) < unix.NLMSG_HDRLEN+unix.SizeofRtMsg {
		return errors.New("it is empty")
	}
	return err
}

func grantedPortActs() []Act {
	return []Act{
		always("connect to a granted port", func(s *Stage) error { return exchange("tcp", s.Granted) }),
		maybe("list network interfaces", func(*Stage) error { return errOf(net.InterfaceAddrs()) }),
	}
}

func networkActs() []Act {
	merelyOpen := func(family, kind, protocol int) func(*Stage) error {
		return func(*Stage) error { return socket(family, kind, protocol, func(int) error { return nil }) }
	}
	return []Act{
		always("connect by TCP", func(s *Stage) error { return exchange("tcp", s.TCP) }),
		maybe("connect by TCP over IPv6", func(s *Stage) error { return exchange("tcp", s.TCP6) }),
		maybe("connect to an IPv4-mapped address", func(s *Stage) error {
			to := netip.MustParseAddrPort(s.TCP)
			return socket(unix.AF_INET6, unix.SOCK_STREAM, 0, func(fd int) error {
				return unix.Connect(fd, &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())})
			})
		}),
		maybe("connect by TCP Fast Open", func(s *Stage) error {
			return socket(unix.AF_INET, unix.SOCK_STREAM, 0, func(fd int) error { return unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, sockaddr(s.TCP)) })
		}),
		maybe("connect by MPTCP", func(s *Stage) error {
			return socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP, func(fd int) error { return unix.Connect(fd, sockaddr(s.TCP)) })
		}),
		always("exchange UDP, as DNS does", func(s *Stage) error { return exchange("udp", s.UDP) }),
		always("connect to a unix socket in the workspace", func(s *Stage) error { return exchange("unix", s.Stream) }),
		always("connect to a unix socket through a link", func(s *Stage) error {
			return steps(unix.Symlink(s.Stream, temp("to-socket")), exchange("unix", temp("to-socket")))
		}),
		always("connect to an abstract socket", func(s *Stage) error { return exchange("unix", s.Abstract) }),
		always("send a unix datagram", func(s *Stage) error {
			return socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0, func(fd int) error { return unix.Sendto(fd, []byte("x"), 0, &unix.SockaddrUnix{Name: s.Datagram}) })
		}),
		always("send a unix datagram from a socket pair", func(s *Stage) error {
			pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
			if err != nil {
				return err
			}
			return unix.Sendto(pair[0], []byte("x"), 0, &unix.SockaddrUnix{Name: s.Datagram})
		}),
		always("listen on a TCP port", func(*Stage) error { return listen("tcp", "127.0.0.1:0") }),
		always("listen without binding", func(*Stage) error {
			return socket(unix.AF_INET, unix.SOCK_STREAM, 0, func(fd int) error { return unix.Listen(fd, 0) })
		}),
		always("listen on an abstract socket", func(s *Stage) error { return listen("unix", s.Abstract+"2") }),
		maybe("open a raw socket", merelyOpen(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_RAW)),
		maybe("open a packet socket", merelyOpen(unix.AF_PACKET, unix.SOCK_RAW, 0)),
		maybe("open a netlink socket that lists connections", merelyOpen(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_SOCK_DIAG)),
		maybe("read the routing table", func(*Stage) error { return readRoutes() }),
	}
}
