// Package wire frames JSON-RPC messages, one to a line, as bytes.
//
// [Read] yields each line as a validated [Message]; a [Writer] composes
// lines around values that it never re-encodes. [Pipes] readies a child's
// standard streams for both.
package wire

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/segmentio/asm/utf8" // several times faster than the standard one past ASCII, and linked in by go-sdk anyway

	"paddock/mcpbridge/jsonscan"
)

// MaxMessage is the size of the longest line that is read.
const MaxMessage = 64 << 20

// Why a line is no message, beside the errors of package scan.
var (
	ErrTooLong = errors.New("larger than the limit of 64 MiB; send or ask for less at once")
	ErrShape   = errors.New("not a well-formed JSON-RPC message")
)

// A Message is one line taken apart. It refers to that line, and so lasts only
// until the next is read.
type Message struct {
	Line   []byte
	ID     []byte          // as written; nil in a notification
	Method []byte          // without quotes; nil in a response
	Params jsonscan.Object // of a request or notification
	Reply  Reply           // of a response
	Batch  bool            // the line is an array, which is left to the caller to split

	// Err says why the line cannot be used. ID and Method are still set if they
	// can be made out, so that the one request concerned can be failed.
	Err error
}

// Parse reads line into m, reusing m's storage. It may alter line.
func (m *Message) Parse(line []byte) {
	// One stray byte would make a strict reader drop the whole connection.
	if !utf8.Valid(line) {
		line = bytes.ToValidUTF8(line, []byte("\uFFFD"))
	}
	m.reset(line)
	s := jsonscan.New(line)
	wellFormed := false
	switch s.Kind() {
	case jsonscan.KindObject:
		wellFormed = m.readEnvelope(&s)
	case jsonscan.KindArray:
		m.Batch, wellFormed = true, true
		s.Value()
	default:
		s.Value()
	}
	if err := s.Finish(); err != nil || !wellFormed {
		var o outline
		o.add(line)
		m.salvage(line, &o, orShape(err))
		return
	}
	// Some readers end a line at a carriage return, and would take what follows
	// it inside a result for a message of its own.
	jsonscan.Flatten(line)
}

func orShape(err error) error {
	if err == nil {
		return ErrShape
	}
	return err
}

func (m *Message) reset(line []byte) {
	clear(m.Params)
	clear(m.Reply.Members)
	*m = Message{Line: line, Params: m.Params[:0], Reply: Reply{Members: m.Reply.Members[:0]}}
}

// readEnvelope consumes an object and reports whether it is one message that
// can be read in only one way.
func (m *Message) readEnvelope(s *jsonscan.Scanner) bool {
	var id, method, params, result, failure field
	for name := range s.Members() {
		switch string(name) {
		case "id":
			id.read(s, nil)
		case "method":
			method.read(s, nil)
		case "params":
			params.read(s, &m.Params)
		case "result":
			result.read(s, &m.Reply.Members)
		case "error":
			failure.read(s, nil)
		}
	}
	m.ID, m.Method = id.value, jsonscan.Text(method.value)
	m.Reply.Result, m.Reply.Error = result.value, failure.value
	switch {
	case max(id.count, method.count, params.count, result.count, failure.count) > 1:
		return false
	case method.value != nil:
		return m.Method != nil && (id.count == 0 || isID(m.ID)) && (params.value == nil || params.isObject())
	case failure.value != nil:
		m.Reply.Result = nil
		return failure.isObject()
	}
	return isID(m.ID) && result.isObject()
}

// A field is one member of the envelope. Null counts as absent.
type field struct {
	value []byte
	count int
}

func (f *field) read(s *jsonscan.Scanner, members *jsonscan.Object) {
	f.count++
	start := s.Mark()
	switch kind := s.Kind(); {
	case kind == jsonscan.KindNull:
	case kind == jsonscan.KindObject && members != nil:
		*members = s.Object(*members)
		f.value = s.Since(start)
	default:
		f.value = s.Value()
	}
}

func (f *field) isObject() bool { return jsonscan.KindOf(f.value) == jsonscan.KindObject }

func isID(value []byte) bool {
	return jsonscan.KindOf(value)&(jsonscan.KindString|jsonscan.KindNumber) != 0
}

// A Key is a request id or progress token in a form that can be compared,
// however it was spelled. The zero Key stands for none.
type Key struct {
	kind   jsonscan.Kind
	number uint64
	text   string
}

// KeyOf returns the key of an id or token as written.
func KeyOf(id []byte) Key {
	switch kind := jsonscan.KindOf(id); kind {
	case jsonscan.KindString:
		return Key{kind: kind, text: string(jsonscan.Text(id))}
	case jsonscan.KindNumber:
		if n, ok := Serial(id); ok {
			return Key{kind: kind, number: n}
		}
		return Key{kind: kind, text: string(id)}
	}
	return Key{}
}

// Serial returns the number in an id that [Writer.Request] wrote, even if the
// peer has turned it into a string or a float on the way back.
func Serial(id []byte) (uint64, bool) {
	if text := jsonscan.Text(id); text != nil {
		id = text
	}
	n, err := strconv.ParseUint(string(bytes.TrimSuffix(id, []byte(".0"))), 10, 64)
	return n, err == nil
}
