package mcpbridge

import (
	"context"
	"io"
	"os"
	"time"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// lastWordsTime is how long a child that has closed its input may still answer.
const lastWordsTime = time.Second

// Connect does the handshake with a child process. It takes over both files, and closes
// them whether or not it succeeds.
func Connect(ctx context.Context, stdout, stdin *os.File, options LinkOptions) (*Link, error) {
	l := newLink(options)
	from, to, err := wire.Pipes(stdout, stdin, func() { time.AfterFunc(lastWordsTime, l.end) })
	if err != nil {
		return nil, err
	}
	l.carrier = stdio{to, wire.NewWriter(to)}
	wire.AddProcessors(2) // the harness's and the child's
	go l.read(from)
	go l.endIfOutlived(from)
	return l.open(ctx, discoverTimeout)
}

// stdio carries messages on a child's standard input.
type stdio struct {
	*wire.Spool
	out *wire.Writer
}

func (s stdio) request(id uint64, method string, params jsonscan.Object, later *wire.Later) {
	s.out.Request(id, method, params)
	later.Flush(s.out)
}

func (s stdio) notify(method string, params jsonscan.Object) {
	s.out.Notify(method, params)
	s.out.Flush()
}

func (s stdio) respond(id []byte, reply wire.Reply) {
	s.out.Respond(id, reply)
	s.out.Flush()
}

func (stdio) abandon(uint64) {}

// read handles what the child writes, until it ends.
func (l *Link) read(stdout io.ReadCloser) {
	var later wire.Later
	_ = wire.Read(stdout, func(m *wire.Message) { l.handle(m, &later) }, later.Now) // any end is the child's end
	stdout.Close()
	l.carrier.Close()
	l.end()
}

// endIfOutlived ends the link of a child that is gone while something else holds its stdout open.
func (l *Link) endIfOutlived(stdout io.Reader) {
	select {
	case <-l.done:
	case <-l.options.Gone:
		wire.IfHeldOpen(stdout, l.end)
	}
}
