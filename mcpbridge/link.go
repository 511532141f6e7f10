package mcpbridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// maxPending is how many requests may await one child's answer.
const maxPending = 1 << 15

var (
	errLinkDown   = errors.New("the server has ended")
	errOverloaded = fmt.Errorf("the server is too far behind with its requests, of which %d or %d MiB may wait; try again later", maxPending, wire.MaxMessage>>20)
)

// A Link is the MCP connection with one running child. Its ids are its own, so
// the child can answer nothing but what it was asked.
type Link struct {
	options LinkOptions
	carrier carrier
	done    chan struct{}

	// Settled by the handshake.
	revision     revision
	identity     jsonscan.Object // the _meta for a stateless child
	capabilities mcp.ServerCapabilities
	greeting     Definitions // what it said in the handshake, so without its lists

	owner   atomic.Pointer[route] // nil until a bridge first uses it
	level   atomic.Int32          // the log level that the child was told
	changed chan struct{}         // holds a token while its lists are stale
	hurry   chan struct{}         // holds a token while someone waits for listed
	listed  chan struct{}         // closed when its lists have first been read
	changes atomic.Uint64         // how often its lists have gone stale

	subscriptions atomic.Int32
	allowance     allowance

	mu        sync.Mutex
	lastID    uint64
	pending   map[uint64]waiter // nil once the child has ended
	byToken   map[wire.Key]*call
	questions map[wire.Key]context.CancelFunc // the child's requests, being answered
	tasks     map[string]childTask            // by the child's own id
}

// A carrier takes a link's messages to the server: on a pipe, over HTTP, or to handlers in this process.
// None of its methods waits long for the server, or keeps its arguments.
type carrier interface {
	request(id uint64, method string, params jsonscan.Object, later *wire.Later)
	notify(method string, params jsonscan.Object)
	respond(id []byte, reply wire.Reply)
	// abandon stops waiting for an answer.
	abandon(id uint64)
	// Full reports whether the server is too far behind to be sent more.
	Full() bool
	Close() error
}

// A waiter awaits the answer to one request. Whoever takes it out of
// Link.pending is the only one to end it.
type waiter interface {
	answered(reply wire.Reply, later *wire.Later) // reply lasts only during the call
	failed(err error)
}

func newLink(options LinkOptions) *Link {
	return &Link{
		options:   options,
		allowance: newAllowance(),
		done:      make(chan struct{}),
		changed:   make(chan struct{}, 1),
		hurry:     make(chan struct{}, 1),
		listed:    make(chan struct{}),
		pending:   map[uint64]waiter{},
		tasks:     map[string]childTask{},
		byToken:   map[wire.Key]*call{},
		questions: map[wire.Key]context.CancelFunc{},
	}
}

// Close hangs up. A child process may still answer the calls in flight, until it closes its output.
func (l *Link) Close() error { return l.carrier.Close() }

// Done is closed when the link can carry no more, which for a child is when it
// closes either of its streams.
func (l *Link) Done() <-chan struct{} { return l.done }

func (l *Link) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *Link) maySample() bool { return l.options.Sampling != nil && l.options.Sampling() }

func (l *Link) handle(m *wire.Message, later *wire.Later) {
	l.hideSecrets(m)
	switch {
	case m.Batch:
		l.handleBatch(m.Line, later)
	case m.Err != nil:
		l.handleBroken(m)
	case m.Method == nil && m.ID == nil:
		l.junk(m.Line)
	case m.Method == nil:
		if w := l.takeAnswered(m); w != nil {
			w.answered(m.Reply, later)
		}
	case m.ID == nil:
		l.notified(m, later)
	default:
		l.asked(m)
	}
}

// hideSecrets masks a message's contents, but for the values that only go back to the child.
func (l *Link) hideSecrets(m *wire.Message) {
	masker := l.options.Masker
	if masker.Empty() {
		return
	}
	for _, members := range [...]jsonscan.Object{m.Params, m.Reply.Members} {
		for i, member := range members {
			if name := string(member.Name); name == "requestState" || name == "nextCursor" || name == "progressToken" {
				continue
			}
			if masked := masker.JSON(member.Value); masked != nil {
				members[i].Value, m.Reply.Result = masked, nil
			}
		}
	}
	if masked := masker.JSON(m.Reply.Error); masked != nil {
		m.Reply.Error = masked
	}
}

func (l *Link) handleBatch(array []byte, later *wire.Later) {
	var m wire.Message
	s := jsonscan.New(array)
	for range s.Elements() {
		if m.Parse(s.Value()); m.Batch || m.Err != nil && m.ID == nil {
			l.junk(array)
			return
		}
		l.handle(&m, later)
	}
}

