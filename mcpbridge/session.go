package mcpbridge

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// drainTime is how long answers are waited for after the harness's last request.
const drainTime = 30 * time.Second

// A session is the connection with one harness. A harness that stops reading
// blocks whoever writes to it, and so in the end the children.
type session struct {
	bridge *Bridge
	ctx    context.Context
	stop   context.CancelFunc
	stream io.Writer
	out    *wire.Writer
	direct bool   // it serves one [Bridge.CallTool], and no harness
	nonce  string // starts each requestState of the bridge's own

	handshake   atomic.Pointer[caller] // nil unless the harness sent initialize
	initialized chan struct{}          // closed when it may be sent requests
	deaf        chan struct{}          // closed when its input has ended
	ready       atomic.Bool            // Options.Ready has returned
	unanswered  atomic.Int64
	stale       atomic.Uint32 // the lists whose change is yet to be announced
	wake        chan struct{} // holds a token while stale is not empty

	// turn is held while a message is dispatched, and guards what follows.
	turn    sync.Mutex
	request request
	later   wire.Later
	greeted bool
	held    heldRequests

	mu            sync.Mutex
	open          map[wire.Key]job // the harness's requests that can be cancelled
	lastID        uint64
	asked         map[uint64]*inquiry
	parked        map[string]*parking
	subscriptions map[string]*subscription // by URI, for a harness of the older era
	streams       map[*stream]bool         // for a stateless one
}

// A job is a request being worked on. Cancelling it gives its address, unless
// it no longer has one to answer.
type job interface {
	cancel(reason []byte) (address, bool)
}

// An address is where a request's answer goes.
type address struct {
	id    []byte
	key   wire.Key
	batch *batch // nil unless it came in one
}

func (a address) clone() address {
	a.id = bytes.Clone(a.id)
	return a
}

func (b *Bridge) newSession(ctx context.Context, out io.Writer) *session {
	s := &session{
		bridge:        b,
		stream:        out,
		out:           wire.NewWriter(out),
		nonce:         "paddock-" + rand.Text()[:8] + "-",
		initialized:   make(chan struct{}),
		deaf:          make(chan struct{}),
		wake:          make(chan struct{}, 1),
		open:          map[wire.Key]job{},
		asked:         map[uint64]*inquiry{},
		parked:        map[string]*parking{},
		subscriptions: map[string]*subscription{},
		streams:       map[*stream]bool{},
	}
	s.ctx, s.stop = context.WithCancel(ctx)
	return s
}

// read serves the harness's messages, and then lets their answers out.
func (s *session) read(in io.Reader) error {
	err := wire.Read(in, func(m *wire.Message) {
		s.turn.Lock()
		defer s.turn.Unlock()
		if s.ctx.Err() == nil {
			s.handle(m, nil)
		}
	}, func() {
		s.turn.Lock()
		defer s.turn.Unlock()
		s.later.Now()
	})
	close(s.deaf)
	s.drain()
	return err
}

// drain waits for the answers that a harness is owed, as when it is a shell pipe.
func (s *session) drain() {
	defer time.AfterFunc(drainTime+time.Second, s.stop).Stop() // in case it is not reading
	for began := time.Now(); s.unanswered.Load() > 0 && time.Since(began) < drainTime; {
		if wire.HungUp(s.stream) || !sleep(s.ctx, 2*time.Millisecond) {
			return
		}
	}
	for _, to := range s.cancelAll() {
		s.respond(to, wire.Fail(codeInternal, "no answer within %v of the end of input", drainTime), nil)
	}
	s.out.Flush()
}

// close releases all that the session holds. It does not write to the harness.
func (s *session) close() {
	s.stop()
	s.cancelAll()
	s.mu.Lock()
	states := slices.Collect(maps.Keys(s.parked))
	s.mu.Unlock()
	for _, state := range states {
		s.abandon(state)
	}
}

func (s *session) cancelAll() (unanswered []address) {
	s.mu.Lock()
	open := s.open
	s.open = map[wire.Key]job{}
	s.mu.Unlock()
	for _, j := range open {
		if to, ok := j.cancel(nil); ok {
			unanswered = append(unanswered, to)
		}
	}
	return unanswered
}

