package mcpbridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"paddock/mcpbridge/scan"
	"paddock/mcpbridge/wire"
)

// maxLocalCalls is how many calls of a local link run at once; more wait.
const maxLocalCalls = 64

// Local returns a link whose tool calls go to run, each on a goroutine of its
// own, with a context that ends if the call is cancelled or the link closed.
// run returns a whole tool result, or an error that becomes a failed one.
func Local(run func(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error)) *Link {
	l := newLink(LinkOptions{})
	l.revision = lastHandshaking
	l.local = &local{link: l, run: run, slots: make(chan struct{}, maxLocalCalls)}
	l.local.ctx, l.local.stop = context.WithCancel(context.Background())
	return l
}

type local struct {
	link    *Link
	run     func(context.Context, string, json.RawMessage) (json.RawMessage, error)
	ctx     context.Context
	stop    context.CancelFunc
	slots   chan struct{}
	running sync.Map // request id to context.CancelFunc
}

func (p *local) start(id uint64, method string, params scan.Object) {
	tool, arguments := params.Text("name"), bytes.Clone(argumentsOf(params))
	ctx, cancel := context.WithCancel(p.ctx)
	p.running.Store(id, cancel)
	go func() {
		defer p.cancel(id)
		reply, err := p.answer(ctx, method, tool, arguments)
		if w := p.link.take(id); w != nil && err != nil {
			w.failed(err)
		} else if w != nil {
			w.answered(reply, nil)
		}
	}()
}

func (p *local) answer(ctx context.Context, method, tool string, arguments []byte) (wire.Reply, error) {
	if method != methodCallTool {
		return wire.Fail(codeNoMethod, "method not found"), nil
	}
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return wire.Reply{}, ctx.Err()
	}
	result, err := p.run(ctx, tool, arguments)
	if err != nil {
		return wire.Reply{}, err
	}
	if len(result) > wire.MaxMessage {
		return wire.Reply{}, fmt.Errorf("the tool's result is %w", wire.ErrTooLong)
	}
	var m wire.Message
	if m.Parse(fmt.Appendf(nil, `{"id":0,"result":%s}`, result)); m.Err != nil || m.Reply.Result == nil {
		return wire.Reply{}, errors.New("the tool's result is not a JSON object, or nests too deep")
	}
	return m.Reply, nil
}

func (p *local) cancel(id uint64) {
	if cancel, ok := p.running.LoadAndDelete(id); ok {
		cancel.(context.CancelFunc)()
	}
}
