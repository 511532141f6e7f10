package mcpbridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/mask"
	"paddock/mcpbridge/wire"
)

// maxLocalCalls is how many calls of a local link run at once; more wait.
const maxLocalCalls = 64

// Handlers answer for a local link. Each returns a whole result, or an error that becomes a failure.
type Handlers struct {
	Call func(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error)
	Read func(uri string) (json.RawMessage, error) // nil if it has no resources

	Masker *mask.Masker // hides secrets in both
}

// Local returns a link whose requests go to handlers, each on a goroutine of
// its own, with a context that ends if it is cancelled or the link closed.
func Local(handlers Handlers) *Link {
	l := newLink(LinkOptions{Masker: handlers.Masker})
	l.revision = lastHandshaking
	p := &local{link: l, Handlers: handlers, slots: make(chan struct{}, maxLocalCalls)}
	p.ctx, p.stop = context.WithCancel(context.Background())
	l.carrier = p
	return l
}

func (l *Link) isLocal() bool {
	_, ok := l.carrier.(*local)
	return ok
}

// local carries requests to handlers.
type local struct {
	Handlers
	link    *Link
	ctx     context.Context
	stop    context.CancelFunc
	slots   chan struct{}
	running sync.Map // request id to context.CancelFunc
}

func (p *local) request(id uint64, method string, params jsonscan.Object, _ *wire.Later) {
	handle := p.handler(method, params)
	ctx, cancel := context.WithCancel(p.ctx)
	p.running.Store(id, cancel)
	go func() {
		defer p.abandon(id)
		reply, err := p.answer(ctx, handle)
		if w := p.link.take(id); w != nil && err != nil {
			w.failed(errors.New(p.Masker.Text(err.Error())))
		} else if w != nil {
			w.answered(reply, nil)
		}
	}()
}

// handler returns what answers a request, if anything does. It keeps nothing of params.
func (p *local) handler(method string, params jsonscan.Object) func(context.Context) (json.RawMessage, error) {
	switch {
	case method == methodCallTool:
		tool, arguments := params.Text("name"), bytes.Clone(argumentsOf(params))
		return func(ctx context.Context) (json.RawMessage, error) { return p.Call(ctx, tool, arguments) }
	case method == methodReadResource && p.Read != nil:
		uri := params.Text("uri")
		return func(context.Context) (json.RawMessage, error) { return p.Read(uri) }
	}
	return nil
}

func (p *local) answer(ctx context.Context, handle func(context.Context) (json.RawMessage, error)) (wire.Reply, error) {
	if handle == nil {
		return wire.Fail(codeNoMethod, "method not found"), nil
	}
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return wire.Reply{}, ctx.Err()
	}
	result, err := handle(ctx)
	if err != nil {
		return wire.Reply{}, err
	}
	if len(result) > wire.MaxMessage {
		return wire.Reply{}, fmt.Errorf("the result is %w", wire.ErrTooLong)
	}
	var m wire.Message
	if m.Parse(fmt.Appendf(nil, `{"id":0,"result":%s}`, result)); m.Err != nil || m.Reply.Result == nil {
		return wire.Reply{}, errors.New("the tool's result is not a JSON object, or nests too deep")
	}
	p.link.hideSecrets(&m)
	return m.Reply, nil
}

func (*local) notify(string, jsonscan.Object) {}
func (*local) respond([]byte, wire.Reply)     {}
func (*local) Full() bool                     { return false }

func (p *local) Close() error {
	p.stop()
	p.link.end()
	return nil
}

func (p *local) abandon(id uint64) {
	if cancel, ok := p.running.LoadAndDelete(id); ok {
		cancel.(context.CancelFunc)()
	}
}
