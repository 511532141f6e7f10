package sandbox

import (
	"cmp"
	"errors"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"paddock/sandbox/broker"
	"paddock/sandbox/fsrules"
	"paddock/sandbox/proctree"
)

// Process is a confined child with all its descendants. Its methods are safe for
// concurrent use. It releases what it holds when the tree ends, waited for or not.
type Process struct {
	pid     int
	keeper  *keeper
	broker  *broker.Broker
	cgroup  cgroup
	dir     string         // where it started
	own     []string       // its HOME and TMPDIR
	grants  fsrules.Grants // as it started
	scratch []string       // folders to remove, the cgroup among them
	lease   *os.File       // on its TMPDIR

	unfollow func()      // ends followPrivateFiles
	exposed  atomic.Bool // it was killed for a private file

	quota     *proctree.Quota               // nil if there is none
	room      int64                         // what was left of it at the start
	outOfDisk atomic.Pointer[proctree.Room] // what it was killed for

	newProgram atomic.Pointer[string]

	memory atomic.Int64
	exit   Exit // final once done is closed
	done   chan struct{}
}

// PID returns the pid of the first process.
func (p *Process) PID() int { return p.pid }

// Folders returns its HOME and TMPDIR.
func (p *Process) Folders() (home, temporary string) { return p.own[0], p.own[1] }

// Memory returns the resident bytes of the tree, as last seen.
func (p *Process) Memory() int64 { return p.memory.Load() }

// Running reports whether the tree still has a process.
func (p *Process) Running() bool { return len(p.tree().Members()) > 0 }

// Wait returns when the first process has ended, the rest have been killed, and
// the temporary folders are removed.
func (p *Process) Wait() Exit {
	<-p.done
	return p.exit
}

// Stop sends the tree SIGTERM, and SIGKILL once grace has passed. It
// returns when the tree is gone.
func (p *Process) Stop(grace time.Duration) {
	select {
	case <-p.done:
		return
	default:
	}
	if grace > 0 {
		defer time.AfterFunc(grace, p.keeper.kill).Stop()
		p.keeper.bePatient()
		for _, pid := range p.tree().Members() {
			_ = syscall.Kill(pid, syscall.SIGTERM)
		}
	} else {
		p.keeper.kill()
	}
	<-p.done
}

// SetNetwork changes where the running child may connect, and closes the
// connections that are no longer granted. If it cannot reach one of them, or takes
// away a port or unix socket that the child has used, it kills the tree and says so.
func (p *Process) SetNetwork(network Network) error {
	grants, err := network.grants()
	if err != nil {
		return err
	}
	p.broker.Gateway.SetGrants(grants)
	if err := p.broker.Gateway.ReplaceSecrets(network.Secrets); err != nil {
		p.Stop(0)
		return err
	}
	if !p.broker.CutRevoked() {
		p.Stop(0)
		return errors.New("the child was killed, since a connection that is no longer granted could not be closed")
	}
	return nil
}

// SetPaths gives the running child the Read, Write and Guarded paths of a policy, in place of those of
// an earlier call. It takes away nothing that the child started with or has open, and programs in the new
// paths cannot be run. It may wait for a walk of a folder. Call it before Command.Ask allows a path.
func (p *Process) SetPaths(policy Policy) error {
	if err := validate(policy, Command{}); err != nil {
		return err
	}
	grants := p.grants
	grants.Read, grants.Write = slices.Concat(grants.Read, policy.Read), slices.Concat(grants.Write, policy.Write)
	grants.Guarded = slices.Concat(grants.Guarded, policy.Guarded)
	p.broker.Layout.Regrant(grants)
	return nil
}

// Diagnose looks in what a child said of a failure for the refusals that only
// Landlock saw: listing a folder, running a program, and a Brief command's reads.
// Command.Refused hears of those that the policy bears out. The child may have ended.
// If the child has no broker, a failure that may come of that is reported too.
func (p *Process) Diagnose(complaint string) {
	if program := p.broker.Diagnose(complaint, p.dir); program != "" {
		p.newProgram.Store(&program)
	}
	if !mayNeedBroker(complaint) {
		return
	}
	if problem := brokerProblem(p.broker.Listener >= 0); problem != "" {
		p.broker.Asker.Report(Refusal{Access: Connecting, Target: "anything, and changing modes or times", Protected: true, Reason: problem})
	}
}

// NewProgram returns a program that Diagnose found to be granted, but newer than the child's rules. A new child could run it.
func (p *Process) NewProgram() string { return *cmp.Or(p.newProgram.Load(), new(string)) }

func (p *Process) tree() proctree.Tree { return proctree.Tree(p.keeper.pid) }

// supervise runs for the life of the tree.
func (p *Process) supervise(policy Policy) {
	limit := proctree.Usage{Memory: math.MaxInt64 / 2, Tasks: MaxTasks}
	if policy.MemoryMB > 0 {
		limit.Memory = int64(policy.MemoryMB) << 20
	}
	ended, meter := make(chan struct{}), proctree.NewMeter(p.tree(), limit, proctree.Holdings{Own: p.own, Granted: policy.Write, MadeMemfd: p.broker.MadeMemfd})
	var watcher sync.WaitGroup
	watcher.Go(func() { p.watch(meter, limit, ended) })
	status, err := p.keeper.wait()
	close(ended)
	watcher.Wait()

	if err != nil { // someone killed the keeper, and with it the first process
		for _, pid := range append(meter.LastSeen(), p.pid) {
			_, _ = syscall.Kill(-pid, syscall.SIGKILL), syscall.Kill(pid, syscall.SIGKILL) // any group that it leads, too
		}
		status = syscall.WaitStatus(syscall.SIGKILL)
	}
	if p.exit.Code = status.ExitStatus(); status.Signaled() {
		p.exit.Signal = status.Signal()
	}
	p.exit.OutOfMemory = p.exit.OutOfMemory || p.cgroup.ranOutOfMemory()
	if room := p.outOfDisk.Load(); room != nil && p.exit.Signal == syscall.SIGKILL {
		p.exit.OutOfDisk, p.exit.DiskFull = room.UnderLimit < 0, room.UnderLimit >= 0
	}
	p.exit.Exposed = p.exposed.Load() && p.exit.Signal == syscall.SIGKILL
	p.broker.Gateway.Close()
	p.removeFolders()
	close(p.done)
	p.keeper.dismiss()
}

// abort undoes a launch that failed.
func (p *Process) abort() {
	if p.keeper != nil {
		p.keeper.dismiss()
	}
	p.removeFolders()
}

func (p *Process) removeFolders() {
	if p.unfollow != nil {
		p.unfollow()
	}
	removeAll(p.scratch)
	p.lease.Close()
}
