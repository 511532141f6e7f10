package mcpbridge

import (
	"context"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A tap is the transport of an SDK session that lasts for one handshake. The
// SDK never touches a real stream, where one odd line would end its session.
type tap struct {
	write  func(jsonrpc.Message)
	inbox  chan jsonrpc.Message
	closed context.Context
	close  context.CancelFunc
}

// newTap returns a tap that passes to write whatever the SDK sends.
func newTap(write func(jsonrpc.Message)) *tap {
	t := &tap{write: write, inbox: make(chan jsonrpc.Message)}
	t.closed, t.close = context.WithCancel(context.Background())
	return t
}

// deliver hands the SDK a message.
func (t *tap) deliver(message jsonrpc.Message) {
	select {
	case t.inbox <- message:
	case <-t.closed.Done():
	}
}

func (t *tap) Connect(context.Context) (mcp.Connection, error) { return t, nil }

func (t *tap) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-t.inbox:
		return message, nil
	case <-t.closed.Done():
		return nil, io.EOF
	}
}

func (t *tap) Write(_ context.Context, message jsonrpc.Message) error {
	t.write(message)
	return nil
}

func (t *tap) Close() error {
	t.close()
	return nil
}

func (t *tap) SessionID() string { return "" }
