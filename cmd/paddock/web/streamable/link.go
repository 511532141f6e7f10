package streamable

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// A link joins HTTP requests to one backend, and finds the stream for each message that it sends.
type link struct {
	name linkName
	ctx  context.Context
	stop context.CancelCauseFunc
	in   *io.PipeReader
	send *io.PipeWriter

	users  int // this and the next two are guarded by the Handler
	used   time.Time
	expiry *time.Timer

	mu       sync.Mutex
	streams  []*stream           // oldest first
	requests map[uint64]*request // by serial
	lastID   uint64
}

// A request waits for its answer.
type request struct {
	stream    *stream
	serial    uint64 // its id and progress token at the backend
	id, token []byte // the client's
}

func (r *request) sentID() []byte { return strconv.AppendUint(nil, r.serial, 10) }

func newLink(name linkName) *link {
	l := &link{name: name, requests: map[uint64]*request{}}
	l.ctx, l.stop = context.WithCancelCause(context.Background())
	l.in, l.send = io.Pipe()
	return l
}

func (l *link) stateless() bool { return l.name.session == "" }

// run serves the link until it is stopped.
func (l *link) run(backend Backend) {
	replies, out := io.Pipe()
	go func() { replies.CloseWithError(wire.Read(replies, l.route, func() {})) }()
	l.stop(cmp.Or(backend.Serve(l.ctx, l.in, out), errEnded))
	l.in.Close()
	out.Close()
	backend.Close()
}

// exchange passes messages to the backend, and streams what concerns them. With none, it streams what concerns no request.
// It returns why it was cut short, if the response has not begun by then.
func (l *link) exchange(w http.ResponseWriter, r *http.Request, messages []*wire.Message) error {
	s := newStream()
	lines := l.open(s, messages)
	if messages != nil && s.owed == 0 {
		l.write(lines)
		w.WriteHeader(http.StatusAccepted)
		return nil
	}
	sent := make(chan struct{})
	go func() { // the backend may answer the first line before it reads the last
		defer close(sent)
		l.write(lines)
	}()
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(l.ctx, func() { cancel(context.Cause(l.ctx)) })()
	cause := s.copy(ctx, w, l.stateless())
	abandoned := l.close(s)
	<-sent
	if l.stateless() { // within a session, a broken stream is not a cancellation
		for _, req := range abandoned {
			l.write(slices.Concat([]byte(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":`), req.sentID(), []byte("}}\n")))
		}
	}
	if cause == nil || !s.begun {
		return cause
	}
	for _, req := range abandoned { // the client would otherwise wait for these
		s.emit(w, messageEvent, errorReply(req.id, jsonrpc.CodeInternalError, cause.Error()))
	}
	return nil
}

func (l *link) write(lines []byte) {
	if len(lines) > 0 {
		_, _ = l.send.Write(lines) // it fails only once the link has ended
	}
}

// open notes the requests among messages as s's, and returns the lines for the backend.
func (l *link) open(s *stream, messages []*wire.Message) (lines []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range messages {
		line := m.Line
		switch {
		case m.Method != nil && m.ID != nil:
			line = l.expect(s, m)
		case string(m.Method) == "notifications/cancelled":
			line = l.cancel(m)
		}
		if line != nil {
			lines = append(append(lines, line...), '\n')
		}
	}
	if s.standing = messages == nil || s.standing; s.standing || s.owed > 0 {
		l.streams = append(l.streams, s)
	}
	return lines
}

// expect gives a request an id and a progress token that no other has had.
// Clients that share a link all count from one, and some reuse an id that is in flight.
func (l *link) expect(s *stream, m *wire.Message) (line []byte) {
	meta := jsonscan.Parse(m.Params.Get("_meta"))
	l.lastID++
	req := &request{stream: s, serial: l.lastID, id: m.ID, token: meta.Get("progressToken")}
	l.requests[req.serial] = req
	s.owed++
	s.standing = string(m.Method) == "subscriptions/listen"

	whole := jsonscan.Parse(m.Line).Set("id", req.sentID())
	if req.token != nil {
		whole = whole.Set("params", slices.Clone(m.Params).Set("_meta", meta.Set("progressToken", req.sentID()).JSON()).JSON())
	}
	return whole.JSON()
}

// cancel stops waiting for the oldest request that a cancellation names, and returns that as the backend must hear it.
func (l *link) cancel(m *wire.Message) (line []byte) {
	var oldest *request
	named := wire.KeyOf(m.Params.Get("requestId"))
	for _, req := range l.requests {
		if wire.KeyOf(req.id) == named && (oldest == nil || req.serial < oldest.serial) {
			oldest = req
		}
	}
	if oldest == nil {
		return nil
	}
	delete(l.requests, oldest.serial)
	go oldest.stream.deliver(event{answer: true})
	return withParam(m, "requestId", oldest.sentID())
}

func withParam(m *wire.Message, name string, value []byte) []byte {
	return jsonscan.Parse(m.Line).Set("params", m.Params.Set(name, value).JSON()).JSON()
}

// find returns the request that the backend knows by an id or a progress token, or nil.
func (l *link) find(sent []byte) *request {
	serial, _ := wire.Serial(sent) // 0 is never a request's
	return l.requests[serial]
}

// close forgets a stream, and returns its requests that are unanswered.
func (l *link) close(s *stream) (unanswered []*request) {
	close(s.ended)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.streams = slices.DeleteFunc(l.streams, func(other *stream) bool { return other == s })
	for _, req := range l.requests {
		if req.stream == s {
			unanswered = append(unanswered, req)
			if l.stateless() { // in a session, the client may still cancel it
				delete(l.requests, req.serial)
			}
		}
	}
	return unanswered
}

// route delivers a message from the backend. One that no stream is open for is dropped.
func (l *link) route(m *wire.Message) {
	l.mu.Lock()
	to, line := l.address(m)
	l.mu.Unlock()
	if to != nil {
		to.deliver(event{line: line, answer: m.Method == nil, failure: bytes.Clone(m.Reply.Error)})
	}
}

// address returns a message's stream, and a copy of it with the client's own ids.
func (l *link) address(m *wire.Message) (*stream, []byte) {
	meta := jsonscan.Parse(m.Params.Get("_meta"))
	switch listen := meta.Get(mcp.MetaKeySubscriptionID); {
	case m.Method == nil:
		if req := l.find(m.ID); req != nil {
			delete(l.requests, req.serial)
			return req.stream, jsonscan.Parse(m.Line).Set("id", req.id).JSON()
		}
	case string(m.Method) == "notifications/progress":
		if req := l.find(m.Params.Get("progressToken")); req != nil && req.token != nil {
			return req.stream, withParam(m, "progressToken", req.token)
		}
	case listen != nil:
		if req := l.find(listen); req != nil {
			return req.stream, withParam(m, "_meta", meta.Set(mcp.MetaKeySubscriptionID, req.id).JSON())
		}
	default:
		return l.likeliest(m.ID != nil || string(m.Method) == "notifications/message"), bytes.Clone(m.Line)
	}
	return nil, nil
}

// likeliest chooses a stream for a message that names no request, though it may stem from a call.
func (l *link) likeliest(fromCall bool) *stream {
	var calls, standing []*stream
	for _, s := range l.streams {
		if s.standing {
			standing = append(standing, s)
		} else {
			calls = append(calls, s)
		}
	}
	ranked := slices.Concat(calls, standing) // the last is the best
	if fromCall && len(calls) == 1 {
		ranked = calls
	} else if l.stateless() { // it might be another client's
		return nil
	}
	if len(ranked) == 0 {
		return nil
	}
	return ranked[len(ranked)-1]
}
