package mcpbridge

import (
	"bytes"
	"sync"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// maxBatch is how many messages a harness may send as one.
const maxBatch = 1024

// A batch gathers the answers to requests that came as one array.
type batch struct {
	mu        sync.Mutex
	waiting   int
	size      int
	responses []wire.Response
}

func (s *session) handleBatch(array []byte) {
	count, scanner := 0, jsonscan.New(array)
	for range scanner.Elements() {
		count++
	}
	if count == 0 || count > maxBatch {
		to := s.owe(s.handshakeCaller().revision.unknownID(), nil)
		s.respond(to, wire.Fail(codeInvalidRequest, "a batch must hold from 1 to %d messages", maxBatch), &s.later)
		return
	}
	b := &batch{waiting: 1} // not complete before all of it is read
	var m wire.Message
	for _, element := range jsonscan.Split(array) {
		m.Parse(element)
		s.handle(&m, b)
	}
	b.settle(s.out)
}

func (b *batch) expect() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting++
}

func (b *batch) add(id []byte, reply wire.Reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if size := reply.Members.Size() + len(reply.Error); b.size+size > wire.MaxMessage {
		reply = wire.Fail(codeInternal, "the answers to the batch are %v", wire.ErrTooLong)
	} else {
		b.size += size
	}
	b.responses = append(b.responses, wire.Response{ID: bytes.Clone(id), Reply: reply.Clone()})
}

// settle counts one request as done with, and after the last writes the answers.
func (b *batch) settle(out *wire.Writer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting--; b.waiting == 0 && len(b.responses) > 0 {
		out.RespondAll(b.responses)
		out.Flush()
	}
}