func (s *session) handle(m *wire.Message, in *batch) {
	switch {
	case m.Batch && in == nil:
		s.handleBatch(m.Line)
	case m.Batch:
		s.refuse(nil, in, wire.ErrShape)
	case m.Method == nil && (m.Err == nil || m.ID != nil && s.awaits(m.ID)):
		s.answered(m)
	case m.Err != nil && (m.ID != nil || m.Method == nil || errors.Is(m.Err, wire.ErrShape)):
		s.refuse(m.ID, in, m.Err)
	case m.Err != nil: // a notification gets no answer
	case m.ID == nil:
		s.notified(m)
	default:
		s.dispatch(m, s.owe(m.ID, in))
	}
}

// refuse answers a line that is no usable message.
func (s *session) refuse(id []byte, in *batch, err error) {
	code := int64(codeInvalidRequest)
	if errors.Is(err, jsonscan.ErrSyntax) {
		code = codeParse
	}
	if id == nil {
		id = s.handshakeCaller().revision.unknownID()
	}
	s.respond(s.owe(id, in), wire.Fail(code, "the message is %v", err), &s.later)
}

func (s *session) notified(m *wire.Message) {
	switch string(m.Method) {
	case notifyInitialized:
		s.markInitialized()
	case notifyCancelled:
		s.cancel(wire.KeyOf(m.Params.Get("requestId")), m.Params.Get("reason"))
	case notifyProgress:
		s.progressed(m.Params)
	}
}

// markInitialized is called with the turn held.
func (s *session) markInitialized() {
	select {
	case <-s.initialized:
	default:
		close(s.initialized)
	}
}

func (s *session) cancel(key wire.Key, reason []byte) {
	s.mu.Lock()
	j := s.open[key]
	delete(s.open, key)
	s.mu.Unlock()
	if j == nil {
		return
	}
	if to, ok := j.cancel(reason); ok {
		s.forget(to)
	}
}

// track lets the harness cancel j. Of requests that share an id, only the first can be.
func (s *session) track(key wire.Key, j job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[key] == nil {
		s.open[key] = j
	}
}

// untrack reports whether j could still have been cancelled.
func (s *session) untrack(key wire.Key, j job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[key] != j {
		return false
	}
	delete(s.open, key)
	return true
}

// callsNewestFirst returns the calls in flight, parked ones included.
func (s *session) callsNewestFirst() (calls []*call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.open {
		if c, ok := j.(*call); ok {
			c.shared.Store(true)
			calls = append(calls, c)
		}
	}
	for _, p := range s.parked {
		calls = append(calls, p.call)
	}
	slices.SortFunc(calls, func(a, b *call) int { return b.began.Compare(a.began) })
	return calls
}

// owe records a request, which must then be given to respond or forget.
func (s *session) owe(id []byte, in *batch) address {
	s.unanswered.Add(1)
	if in != nil {
		in.expect()
	}
	return address{id: id, key: wire.KeyOf(id), batch: in}
}

func (s *session) respond(to address, reply wire.Reply, later *wire.Later) {
	if to.batch != nil {
		to.batch.add(to.id, reply)
		s.forget(to)
		return
	}
	s.out.Respond(to.id, reply)
	s.unanswered.Add(-1)
	later.Flush(s.out)
}

// forget settles a request without answering it.
func (s *session) forget(to address) {
	if to.batch != nil {
		to.batch.settle(s.out)
	}
	s.unanswered.Add(-1)
}

func (s *session) notify(method string, params jsonscan.Object, later *wire.Later) {
	s.out.Notify(method, params)
	later.Flush(s.out)
}

// A backgroundJob is a job that the bridge works on itself, on a goroutine.
type backgroundJob struct {
	to   address
	stop context.CancelFunc
	over atomic.Bool
}

func (t *backgroundJob) cancel([]byte) (address, bool) {
	defer t.stop()
	return t.to, !t.over.Swap(true)
}

// background answers req with what work returns, without holding up other requests.
func (s *session) background(req *request, work func(context.Context) wire.Reply) {
	if s.unanswered.Load() > maxPending {
		s.answer(req, wire.Fail(codeInternal, "more than %d requests are unanswered; try again later", maxPending))
		return
	}
	ctx, stop := context.WithCancel(s.ctx)
	t, method, revision := &backgroundJob{to: req.to.clone(), stop: stop}, req.method, req.caller.revision
	s.track(t.to.key, t)
	go func() {
		reply := s.compose(work(ctx), method, revision)
		s.untrack(t.to.key, t)
		if to, ok := t.cancel(nil); ok && s.ctx.Err() == nil {
			s.respond(to, reply, nil)
		}
	}()
}
