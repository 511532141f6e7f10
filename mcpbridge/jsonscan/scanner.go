// Package jsonscan reads JSON without decoding it. A value comes back as the bytes
// it was written in, validated in the same pass that finds its end, so that it
// can be passed on with no number rounded and no key reordered.
//
// Start at [Scanner] to walk a document, or at [Object] to edit one level of it.
package jsonscan

import (
	"errors"
	"iter"
)

// MaxDepth is how many arrays and objects may nest.
const MaxDepth = 1000

// The reasons for which a document is refused.
var (
	ErrSyntax = errors.New("not valid JSON")
	ErrDepth  = errors.New("nested more than 1,000 levels deep")
)

// A Scanner is a cursor in one document. After an error it yields nothing
// more, so a caller needs to check only [Scanner.Finish].
type Scanner struct {
	data  []byte
	pos   int
	depth int
	err   error
}

// New returns a Scanner at the start of data.
func New(data []byte) Scanner { return Scanner{data: data} }

// Validate reports why data is not exactly one JSON value.
func Validate(data []byte) error {
	s := New(data)
	s.Value()
	return s.Finish()
}

// Peek returns the first byte of the next value, or 0 if there is none.
func (s *Scanner) Peek() byte {
	s.pos = skipSpace(s.data, s.pos)
	if s.pos == len(s.data) {
		return 0
	}
	return s.data[s.pos]
}

// Value consumes the next value and returns its bytes, or nil if it is invalid.
func (s *Scanner) Value() []byte {
	start := s.Mark()
	s.advance(endOfValue(s.data, start, s.depth))
	return s.Since(start)
}

// Mark returns the offset of the next value.
func (s *Scanner) Mark() int {
	s.pos = skipSpace(s.data, s.pos)
	return s.pos
}

// Since returns what has been consumed since mark, or nil after an error.
func (s *Scanner) Since(mark int) []byte {
	if s.err != nil {
		return nil
	}
	return s.data[mark:s.pos:s.pos]
}

// Members consumes an object, yielding each name without quotes or escapes.
// The loop may consume the member's value; if it does not, the value is
// skipped. Leaving the loop early abandons the document.
func (s *Scanner) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { s.members(yield) }
}

func (s *Scanner) members(yield func([]byte) bool) {
	for more := s.open('{', '}'); more; more = s.next('}') {
		start := s.Mark()
		s.expect('"')
		s.advance(endOfString(s.data, s.pos))
		key := s.Since(start)
		s.expect(':')
		value := s.Mark()
		if s.err != nil || !yield(Text(key)) {
			return
		}
		if s.pos == value {
			s.Value()
		}
	}
}

// Elements consumes an array as [Scanner.Members] does an object, yielding
// each index.
func (s *Scanner) Elements() iter.Seq[int] {
	return func(yield func(int) bool) { s.elements(yield) }
}

func (s *Scanner) elements(yield func(int) bool) {
	for i, more := 0, s.open('[', ']'); more; i, more = i+1, s.next(']') {
		value := s.Mark()
		if !yield(i) {
			return
		}
		if s.pos == value {
			s.Value()
		}
	}
}

// Finish returns the first error, which includes anything left unconsumed.
func (s *Scanner) Finish() error {
	if s.Mark() != len(s.data) {
		s.fail(ErrSyntax)
	}
	return s.err
}

// open enters a container and reports whether it holds anything.
func (s *Scanner) open(opener, closer byte) bool {
	s.expect(opener)
	if s.depth++; s.depth > MaxDepth {
		s.fail(ErrDepth)
	}
	return !s.leave(closer) && s.err == nil
}

// next passes a comma, or leaves the container and reports false.
func (s *Scanner) next(closer byte) bool {
	if s.leave(closer) {
		return false
	}
	s.expect(',')
	return s.err == nil
}

func (s *Scanner) leave(closer byte) bool {
	if s.Peek() != closer {
		return false
	}
	s.pos++
	s.depth--
	return true
}

func (s *Scanner) expect(c byte) {
	if s.Peek() == c {
		s.pos++
	} else {
		s.fail(ErrSyntax)
	}
}

// advance moves to an offset that one of the endOf functions returned.
func (s *Scanner) advance(end int) {
	switch end {
	case invalid:
		s.fail(ErrSyntax)
	case tooDeep:
		s.fail(ErrDepth)
	default:
		s.pos = end
	}
}

func (s *Scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.pos = len(s.data)
}
