package wire

import (
	"bytes"

	"paddock/mcpbridge/jsonscan"
)

// An outline is the top level of a line that cannot be parsed, with null in
// place of each nested value. That is enough to tell which request the line was
// about, wherever in it the id stands, and takes little memory however long
// the line is.
type outline struct {
	text              []byte
	depth             int
	inString, escaped bool
}

const maxOutline = 4 << 10

// add takes the next part of the line.
func (o *outline) add(part []byte) {
	for _, c := range part {
		before := o.depth
		switch {
		case o.escaped:
			o.escaped = false
		case o.inString:
			o.escaped, o.inString = c == '\\', c != '"'
		case c == '{', c == '[' && o.depth > 0:
			o.depth++
		case o.depth == 0: // text before the message
		case c == '}', c == ']':
			o.depth--
		case c == '"':
			o.inString = true
		}
		switch {
		case len(o.text) >= maxOutline:
			return
		case before == 1 && o.depth == 2:
			o.text = append(o.text, "null"...)
		case before+o.depth == 1, before == 1:
			o.text = append(o.text, c)
		}
	}
}

// salvage makes m a failed message, with the id and method that o shows.
func (m *Message) salvage(line []byte, o *outline, err error) {
	m.reset(line)
	m.Err = err
	s := jsonscan.New(bytes.ToValidUTF8(o.text, nil))
	top := s.Object(nil)
	m.Method = jsonscan.Text(top.Get("method"))
	// A program's own log line may well have an id, and answers nothing.
	meant := m.Method != nil || top.Count("jsonrpc")+top.Count("result")+top.Count("error") > 0
	if id := top.Get("id"); meant && isID(id) {
		m.ID = id
	}
}
