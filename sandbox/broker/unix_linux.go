package broker

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"paddock/capability/endpoint"
	"paddock/sandbox/fsrules"
	"paddock/sandbox/refusal"
)

const (
	abstractReason = "an abstract socket has no path that could be granted"
	// maxOwnSockets bounds the descriptors that a child's sockets outside its HOME and TMPDIR cost Paddock.
	maxOwnSockets = 64
)

// connectUnix connects to a socket that is the child's own, or is granted.
func (c *call) connectUnix(path string) error {
	file, err := c.locate(name{folder: unix.AT_FDCWD, path: path})
	if err != nil {
		return err
	}
	if c.Layout.Own(file.path) || c.ownSockets.has(file) || c.Gateway.UseSocket(file.path) {
		return c.connectLater(func(socket int) error { return unix.Connect(socket, &unix.SockaddrUnix{Name: file.handle()}) }, file.close)
	}
	defer file.close()
	switch what := endpoint.SensitiveSocket(file.path); {
	case isProbe(file.path):
		return unix.EACCES
	case what != "":
		return c.forbid(refusal.Connecting, file.path, "that is "+what)
	case c.Layout.Protected(fsrules.Read, file.path):
		return c.forbid(refusal.Connecting, file.path, "that path is protected")
	case isAbandoned(file):
		return unix.ECONNREFUSED // by which a server knows that it may take the name again
	}
	return c.askAndRetry(refusal.Refusal{Access: refusal.Connecting, Target: file.path})
}

// isAbandoned reports whether no socket is bound to a file. A listener does not notice a datagram socket's attempt.
func isAbandoned(file held) bool {
	probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(probe)
	return errors.Is(unix.Connect(probe, &unix.SockaddrUnix{Name: file.handle()}), unix.ECONNREFUSED)
}

// bindUnix makes a socket's file, which takes the same right as making any other.
func (c *call) bindUnix(path string) error {
	n := name{folder: unix.AT_FDCWD, path: path}
	socket, err := c.borrowSocket()
	if errors.Is(err, errCannotBorrow) {
		return c.listenUnixAnew(n)
	} else if err != nil {
		return err
	}
	defer unix.Close(socket)
	return c.makeEntry(n, false, func(e entry) error { return c.bindTo(socket, e) })
}

// bindTo binds for the child. The socket's name then leads through a descriptor that is closed, so its path is noted.
func (c *call) bindTo(socket int, e entry) error {
	_ = unix.Fchmod(socket, c.masked(0o777)) // the file takes the socket's mode
	if err := unix.Bind(socket, &unix.SockaddrUnix{Name: e.folder.handle() + "/" + e.name}); err != nil {
		return err
	}
	c.ownSockets.bound(e.path())
	return nil
}

// listenUnixAnew binds and listens in one step, since the socket will be out of
// reach when the caller asks to listen.
func (c *call) listenUnixAnew(n name) error {
	e, err := c.locateEntry(n)
	if err != nil {
		return err
	}
	defer e.folder.close()
	if !c.mayChange(e, false) {
		return c.refuseChange(e, unix.EACCES)
	}
	socket, err := c.replaceSocket()
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if err := c.bindTo(socket, e); err != nil {
		return err
	}
	return c.listenAndRecord(socket, unix.SOMAXCONN, e.path())
}

// listenUnix allows a socket that has a path, which the child was allowed to make.
func (c *call) listenUnix(socket int, path string) error {
	if path == "" || path[0] == '@' {
		return c.forbid(refusal.Listening, "an abstract socket", abstractReason)
	}
	return c.perform(func() error { return c.listenAndRecord(socket, c.int(1), c.ownSockets.pathOf(path)) })
}

// listenAndRecord listens, and records the socket's file as one that the child may connect to.
func (c *call) listenAndRecord(socket, backlog int, path string) error {
	if err := unix.Listen(socket, backlog); err != nil {
		return err
	}
	file, err := c.locate(name{folder: unix.AT_FDCWD, path: path})
	if err != nil {
		return nil
	}
	if !c.Layout.Own(file.path) && c.Layout.Allows(fsrules.Write, file.path) && !c.ownSockets.has(file) && leadsTo(file, socket) {
		c.ownSockets.add(file)
	} else {
		file.close()
	}
	return nil
}

// leadsTo reports whether a connection to the file arrives at the listener. The name
// proves nothing, since the child can put someone else's socket in its place.
func leadsTo(file held, listener int) bool {
	kind, _ := unix.GetsockoptInt(listener, unix.SOL_SOCKET, unix.SO_TYPE)
	probe, err := unix.Socket(unix.AF_UNIX, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(probe)
	// An empty name has the kernel choose an abstract one, which no child can take.
	if unix.Bind(probe, &unix.SockaddrUnix{}) != nil || unix.Connect(probe, &unix.SockaddrUnix{Name: file.handle()}) != nil {
		return false
	}
	if waiting, _ := unix.Poll([]unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}, 0); waiting != 1 {
		return false
	}
	// A child that takes the connection first must not block the broker for ever.
	defer time.AfterFunc(5*time.Second, func() { _ = unix.Shutdown(listener, unix.SHUT_RDWR) }).Stop()
	accepted, peer, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
	if err != nil {
		return false
	}
	defer unix.Close(accepted)
	ours, _ := unix.Getsockname(probe)
	from, _ := peer.(*unix.SockaddrUnix)
	named, _ := ours.(*unix.SockaddrUnix)
	return from != nil && named != nil && from.Name == named.Name
}

// ownSockets are the files of the latest sockets that a child has listened on in granted folders.
// Each is held open, so that no other file can get its inode.
type ownSockets struct {
	mu        sync.Mutex
	files     []held
	lastBound map[string]string // the paths that the broker bound, by their last element
}

func (o *ownSockets) bound(path string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lastBound == nil || len(o.lastBound) >= maxOwnSockets {
		o.lastBound = map[string]string{}
	}
	o.lastBound[filepath.Base(path)] = path
}

// pathOf returns where a socket with this name is likely to be.
func (o *ownSockets) pathOf(name string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if byBroker, _ := filepath.Match("/proc/self/fd/*/*", name); byBroker && o.lastBound[filepath.Base(name)] != "" {
		return o.lastBound[filepath.Base(name)]
	}
	return name
}

func (o *ownSockets) add(file held) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.files) == maxOwnSockets {
		i := max(0, slices.IndexFunc(o.files, func(f held) bool { return !f.isAt(f.path) })) // one that is gone, or the oldest
		o.files[i].close()
		o.files = slices.Delete(o.files, i, i+1)
	}
	o.files = append(o.files, file)
}

func (o *ownSockets) has(file held) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	var wanted, own unix.Stat_t
	return len(o.files) > 0 && unix.Fstat(file.fd, &wanted) == nil && slices.ContainsFunc(o.files, func(f held) bool {
		return unix.Fstat(f.fd, &own) == nil && own.Dev == wanted.Dev && own.Ino == wanted.Ino
	})
}

func (o *ownSockets) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, file := range o.files {
		file.close()
	}
	o.files = nil
}
