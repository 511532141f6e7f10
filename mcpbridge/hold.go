package mcpbridge

import (
	"bytes"
	"sync/atomic"

	"paddock/mcpbridge/wire"
)

// heldRequests wait for Options.Ready, in order.
type heldRequests struct {
	requests []*heldRequest
	size     int
	calls    bool // one is for a child, and no later one may overtake it
}

type heldRequest struct {
	to   address
	line []byte
	over atomic.Bool
}

func (h *heldRequest) cancel([]byte) (address, bool) { return h.to, !h.over.Swap(true) }

// hold sets req aside if the bridge is not ready, and it is a list or is about
// something not yet known. It reports whether req is dealt with.
func (s *session) hold(req *request, unknown bool) bool {
	if s.ready.Load() || !unknown && !s.held.calls {
		return false
	}
	if s.held.size >= wire.MaxMessage {
		s.answer(req, wire.Fail(codeInternal, "too many requests are waiting for plugins to start; try again later"))
		return true
	}
	h := &heldRequest{to: req.to.clone(), line: bytes.Clone(req.line)}
	s.held.requests = append(s.held.requests, h)
	s.held.size += len(h.line) + callOverhead
	s.held.calls = s.held.calls || req.method == methodReadResource || !cacheable(req.method)
	s.track(h.to.key, h)
	return true
}

func (s *session) release() {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.ready.Store(true)
	var m wire.Message
	for _, h := range s.held.requests {
		s.untrack(h.to.key, h)
		if to, waiting := h.cancel(nil); waiting && s.ctx.Err() == nil {
			m.Parse(h.line)
			s.dispatch(&m, to)
		}
	}
	s.held = heldRequests{}
	s.later.Now()
}
