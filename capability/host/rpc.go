package host

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxRequest leaves room for the largest content in base64.
	maxRequest = 2 * MaxContent
	// maxWaiting is how many slow calls of one child run at once. More wait unread.
	maxWaiting = 8
)

// Answer makes one call, and returns {"result": ...} or {"error": ...}.
func (g Gate) Answer(ctx context.Context, method string, params []byte) []byte {
	member, value := outcome(g(ctx, method, params))
	return slices.Concat([]byte("{"+member), value, []byte("}"))
}

func outcome(result []byte, err error) (member string, value []byte) {
	if err == nil {
		return `"result":`, result
	}
	value, _ = json.Marshal(failureOf(err), jsontext.AllowInvalidUTF8(true)) // it holds only a number and strings
	return `"error":`, value
}

// Serve answers JSON-RPC requests, one to a line, until the stream ends. Slow
// calls overlap, so their answers may come out of order, and end with ctx.
func (g Gate) Serve(ctx context.Context, stream io.ReadWriter) {
	s := &server{gate: g, stream: stream, turns: make(chan struct{}, maxWaiting)}
	defer s.waiting.Wait()
	// A child that exits without awaiting an answer still gets its change made.
	lasting := context.WithoutCancel(ctx)
	lines := bufio.NewReader(stream)
	for {
		line, err := readLine(lines)
		if errors.Is(err, errTooLong) {
			start, _ := s.parser.parse(line)
			s.answer(start.id, nil, &coded{CodeNotRequest, err})
			continue
		}
		if len(bytes.TrimSpace(line)) > 0 {
			s.handle(ctx, lasting, line)
		}
		if err != nil {
			return
		}
	}
}

type server struct {
	gate    Gate
	parser  parser
	turns   chan struct{}
	waiting sync.WaitGroup

	writing sync.Mutex
	stream  io.Writer
}

func (s *server) handle(ctx, lasting context.Context, line []byte) {
	r, err := s.parser.parse(line)
	if err != nil {
		s.answer(r.id, nil, err)
		return
	}
	if m, known := Lookup(r.method); !known || !m.slow {
		s.call(lasting, r)
		return
	}
	r.id, r.params = bytes.Clone(r.id), bytes.Clone(r.params) // the next line takes their place
	s.turns <- struct{}{}
	s.waiting.Go(func() {
		defer func() { <-s.turns }()
		s.call(ctx, r)
	})
}

func (s *server) call(ctx context.Context, r request) {
	if result, err := s.gate(ctx, r.method, r.params); r.id != nil {
		s.answer(r.id, result, err)
	}
}

func (s *server) answer(id, result []byte, err error) {
	if id == nil {
		id = []byte("null")
	}
	member, value := outcome(result, err)
	line := slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(","+member), value, []byte("}\n"))
	s.writing.Lock()
	defer s.writing.Unlock()
	_, _ = s.stream.Write(line) // the reader learns that the child is gone
}

var errTooLong = fmt.Errorf("the request is larger than the limit of %d MiB; send it in parts", maxRequest>>20)

// readLine returns a line that lasts until the next read. Of one that is too long, it returns the start.
func readLine(lines *bufio.Reader) ([]byte, error) {
	line, err := lines.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return line, err
	}
	for line = slices.Clone(line); errors.Is(err, bufio.ErrBufferFull); {
		var more []byte
		if more, err = lines.ReadSlice('\n'); len(line) <= maxRequest {
			line = append(line, more...)
		}
	}
	if len(line) > maxRequest {
		return line, errTooLong
	}
	return line, err
}
