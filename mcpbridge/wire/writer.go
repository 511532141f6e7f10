package wire

import (
	"bufio"
	"io"
	"slices"
	"strconv"
	"sync"

	"paddock/mcpbridge/jsonscan"
)

// A Writer writes whole messages in the order of its calls, from any goroutine.
// Small ones wait for [Writer.Flush], which also reports any error; a large
// value goes out from where it lies, with no copy.
type Writer struct {
	mu  sync.Mutex
	out *bufio.Writer
}

// NewWriter returns a Writer on out.
func NewWriter(out io.Writer) *Writer { return &Writer{out: bufio.NewWriterSize(out, bufferSize)} }

// Request writes a request.
func (w *Writer) Request(id uint64, method string, params jsonscan.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text(`{"jsonrpc":"2.0","id":`)
	w.bytes(strconv.AppendUint(w.out.AvailableBuffer(), id, 10))
	w.invocation(method, params)
}

// Notify writes a notification.
func (w *Writer) Notify(method string, params jsonscan.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text(`{"jsonrpc":"2.0"`)
	w.invocation(method, params)
}

// Respond writes a response. A nil id is left out.
func (w *Writer) Respond(id []byte, reply Reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.response(id, reply)
	w.text("\n")
}

// A Response is one part of the answer to a batch.
type Response struct {
	ID    []byte
	Reply Reply
}

// RespondAll writes responses as one batch.
func (w *Writer) RespondAll(responses []Response) {
	w.mu.Lock()
	defer w.mu.Unlock()
	separator := "["
	for _, r := range responses {
		w.text(separator)
		w.response(r.ID, r.Reply)
		separator = ","
	}
	w.text("]\n")
}

// Flush sends what has been written.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Flush()
}

func (w *Writer) invocation(method string, params jsonscan.Object) {
	w.text(`,"method":"`)
	w.text(method)
	w.text(`","params":`)
	w.object(params)
	w.text("}\n")
}

func (w *Writer) response(id []byte, reply Reply) {
	w.text(`{"jsonrpc":"2.0"`)
	if id != nil {
		w.text(`,"id":`)
		w.bytes(id)
	}
	switch {
	case reply.Error != nil:
		w.text(`,"error":`)
		w.bytes(reply.Error)
	case reply.Result != nil:
		w.text(`,"result":`)
		w.bytes(reply.Result)
	default:
		w.text(`,"result":`)
		w.object(reply.Members)
	}
	w.text("}")
}

func (w *Writer) object(members jsonscan.Object) {
	w.text("{")
	for i, m := range members {
		if i > 0 {
			w.text(",")
		}
		w.bytes(append(jsonscan.AppendQuote(w.out.AvailableBuffer(), m.Name), ':'))
		w.bytes(m.Value)
	}
	w.text("}")
}

// The buffer remembers its first error for Flush.
func (w *Writer) text(s string)  { _, _ = w.out.WriteString(s) }
func (w *Writer) bytes(b []byte) { _, _ = w.out.Write(b) }

// Later holds the writers that a reading goroutine has yet to flush, so that
// messages which arrived in one read leave in one write. A failed write is not
// reported here: the side that reads from that peer learns that it is gone.
type Later struct{ writers []*Writer }

// Flush has w flushed by [Later.Now], or at once if l is nil.
func (l *Later) Flush(w *Writer) {
	if l == nil {
		_ = w.Flush()
	} else if !slices.Contains(l.writers, w) {
		l.writers = append(l.writers, w)
	}
}

// Now flushes the writers.
func (l *Later) Now() {
	for _, w := range l.writers {
		_ = w.Flush()
	}
	clear(l.writers)
	l.writers = l.writers[:0]
}
