package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"paddock/mcpbridge"
)

// A local is a peer of the bridge whose calls Paddock takes itself, so that it is always there to lend.
type local struct{ link func() *mcpbridge.Link }

// newLocal holds calls back until the workspace is final. The error of call follows the tool's name.
func newLocal(g *Group, call func(context.Context, string, json.RawMessage) (json.RawMessage, error), read func(string) (json.RawMessage, error)) *local {
	handlers := mcpbridge.Handlers{Read: read, Masker: g.log.Masker()}
	handlers.Call = func(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
		if _, err := g.env.AwaitWorkspace(ctx); err != nil {
			return nil, err
		}
		result, err := call(ctx, tool, arguments)
		if err != nil {
			return nil, fmt.Errorf("the tool %s %w", tool, err)
		}
		return result, nil
	}
	return &local{sync.OnceValue(func() *mcpbridge.Link { return mcpbridge.Local(handlers) })}
}

func (l *local) TryBorrow() *mcpbridge.Link { return l.link() }

func (l *local) Borrow(context.Context) (*mcpbridge.Link, error) { return l.link(), nil }

func (*local) Return(*mcpbridge.Link) {}
