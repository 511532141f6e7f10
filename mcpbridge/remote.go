package mcpbridge

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/overhttp"
	"paddock/mcpbridge/wire"
)

const (
	// maxRemoteCalls is how many requests are with a remote server at once; more wait. Each may take a connection.
	maxRemoteCalls = 256
	// remoteDiscoverTimeout allows for a far or cold server. Over HTTP, even an unknown method gets an answer.
	remoteDiscoverTimeout = 15 * time.Second
)

// Dial does the handshake with a remote server. The link lasts until it is
// closed: a request that fails on the way costs only itself.
func Dial(ctx context.Context, server overhttp.Server, options LinkOptions) (*Link, error) {
	wire.AddProcessors(1) // the harness's; until a child needs more, idle threads would only compete with the call
	l := newLink(options)
	r := &remote{link: l, slots: make(chan struct{}, maxRemoteCalls), jobs: make(chan func())}
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.client, l.carrier = overhttp.NewClient(server, r.receive), r
	defer context.AfterFunc(ctx, r.stop)()
	return l.open(ctx, remoteDiscoverTimeout)
}

// remote carries each message in an HTTP request, on a goroutine of its own.
type remote struct {
	link    *Link
	client  *overhttp.Client
	ctx     context.Context
	stop    context.CancelFunc
	slots   chan struct{}
	jobs    chan func()  // to the goroutine that waits for one, if any
	spare   atomic.Bool  // there is such a goroutine
	unsent  atomic.Int64 // the bytes of the messages that are under way
	running sync.Map     // request id to context.CancelFunc

	receiving sync.Mutex // a link takes one message at a time
}

// A remoteError is why a request got no answer. Its text has no secret.
type remoteError struct {
	cause error
	text  string
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.cause }

func (r *remote) receive(m *wire.Message) {
	r.receiving.Lock()
	defer r.receiving.Unlock()
	r.link.handle(m, nil)
}

func (r *remote) request(id uint64, method string, params jsonscan.Object, _ *wire.Later) {
	m := overhttp.NewMessage(strconv.AppendUint(nil, id, 10), method, params, r.link.inputSchemaOf(id))
	ctx, cancel := context.WithCancel(r.ctx)
	r.running.Store(id, cancel)
	r.unsent.Add(int64(m.Size()))
	r.run(func() {
		defer r.unsent.Add(-int64(m.Size()))
		defer r.abandon(id)
		if method != methodListen { // a listen never ends
			select {
			case r.slots <- struct{}{}:
				defer func() { <-r.slots }()
			case <-ctx.Done():
				return
			}
		}
		if err := r.client.Send(ctx, m); err != nil && r.ctx.Err() == nil {
			if w := r.link.take(id); w != nil {
				w.failed(&remoteError{err, r.link.options.Masker.Text(err.Error())})
			}
		}
	})
	// The caller is about to block its thread reading the harness, and another thread is slow to take the goroutine over.
	runtime.Gosched()
}

// run does a job on another goroutine. One is kept for the next job, since a new one must first grow the stack that net/http needs.
func (r *remote) run(job func()) {
	select {
	case r.jobs <- job:
		return
	default:
	}
	go func() {
		for job(); r.spare.CompareAndSwap(false, true); job() {
			select {
			case job = <-r.jobs:
				r.spare.Store(false)
			case <-r.ctx.Done():
				return
			}
		}
	}()
}

func (r *remote) notify(method string, params jsonscan.Object) {
	m := overhttp.NewMessage(nil, method, params, nil)
	switch {
	case method == notifyInitialized:
		_ = r.client.Send(r.ctx, m) // no request may overtake it, and the next one will tell of any fault
	case !r.link.revision.stateless(): // there, hanging up is the only way to cancel
		r.post(m)
	}
}

func (r *remote) respond(id []byte, reply wire.Reply) { r.post(overhttp.NewResponse(id, reply)) }

// post sends a message that gets no answer. Each counts as large, since it takes a connection.
func (r *remote) post(m *overhttp.Message) {
	size := int64(m.Size() + wire.MaxMessage/maxRemoteCalls/2)
	r.unsent.Add(size)
	go func() {
		defer r.unsent.Add(-size)
		ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
		defer cancel()
		_ = r.client.Send(ctx, m) // nobody waits to hear
	}()
}

func (r *remote) abandon(id uint64) {
	if cancel, ok := r.running.LoadAndDelete(id); ok {
		cancel.(context.CancelFunc)()
	}
}

func (r *remote) Full() bool { return r.unsent.Load() >= wire.MaxMessage }

func (r *remote) Close() error {
	r.stop()
	r.link.end()
	r.client.Close()
	return nil
}

// inputSchemaOf returns the schema of the tool that a pending request calls, or nil.
func (l *Link) inputSchemaOf(id uint64) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c, ok := l.pending[id].(*call); ok && c.entry != nil {
		return c.entry.inputSchema
	}
	return nil
}

func isRemoteError(err error) bool { return errors.As(err, new(*remoteError)) }
