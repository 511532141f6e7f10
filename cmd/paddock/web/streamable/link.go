package streamable

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// A link joins HTTP requests to one backend, and finds the stream for each message that it sends.
type link struct {
	name linkName
	ctx  context.Context
	stop context.CancelFunc
	in   *io.PipeReader
	send *io.PipeWriter

	users  int // this and the next two are guarded by the Handler
	used   time.Time
	expiry *time.Timer

	mu       sync.Mutex
	streams  []*stream             // oldest first
	requests map[wire.Key]*request // by the id that the backend knows
	progress map[wire.Key]*request // by the token that the backend knows
	lastID   int64
}

// A request waits for its answer.
type request struct {
	stream       *stream
	id, token    []byte // the client's
	sentID       []byte
	sentProgress []byte
}

func newLink(name linkName) *link {
	l := &link{name: name, requests: map[wire.Key]*request{}, progress: map[wire.Key]*request{}}
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.in, l.send = io.Pipe()
	return l
}

func (l *link) stateless() bool { return l.name.session == "" }

// run serves the link until it is stopped.
func (l *link) run(backend Backend) {
	replies, out := io.Pipe()
	go func() { replies.CloseWithError(wire.Read(replies, l.route, func() {})) }()
	_ = backend.Serve(l.ctx, l.in, out) // its streams end, which tells the client
	l.stop()
	l.in.Close()
	out.Close()
	backend.Close()
}

// exchange passes messages to the backend, and streams what concerns them. With none, it streams what concerns no request.
func (l *link) exchange(w http.ResponseWriter, r *http.Request, messages []*wire.Message) {
	s := newStream()
	lines := l.open(s, messages)
	if messages != nil && s.owed == 0 {
		l.write(lines)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	sent := make(chan struct{})
	go func() { // the backend may answer the first line before it reads the last
		defer close(sent)
		l.write(lines)
	}()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	s.copy(ctx, w, l.stateless())
	abandoned := l.close(s)
	<-sent
	if l.stateless() { // within a session, a broken stream is not a cancellation
		for _, id := range abandoned {
			l.write(slices.Concat([]byte(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":`), id, []byte("}}\n")))
		}
	}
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
		if m.Method != nil && m.ID != nil {
			line = l.expect(s, m)
		} else if string(m.Method) == "notifications/cancelled" {
			l.abandon(wire.KeyOf(m.Params.Get("requestId")))
		}
		lines = append(append(lines, line...), '\n')
	}
	if s.standing = messages == nil || s.standing; s.standing || s.owed > 0 {
		l.streams = append(l.streams, s)
	}
	return lines
}

func (l *link) expect(s *stream, m *wire.Message) (line []byte) {
	meta := jsonscan.Parse(m.Params.Get("_meta"))
	req := &request{stream: s, id: m.ID, token: meta.Get("progressToken")}
	line, req.sentID, req.sentProgress = m.Line, req.id, req.token
	if l.stateless() { // clients that share a link all count from one
		l.lastID++
		req.sentID = strconv.AppendInt(nil, l.lastID, 10)
		whole := jsonscan.Parse(line).Set("id", req.sentID)
		if req.token != nil {
			req.sentProgress = req.sentID
			whole = whole.Set("params", m.Params.Clone().Set("_meta", meta.Set("progressToken", req.sentID).JSON()).JSON())
		}
		line = whole.JSON()
	}
	l.abandon(wire.KeyOf(req.sentID)) // a client that reuses an id gets one answer
	l.requests[wire.KeyOf(req.sentID)] = req
	if req.token != nil {
		l.progress[wire.KeyOf(req.sentProgress)] = req
	}
	s.owed++
	s.standing = string(m.Method) == "subscriptions/listen"
	return line
}

// abandon stops waiting for an answer that will not come.
func (l *link) abandon(id wire.Key) {
	if req := l.requests[id]; req != nil {
		l.forget(req)
		go req.stream.deliver(event{answer: true})
	}
}

func (l *link) forget(req *request) {
	delete(l.requests, wire.KeyOf(req.sentID))
	if req.token != nil {
		delete(l.progress, wire.KeyOf(req.sentProgress))
	}
}

// close forgets a stream, and returns the ids of its requests that are unanswered.
func (l *link) close(s *stream) (unanswered [][]byte) {
	close(s.ended)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.streams = slices.DeleteFunc(l.streams, func(other *stream) bool { return other == s })
	for _, req := range l.requests {
		if req.stream == s {
			l.forget(req)
			unanswered = append(unanswered, req.sentID)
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
	withParam := func(name string, value []byte) []byte {
		return jsonscan.Parse(m.Line).Set("params", m.Params.Set(name, value).JSON()).JSON()
	}
	meta := jsonscan.Parse(m.Params.Get("_meta"))
	switch listen := meta.Get(mcp.MetaKeySubscriptionID); {
	case m.Method == nil:
		if req := l.requests[wire.KeyOf(m.ID)]; req != nil {
			l.forget(req)
			return req.stream, jsonscan.Parse(m.Line).Set("id", req.id).JSON()
		}
	case string(m.Method) == "notifications/progress":
		if req := l.progress[wire.KeyOf(m.Params.Get("progressToken"))]; req != nil {
			return req.stream, withParam("progressToken", req.token)
		}
	case listen != nil:
		if req := l.requests[wire.KeyOf(listen)]; req != nil {
			return req.stream, withParam("_meta", meta.Set(mcp.MetaKeySubscriptionID, req.id).JSON())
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
