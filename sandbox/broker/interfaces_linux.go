package broker

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// socket makes the two kinds of socket with which programs list network interfaces.
// The filter sends no others here.
func (c *call) socket() error {
	flags := c.int(1) & (unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC)
	if c.int(0) == unix.AF_NETLINK {
		return c.give(flags, func() (int, error) { return interfaceSocket(flags) })
	}
	// A UDP socket could send anywhere. This one cannot, and still takes the ioctls that describe interfaces.
	return c.give(flags, func() (int, error) { return unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|flags|unix.SOCK_CLOEXEC, 0) })
}

// interfaceSocket returns a routing socket that tells only of interfaces and their addresses.
// The rest, such as the hardware addresses of neighbours, would say where the machine is.
func interfaceSocket(flags int) (int, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|flags|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return -1, err
	}
	const typeOffset, whole = 4, 1 << 30
	program := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_H | unix.BPF_ABS, K: typeOffset}}
	passed := []uint16{unix.RTM_NEWLINK, unix.RTM_NEWADDR, unix.NLMSG_DONE, unix.NLMSG_ERROR}
	for i, kind := range passed {
		asLoaded := binary.BigEndian.Uint16(binary.NativeEndian.AppendUint16(nil, kind))
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(asLoaded), Jt: uint8(len(passed) - i)})
	}
	// Any other answer is cut to its header. If it were dropped, its reader would wait for ever.
	program = append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.NLMSG_HDRLEN}, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: whole})
	err = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})
	if err == nil {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_LOCK_FILTER, 1)
	}
	if err == nil {
		err = unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK})
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}
