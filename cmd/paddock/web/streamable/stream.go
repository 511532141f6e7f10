package streamable

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
)

const (
	// keepAlive keeps clients from giving up on a long call.
	keepAlive = 15 * time.Second
	// writeTimeout is how long a client that has stopped reading may hold up its backend.
	writeTimeout = 30 * time.Second

	emptyEvent   = ":\n\n"
	messageEvent = "event: message\ndata: %s\n\n"
)

// A stream is the response to one HTTP request.
type stream struct {
	owed     int  // answers; with none it lasts until the client leaves
	standing bool // it waits for changes, not for a call to end
	begun    bool // its status has been sent
	events   chan event
	ended    chan struct{}
}

// An event is a message for the client. An answer with no line stands for one that will not come.
type event struct {
	line    []byte
	answer  bool
	failure []byte // the error in an answer
}

func newStream() *stream { return &stream{events: make(chan event, 16), ended: make(chan struct{})} }

func (s *stream) deliver(e event) {
	select {
	case s.events <- e:
	case <-s.ended:
	}
}

// emit writes a server-sent event, and reports whether the client is still there.
func (s *stream) emit(w http.ResponseWriter, format string, args ...any) bool {
	if !s.begun {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	s.begun = true
	out := http.NewResponseController(w)
	_ = out.SetWriteDeadline(time.Now().Add(writeTimeout))
	fmt.Fprintf(w, format, args...)
	return out.Flush() == nil
}

// copy writes a lone answer as JSON, and anything else as server-sent events. It returns the cause if ctx ends first.
func (s *stream) copy(ctx context.Context, w http.ResponseWriter, stateless bool) error {
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for alive, owed := s.owed > 0 || s.emit(w, emptyEvent), s.owed; alive; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
			alive = s.emit(w, emptyEvent)
		case e := <-s.events:
			switch {
			case e.line == nil:
				alive = s.emit(w, emptyEvent)
			case e.answer && s.owed == 1 && !s.begun:
				writeJSON(w, statusOf(e.failure, stateless), e.line)
			default:
				alive = s.emit(w, messageEvent, e.line)
			}
			if e.answer {
				owed--
				alive = alive && owed > 0
			}
		}
	}
	return nil
}

// statusOf returns the status for an answer, since 2026-07-28 gives some errors one of their own.
func statusOf(failure []byte, stateless bool) int {
	switch code, _ := strconv.Atoi(string(jsonscan.Parse(failure).Get("code"))); {
	case stateless && code == jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case stateless && (code == jsonrpc.CodeInvalidParams || code == mcp.CodeUnsupportedProtocolVersion || code == mcp.CodeMissingRequiredClientCapabilities):
		return http.StatusBadRequest
	}
	return http.StatusOK
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has left cannot be told
}
