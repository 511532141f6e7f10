package mcpbridge

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// maxSubscriptions is how many resources, and how many listens, a harness may follow.
const maxSubscriptions = 1024

var errNoSubscriptions = errors.New("no server takes subscriptions to this resource")

// A subscription is the harness's interest in one resource. It ends with its context.
type subscription struct {
	uri     string
	cancel  context.CancelFunc
	settled chan struct{} // closed when a child has accepted it, or none will
	err     error

	mu    sync.Mutex
	route *route // the child that has it, or is being asked
}

// follow starts a subscription with the first child that accepts it.
func (s *session) follow(ctx context.Context, uri string) *subscription {
	ctx, cancel := context.WithCancel(ctx)
	sub := &subscription{uri: uri, cancel: cancel, settled: make(chan struct{}), err: errNoSubscriptions}
	readers := s.bridge.catalog.Load().readers(uri)
	go func() {
		defer close(sub.settled)
		for _, r := range readers {
			if !r.features().Subscribe {
				continue
			}
			sub.askOf(r)
			if sub.err = r.watch(ctx, uri); sub.err == nil {
				return
			}
		}
		sub.askOf(nil)
		cancel()
	}()
	return sub
}

func (sub *subscription) askOf(r *route) {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	sub.route = r
}

// lapsed reports whether the child that had the subscription is no longer served.
func (sub *subscription) lapsed() bool {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	return sub.route != nil && sub.route.ctx.Err() != nil
}

// covers reports whether r may report a change of uri under this subscription.
func (sub *subscription) covers(r *route, uri string) bool {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	return sub.route == r && strings.HasPrefix(uri, sub.uri)
}

func (s *session) subscribe(req *request) {
	if s.hold(req, true) {
		return
	}
	uri := req.params.Text("uri")
	s.mu.Lock()
	sub := s.subscriptions[uri]
	if sub != nil && sub.lapsed() {
		sub.cancel()
		delete(s.subscriptions, uri)
		sub = nil
	}
	if sub == nil && len(s.subscriptions) < maxSubscriptions {
		sub = s.follow(s.ctx, uri)
		s.subscriptions[uri] = sub
	}
	s.mu.Unlock()
	if sub == nil {
		s.answer(req, wire.Fail(codeInternal, "at most %d resources can be subscribed to", maxSubscriptions))
		return
	}
	s.background(req, func(context.Context) wire.Reply {
		if <-sub.settled; sub.err == nil {
			return wire.Reply{}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.subscriptions[uri] == sub {
			delete(s.subscriptions, uri)
		}
		if refusal := (*jsonrpc.Error)(nil); errors.As(sub.err, &refusal) {
			return wire.FailWith(refusal)
		}
		return wire.Fail(codeInvalidParams, "%v", sub.err)
	})
}

func (s *session) unsubscribe(req *request) {
	if s.hold(req, true) {
		return
	}
	uri := req.params.Text("uri")
	s.mu.Lock()
	if sub := s.subscriptions[uri]; sub != nil {
		sub.cancel()
		delete(s.subscriptions, uri)
	}
	s.mu.Unlock()
	s.answer(req, wire.Reply{})
}

// resourceUpdated passes a child's notification to whoever subscribed at that child.
func (s *session) resourceUpdated(r *route, params jsonscan.Object, later *wire.Later) {
	uri := params.Text("uri")
	covers := func(sub *subscription) bool { return sub.covers(r, uri) }
	params = withMeta(params.SetText("uri", uri), mcp.MetaKeySubscriptionID, nil)
	s.mu.Lock()
	subscribed := slices.ContainsFunc(slices.Collect(maps.Values(s.subscriptions)), covers)
	s.mu.Unlock()
	if subscribed {
		s.notify(notifyUpdated, params, later)
	}
	for _, stream := range s.openStreams() {
		if slices.ContainsFunc(stream.subscriptions, covers) {
			stream.send(s, notifyUpdated, params, later)
		}
	}
}

// A stream is a stateless harness's subscriptions/listen.
type stream struct {
	id            []byte
	ctx           context.Context
	lists         lists
	subscriptions []*subscription
	acknowledged  chan struct{}
}

func (s *session) listen(req *request) {
	filter := jsonscan.Parse(req.params.Get("notifications")).Clone()
	uris := jsonscan.Split(filter.Get("resourceSubscriptions"))
	if s.hold(req, len(uris) > 0) {
		return
	} else if len(uris) > maxSubscriptions || len(s.openStreams()) >= maxSubscriptions {
		s.answer(req, wire.Fail(codeInvalidParams, "at most %d listens, of as many resources, can be open", maxSubscriptions))
		return
	}
	st := &stream{id: req.to.clone().id, acknowledged: make(chan struct{})}
	s.background(req, func(ctx context.Context) wire.Reply {
		st.ctx = ctx
		accepted := st.accept(s, filter, uris)
		s.mu.Lock()
		s.streams[st] = true
		s.mu.Unlock()
		if ctx.Err() == nil {
			s.notify(notifyAcknowledged, st.stamp(jsonscan.Object{}.Set("notifications", accepted.JSON())), nil)
		}
		close(st.acknowledged)
		select {
		case <-ctx.Done():
		case <-s.deaf:
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, st)
		return wire.Reply{Members: st.stamp(nil)}
	})
}

// accept returns the part of a filter that will be honoured.
func (st *stream) accept(s *session, filter jsonscan.Object, uris []json.RawMessage) (accepted jsonscan.Object) {
	for _, kind := range listKinds {
		if wanted := filter.Get(kind.filter); string(wanted) == "true" {
			st.lists |= kind.list
			accepted = accepted.Set(kind.filter, wanted)
		}
	}
	for _, uri := range uris {
		st.subscriptions = append(st.subscriptions, s.follow(st.ctx, string(jsonscan.Text(uri))))
	}
	var followed []json.RawMessage
	for _, sub := range st.subscriptions {
		if <-sub.settled; sub.err == nil {
			followed = append(followed, jsonscan.Quote(sub.uri))
		}
	}
	if followed != nil {
		accepted = accepted.Set("resourceSubscriptions", jsonscan.Join(followed))
	}
	return accepted
}

func (st *stream) stamp(params jsonscan.Object) jsonscan.Object {
	return withMeta(slices.Clone(params), mcp.MetaKeySubscriptionID, st.id)
}

func (st *stream) send(s *session, method string, params jsonscan.Object, later *wire.Later) {
	if <-st.acknowledged; st.ctx.Err() == nil {
		s.notify(method, st.stamp(params), later)
	}
}

func (s *session) openStreams() []*stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.streams))
}
