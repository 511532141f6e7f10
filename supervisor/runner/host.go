package runner

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock/capability/host"
	"paddock/sandbox"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// caller returns the gate as one child meets it. What it refuses and changes goes in that child's journal.
func (g *Group) caller(j *journal) host.Caller {
	backends := g.backends().Backends
	backends.Programs = programs{j}
	return host.Caller{
		Backends: backends,
		Standing: func() host.Standing {
			snapshot := g.Plugin()
			return host.Standing{API: snapshot.Manifest.API, Grants: snapshot.Grants, Trial: snapshot.Trial}
		},
		Ask:     j.holdCall,
		Refused: j.refusedCall,
		Changed: j.changed,
	}
}

// hostGate returns where a child's calls go.
func (j *journal) hostGate() host.Gate {
	if j.gate != nil {
		return j.gate
	}
	caller := j.group.caller(j)
	return caller.Call
}

// A hostLine is Paddock's end of a child's descriptor 3.
type hostLine struct {
	cancel  context.CancelFunc
	serving sync.WaitGroup
}

// offerHost gives a command descriptor 3, if it has the host API. The caller closes command.Extra after the launch.
func (g *Group) offerHost(child plugin.Child, command *sandbox.Command, j *journal) (*hostLine, error) {
	if !child.HostAPI {
		return nil, nil
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	command.Extra = []*os.File{theirs}
	ctx, cancel := context.WithCancel(context.Background())
	line := &hostLine{cancel: cancel}
	line.serving.Go(func() {
		if socket := awaitRequest(ctx, ours); socket != nil {
			defer socket.Close()
			defer shutDownAfter(ctx, socket)()
			j.hostGate().Serve(ctx, socket)
		}
	})
	return line, nil
}

// socketPair returns one end for the runtime's poller, and one that blocks, as a shell expects.
func socketPair() (ours, theirs *os.File, _ error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	_ = syscall.SetNonblock(pair[0], true) // it cannot fail on a new socket
	return os.NewFile(uintptr(pair[0]), "host"), os.NewFile(uintptr(pair[1]), "host"), nil
}

// awaitRequest closes polled. If the child says anything at all, it returns the
// socket outside the poller, where a read wakes sooner but holds a thread.
func awaitRequest(ctx context.Context, polled *os.File) (blocking *os.File) {
	defer polled.Close()
	defer shutDownAfter(ctx, polled)()
	raw, _ := polled.SyscallConn() // it fails only for a nil file
	_ = raw.Read(func(fd uintptr) bool {
		n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		if n > 0 && syscall.SetNonblock(int(fd), false) == nil {
			if copied, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0); err == nil {
				blocking = os.NewFile(uintptr(copied), polled.Name())
			}
		}
		return !errors.Is(err, syscall.EAGAIN)
	}) // after any failure the child finds its descriptor closed
	return blocking
}

// shutDownAfter ends a socket's reads and writes when ctx ends. What has arrived can still be read.
func shutDownAfter(ctx context.Context, socket *os.File) (stop func() bool) {
	return context.AfterFunc(ctx, func() {
		raw, _ := socket.SyscallConn()                                                         // as above
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) }) // it may be closed already
	})
}

// close returns when what the child had already sent is dealt with, and its slow calls are stopped.
func (l *hostLine) close() {
	if l == nil {
		return
	}
	l.cancel()
	l.serving.Wait()
}

// refusedCall hears from the gate, and treats its refusals like the sandbox's.
func (j *journal) refusedCall(refused *host.Refusal) {
	j.refuse(state.RefusedCall(refused), func() store.Refusal {
		return j.group.env.State.ExplainCall(j.group.Plugin(), j.child, refused)
	})
}

// changed logs a host call that changed something, and counts it for the audit trail.
func (j *journal) changed(method, subject string) {
	j.say("%s", strings.TrimSpace(method+" "+strings.Join(strings.Fields(subject), " ")))
	j.mu.Lock()
	defer j.mu.Unlock()
	nilmap.Set(&j.changes, method, j.changes[method]+1)
}

// takeChanges returns what the audit trail has yet to hear. The caller holds j.mu.
func (j *journal) takeChanges() (entries []store.Entry) {
	for method, count := range j.changes {
		entries = append(entries, store.Entry{
			Time: time.Now(), Kind: store.CallEntry, Plugin: j.group.name, Workspace: j.group.Plugin().Workspace,
			Subject: "host " + method, Outcome: "ok", Count: count,
		})
	}
	j.changes = nil
	return entries
}