// handleBroken makes a line that cannot be used cost no more than itself.
func (l *Link) handleBroken(m *wire.Message) {
	l.junk(m.Line)
	if m.ID != nil && m.Method != nil {
		l.respond(m.ID, wire.Fail(codeInvalidRequest, "the request is %v", m.Err))
	} else if w := l.takeAnswered(m); w != nil {
		w.failed(fmt.Errorf("the server's answer is %w", m.Err))
	}
}

func (l *Link) junk(line []byte) {
	if l.options.Junk != nil {
		const shown = 4 << 10
		masked := l.options.Masker.Text(string(line[:min(len(line), 4*shown)])) // first, so that the cut leaves no half of a secret
		l.options.Junk([]byte(masked[:min(len(masked), shown)]))
	}
}

// end fails whatever the child has left unanswered.
func (l *Link) end() {
	l.mu.Lock()
	pending := l.pending
	if pending != nil {
		l.pending = nil
		clear(l.byToken)
		close(l.done)
	}
	for _, cancel := range l.questions {
		cancel()
	}
	l.mu.Unlock()
	if len(pending) == 0 {
		return
	}
	err := errLinkDown
	if l.options.Cause != nil {
		if cause := l.options.Cause(); cause != "" {
			err = errors.New(l.options.Masker.Text(cause))
		}
	}
	for _, w := range pending {
		w.failed(err)
	}
}

// expect returns the id for a request whose answer is to go to w.
func (l *Link) expect(w waiter) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending == nil {
		return 0, errLinkDown
	} else if len(l.pending) >= maxPending || l.carrier.Full() {
		return 0, errOverloaded
	}
	l.lastID++
	l.pending[l.lastID] = w
	if c, ok := w.(*call); ok && c.childToken != (wire.Key{}) {
		l.byToken[c.childToken] = c
	}
	return l.lastID, nil
}

// take returns the waiter for id, unless another has taken it.
func (l *Link) take(id uint64) waiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.pending[id]
	delete(l.pending, id)
	if c, ok := w.(*call); ok && l.byToken[c.childToken] == c {
		delete(l.byToken, c.childToken)
	}
	return w
}

func (l *Link) takeAnswered(m *wire.Message) waiter {
	if id, ok := wire.Serial(m.ID); ok {
		return l.take(id)
	}
	return nil
}

// calls returns the harness's calls that the child is working on.
func (l *Link) calls() map[uint64]*call {
	l.mu.Lock()
	defer l.mu.Unlock()
	calls := map[uint64]*call{}
	for id, w := range l.pending {
		if c, ok := w.(*call); ok {
			calls[id] = c
		}
	}
	return calls
}

func (l *Link) notify(method string, params jsonscan.Object) {
	if !l.carrier.Full() {
		l.carrier.notify(method, params)
	}
}

func (l *Link) respond(id []byte, reply wire.Reply) {
	if !l.carrier.Full() {
		l.carrier.respond(id, reply)
	}
}

// withdraw cancels a request, unless it has been answered.
func (l *Link) withdraw(id uint64, reason []byte) {
	if l.take(id) == nil {
		return
	}
	l.carrier.abandon(id)
	l.notify(notifyCancelled, jsonscan.Object{}.Set("requestId", strconv.AppendUint(nil, id, 10)).Set("reason", reason))
}

// An outcome is how one of the bridge's own requests ended.
type outcome struct {
	reply wire.Reply
	err   error
}

// A mailbox is a waiter that passes the outcome to another goroutine.
type mailbox chan outcome

func (m mailbox) answered(reply wire.Reply, _ *wire.Later) { m <- outcome{reply: reply.Clone()} }
func (m mailbox) failed(err error)                         { m <- outcome{err: err} }

// post sends a request of the bridge's own, as it stands.
func (l *Link) post(method string, params jsonscan.Object) (uint64, mailbox) {
	box := make(mailbox, 1)
	id, err := l.expect(box)
	if err != nil {
		box.failed(err)
	} else {
		l.carrier.request(id, method, params, nil)
	}
	return id, box
}

// own returns params as the bridge's own requests to this child must be.
func (l *Link) own(params jsonscan.Object) jsonscan.Object {
	return l.translateRequest(params, caller{}, &scratch{})
}

// request makes a request of the bridge's own. The child's refusal is a
// *jsonrpc.Error.
func (l *Link) request(ctx context.Context, method string, params jsonscan.Object) (jsonscan.Object, error) {
	id, box := l.post(method, l.own(params))
	select {
	case o := <-box:
		return o.reply.Members, errors.Join(o.err, o.reply.Err())
	case <-ctx.Done():
		l.withdraw(id, nil)
		return nil, context.Cause(ctx)
	}
}

// Request sends the child a request of Paddock's own, with a JSON object as its parameters, and returns its result.
// The child's refusal is a *jsonrpc.Error.
func (l *Link) Request(ctx context.Context, method string, params []byte) (json.RawMessage, error) {
	result, err := l.request(ctx, method, jsonscan.Parse(params))
	return result.JSON(), err
}
