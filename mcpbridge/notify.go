package mcpbridge

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// setLevelTime is how long calls wait for a child to take a new log level.
const setLevelTime = time.Second

// notified handles a notification from the child. Each is passed on only if it
// is about something of that child's own.
func (l *Link) notified(m *wire.Message, later *wire.Later) {
	r, s := l.audience()
	switch string(m.Method) {
	case notifyProgress:
		l.progressed(r, s, m, later)
	case notifyTaskStatus:
		if s != nil && l.knowsTask(m.Params.Text("taskId")) {
			l.allowance.await(m, later)
			s.notify(notifyTaskStatus, r.renameTask(r.relateToTask(l, m.Params)), later)
		}
	case notifyCancelled:
		l.cancelled(m.Params.Get("requestId"))
	case notifyToolsChanged, notifyPromptsChanged, notifyResourcesChanged:
		l.listsChanged()
	case notifyAcknowledged:
		l.acknowledged(m.Params)
	case notifyMessage:
		if s != nil && l.wanted(s, levelOf(m.Params.Get("level"))) {
			l.relayLog(r, s, m, later)
		}
	case notifyUpdated:
		if s != nil {
			l.allowance.await(m, later)
			s.resourceUpdated(r, m.Params, later)
		}
	case notifyElicited:
		if s != nil && s.handshakeCaller().can&canOpenURL != 0 {
			l.allowance.await(m, later)
			s.notify(notifyElicited, m.Params.SetText("elicitationId", r.qualify(m.Params.Text("elicitationId"))), later)
		}
	}
}

// progressed passes on progress with a call, or with the task that a call became.
func (l *Link) progressed(r *route, s *session, m *wire.Message, later *wire.Later) {
	token := wire.KeyOf(m.Params.Get("progressToken"))
	l.mu.Lock()
	c := l.byToken[token]
	l.mu.Unlock()
	if c != nil && l.allowance.admits(m, later) {
		c.progressed(r.relateToTask(l, m.Params), later)
	} else if c == nil && s != nil && !l.revision.stateless() && l.reportsOnTask(token) && l.allowance.admits(m, later) {
		s.notify(notifyProgress, r.relateToTask(l, m.Params), later)
	}
}

// audience returns the link's route and the harness, if the one is being served
// to the other.
func (l *Link) audience() (*route, *session) {
	r := l.owner.Load()
	if r == nil || r.ctx.Err() != nil {
		return nil, nil
	}
	return r, r.bridge.harness.Load()
}

// cancelled handles the child's withdrawal of its own question, or, from a
// stateless child, the end of a listen.
func (l *Link) cancelled(id []byte) {
	serial, _ := wire.Serial(id)
	l.mu.Lock()
	cancel := l.questions[wire.KeyOf(id)]
	_, listening := l.pending[serial].(*listener)
	l.mu.Unlock()
	if cancel != nil {
		cancel()
	} else if listening {
		if w := l.take(serial); w != nil {
			w.failed(errCancelled)
		}
	}
}

// wanted reports whether the harness asked for log messages of that level.
func (l *Link) wanted(s *session, severity level) bool {
	if from := s.handshake.Load(); from != nil {
		return severity >= max(from.level, 1)
	}
	for _, c := range l.calls() {
		if c.caller.level != noLevel && severity >= c.caller.level {
			return true
		}
	}
	return false
}

func (l *Link) relayLog(r *route, s *session, m *wire.Message, later *wire.Later) {
	if l.allowance.admits(m, later) {
		s.notify(notifyMessage, r.labelLog(r.relateToTask(l, m.Params)), later)
	} else if notice := l.allowance.lossNotice(m.Params.Get("level")); notice != nil {
		s.notify(notifyMessage, r.labelLog(notice), later)
	}
}

func (r *route) labelLog(params jsonscan.Object) jsonscan.Object {
	params = withMeta(params, mcp.MetaKeySubscriptionID, nil)
	if r.bridge.options.Only {
		return params
	} else if own := params.Text("logger"); own != "" {
		return params.SetText("logger", r.plugin+"/"+own)
	}
	return params.SetText("logger", r.plugin)
}

// setLevel handles logging/setLevel. It starts no child: those that are not
// running are told before their next call.
func (s *session) setLevel(req *request) {
	from := req.caller
	if from.level = levelOf(req.params.Get("level")); from.level == noLevel {
		s.answer(req, wire.Fail(codeInvalidParams, "unknown log level %.100q", req.params.Text("level")))
		return
	}
	s.handshake.Store(&from)
	for _, r := range s.bridge.catalog.Load().routes {
		if l := r.link.Load(); l != nil && !l.ended() && !l.logsFor(from) {
			go l.setLevel(s.ctx, from)
		}
	}
	s.answer(req, wire.Reply{})
}

// logsFor reports whether the child needs no telling to log all that a caller wants.
func (l *Link) logsFor(from caller) bool {
	if from.level == noLevel || l.revision.stateless() || !l.greeting.Features.Logging {
		return true
	}
	told := level(l.level.Load())
	// Stateless callers may each want another level, so the lowest stays.
	return told == from.level || told != noLevel && told < from.level && from.revision.stateless()
}

func (l *Link) setLevel(ctx context.Context, from caller) {
	if l.logsFor(from) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, setLevelTime)
	defer cancel()
	// If the child refuses, its messages are still filtered here.
	_, _ = l.request(ctx, methodSetLevel, jsonscan.Object{}.SetText("level", from.level.String()))
	l.level.Store(int32(from.level))
}

// announce has the harness told that lists changed, without waiting for it.
func (s *session) announce(changed lists) {
	s.stale.Or(uint32(changed))
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// listKinds names each list in a notification, and in the filter of a listen.
var listKinds = [...]struct {
	list           lists
	method, filter string
}{
	{toolList, notifyToolsChanged, "toolsListChanged"},
	{promptList, notifyPromptsChanged, "promptsListChanged"},
	{resourceList, notifyResourcesChanged, "resourcesListChanged"},
}

func (s *session) announceChanges() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.wake:
		}
		changed := lists(s.stale.Swap(0))
		for _, kind := range listKinds {
			if changed&kind.list == 0 {
				continue
			}
			if s.handshake.Load() != nil {
				s.notify(kind.method, nil, nil)
			}
			for _, stream := range s.openStreams() {
				if stream.lists&kind.list != 0 {
					stream.send(s, kind.method, nil, nil)
				}
			}
		}
	}
}
