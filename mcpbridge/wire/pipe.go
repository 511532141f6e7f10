package wire

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pipeSize = 1 << 20

	// timeout is how long a large write may wait for a child to read it,
	// which is cheaper than copying it aside.
	timeout = 20 * time.Millisecond

	// heldTimeout allows for another launch, which holds all of Paddock's descriptors until it has executed.
	heldTimeout = 2 * time.Second
)

// AddProcessors raises GOMAXPROCS to two for each stream that is read at once. A goroutine that is
// blocked reading keeps its processor for a while, so the one that wakes next needs another, even on one CPU.
// This takes a millisecond, which is better spent while a child starts than before a list.
func AddProcessors(streams int) { runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2*streams)) }

// Pipes takes over this side of a child's standard streams. Reading from it
// blocks a thread, which wakes sooner than the runtime's poller does. Writing
// to it blocks nobody; broken is called, once, if the child has closed its end.
func Pipes(stdout, stdin *os.File, broken func()) (from *os.File, to *Spool, err error) {
	from, _, readErr := reopen(stdout, false)
	file, fd, writeErr := reopen(stdin, true)
	if err := errors.Join(readErr, writeErr); err != nil {
		_, _ = from.Close(), file.Close()
		return nil, nil, fmt.Errorf("taking over the server's pipes: %w", err)
	}
	return from, &Spool{file: file, fd: fd, broken: sync.OnceFunc(broken)}, nil
}

// reopen closes f and returns a duplicate, which is the only way to take a
// file out of the poller.
func reopen(f *os.File, nonblocking bool) (*os.File, int, error) {
	defer func() { _ = f.Close() }()
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, 0, err
	}
	err = unix.SetNonblock(fd, nonblocking)
	return os.NewFile(uintptr(fd), f.Name()), fd, err
}

// Widen lets a large message cross stream in few steps, if stream is a pipe
// and the user's allowance of pipe memory permits. By default that is 64 such pipes, after which
// every new pipe of that user is tiny, so a child's are widened only when they need it.
func Widen(stream any) {
	control(stream, func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, pipeSize) })
}

// HungUp reports whether stream is known to have no reader any more.
func HungUp(stream any) (gone bool) {
	control(stream, func(fd uintptr) { gone = otherEndClosed(fd) })
	return gone
}

// IfHeldOpen calls giveUp if something keeps the stdout of a process that is gone from ending.
// Any other stdout can be read to its end, however slowly.
func IfHeldOpen(stdout any, giveUp func()) {
	held := func() (open bool) {
		control(stdout, func(fd uintptr) { open = !otherEndClosed(fd) })
		return open
	}
	if held() {
		time.AfterFunc(heldTimeout, func() {
			if held() {
				giveUp()
			}
		})
	}
}

func otherEndClosed(fd uintptr) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, 0)
	return n > 0
}

func control(stream any, do func(fd uintptr)) {
	if f, ok := stream.(*os.File); ok {
		if raw, err := f.SyscallConn(); err == nil {
			_ = raw.Control(do)
		}
	}
}

// A Spool writes to a child that may have stopped reading. What the pipe will
// not take is kept, in order, until it does. Callers bound that by asking
// [Spool.Full] before each message.
type Spool struct {
	waiting atomic.Int64 // bytes in backlog, or being written from it
	broken  func()

	mu      sync.Mutex
	file    *os.File
	fd      int
	closed  bool
	wide    bool
	backlog []byte
}

// Full reports whether the child is too far behind to be sent more.
func (s *Spool) Full() bool { return s.waiting.Load() >= MaxMessage }

// Write sends or keeps all of p, unless the pipe is closed.
func (s *Spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, os.ErrClosed
	}
	if len(p) >= bufferSize && !s.wide {
		Widen(s.file)
		s.wide = true
	}
	rest := p
	if s.waiting.Load() == 0 {
		n, err := s.writeNow(p)
		if err != nil || n == len(p) {
			return n, err
		}
		rest = p[n:]
		go s.drain()
	}
	s.backlog = append(s.backlog, rest...)
	s.waiting.Add(int64(len(rest)))
	return len(p), nil
}

func (s *Spool) writeNow(p []byte) (n int, err error) {
	if len(p) <= bufferSize {
		n, err = unix.Write(s.fd, p)
	} else {
		_ = s.file.SetWriteDeadline(time.Now().Add(timeout))
		n, err = s.file.Write(p)
		_ = s.file.SetWriteDeadline(time.Time{})
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) || errors.Is(err, os.ErrDeadlineExceeded) {
		err = nil
	} else if err != nil {
		s.broken()
	}
	return max(n, 0), err
}

// drain writes the backlog until none is left. If the child has gone, that
// throws it away.
func (s *Spool) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.backlog) > 0 {
		chunk := s.backlog
		s.backlog = nil
		s.mu.Unlock()
		if _, err := s.file.Write(chunk); errors.Is(err, unix.EPIPE) {
			s.broken()
		}
		s.mu.Lock()
		s.waiting.Add(-int64(len(chunk)))
	}
}

// Close closes the pipe and drops the backlog. It may be called again.
func (s *Spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	return s.file.Close()
}
