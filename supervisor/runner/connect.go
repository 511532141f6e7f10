package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"paddock/capability"
	"paddock/mcpbridge"
	"paddock/supervisor/definitions"
	"paddock/supervisor/plugin"
	"paddock/supervisor/policy"
)

// hangUpTimeout is how long a child whose stdout has closed may take to exit.
const hangUpTimeout = 200 * time.Millisecond

// An instance is a long-lived child that has finished its handshake.
type instance struct {
	backing
	link      *mcpbridge.Link
	end       func() error
	abandoned *atomic.Pointer[error] // why it was stopped after another had taken its place
}

// A backing is what stands behind an instance: a confined process, or a connection to a remote server.
type backing interface {
	fmt.Stringer
	PID() int
	Memory() int64
	NewProgram() string
	reconcile(next *plugin.Plugin, child plugin.Child, site policy.Site) verdict
	// release follows the close of the link, and returns when nothing of it is left.
	release()
}

func (p *process) String() string { return fmt.Sprint("process ", p.PID()) }

func (p *process) release() {
	p.Stop()
	p.cleanUp()
}

// Done is closed when the child can take no more calls.
func (i *instance) Done() <-chan struct{} { return i.link.Done() }

// Err says why.
func (i *instance) Err() error { return i.end() }

// Stop hangs up, and then insists.
func (i *instance) Stop() {
	i.link.Close()
	i.release()
}

// connect starts a child and shakes hands with it, in the protocol and with the capabilities of options.
// cause explains its end to the calls then in flight. The error follows the child's name.
func (g *Group) connect(ctx context.Context, current spec, options mcpbridge.LinkOptions, j *journal, cause func(error) string) (*instance, error) {
	limit := time.Duration(current.plugin.Limits.StartSeconds) * time.Second
	ctx, cancel := g.withLimit(ctx, limit, fmt.Errorf("did not answer within %v, its start_seconds limit", limit))
	defer cancel()
	j.starting.Add(1)
	defer j.starting.Add(-1)
	options.Version, options.Masker, options.Junk = g.env.Version, g.log.Masker(), j.junk
	options.Sampling = func() bool { return g.Plugin().Grants.Has(capability.AgentsSample) }
	if current.child.IsRemote() {
		return g.dial(ctx, current, options, cause)
	}
	for ; ; options.Protocol = mcpbridge.ProtocolInitialize {
		started, err := g.launch(current.plugin, current.child, j)
		if err != nil {
			return nil, err
		}
		abandoned := new(atomic.Pointer[error])
		end := sync.OnceValue(func() error {
			ended := started.awaitEnd()
			return *cmp.Or(abandoned.Load(), &ended)
		})
		options.Roots, options.InitParams = started.launch.Roots, started.launch.InitParams
		options.Generalize = func(listed mcpbridge.Definitions) mcpbridge.Definitions {
			home, temporary := started.Folders()
			return definitions.Generalize(listed, current.plugin.Workspace, home, temporary)
		}
		options.Gone, options.Cause = started.Done(), func() string { return cause(end()) }
		link, err := mcpbridge.Connect(ctx, started.Stdout, started.Stdin, options)
		if err == nil {
			return &instance{started, link, end, abandoned}, nil
		}
		failure := started.failedToConnect(ctx, err)
		if options.Protocol != "" || !errors.Is(err, mcpbridge.ErrDiscoverFatal) {
			started.Diagnose(failure.Error())
			return nil, failure
		}
	}
}

// awaitEnd returns why a process whose link has ended is gone, and makes sure that it is.
func (p *process) awaitEnd() error {
	select {
	case <-p.Done():
		return p.Err()
	case <-time.After(hangUpTimeout):
		p.Terminate()
		return p.Failure("closed its stdout")
	}
}

// failedToConnect ends a process whose handshake failed, and gives the best account of why.
func (p *process) failedToConnect(ctx context.Context, err error) error {
	defer p.cleanUp()
	p.Stop()
	switch exit := p.Wait(); {
	case ctx.Err() != nil:
		return p.Failure(context.Cause(ctx).Error())
	case exit.Code > 0 || exit.OutOfMemory || exit.Signal != 0 && exit.Signal != syscall.SIGTERM && exit.Signal != syscall.SIGKILL:
		return p.Err()
	}
	return p.Failure("made " + err.Error())
}
