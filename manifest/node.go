package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const maxDepth = 100

// A kind is a type of value, named as an error would name it.
type kind string

const (
	kindNull    kind = "null"
	kindString  kind = "a string"
	kindNumber  kind = "a number"
	kindBoolean kind = "true or false"
	kindList    kind = "a list"
	kindTable   kind = "a table"
)

// A node is a value of a TOML or JSON document. Unlike a decoded one, it keeps its line, its order and its digits.
type node struct {
	kind   kind
	line   int
	text   string // a string's value; any other scalar as JSON
	items  []*node
	keys   []string
	fields map[string]*node
	faulty bool // it has a problem, so what follows from that goes unreported
}

func (n *node) set(key string, value *node) *node {
	if n.fields == nil {
		n.fields = map[string]*node{}
	}
	n.keys = append(n.keys, key)
	n.fields[key] = value
	return value
}

// find follows a path such as "tools.0.run" as far as it exists.
func (n *node) find(path string) *node {
	for step := range strings.SplitSeq(path, ".") {
		next := n.fields[step]
		if i, err := strconv.Atoi(step); err == nil && i < len(n.items) {
			next = n.items[i]
		}
		if next == nil {
			break
		}
		n = next
	}
	return n
}

func (n *node) appendJSON(out []byte) []byte {
	switch n.kind {
	case kindString:
		out, _ = jsontext.AppendQuote(out, n.text) // both parsers refuse invalid UTF-8
	case kindList:
		out = append(out, '[')
		for _, item := range n.items {
			out = append(item.appendJSON(out), ',')
		}
		out = append(bytes.TrimSuffix(out, []byte(",")), ']')
	case kindTable:
		out = append(out, '{')
		for _, key := range n.keys {
			out, _ = jsontext.AppendQuote(out, key)
			out = append(n.fields[key].appendJSON(append(out, ':')), ',')
		}
		out = append(bytes.TrimSuffix(out, []byte(",")), '}')
	default:
		out = append(out, n.text...)
	}
	return out
}

// lineEnds holds the offset of each newline of a document.
type lineEnds []int

func findLineEnds(data []byte) lineEnds {
	var ends lineEnds
	for i, b := range data {
		if b == '\n' {
			ends = append(ends, i)
		}
	}
	return ends
}

func (ends lineEnds) line(offset int) int {
	before, _ := slices.BinarySearch(ends, offset)
	return before + 1
}

func tooDeep(line int) *Problem {
	return &Problem{Line: line, Text: fmt.Sprintf("values are nested more than %d deep; flatten them", maxDepth)}
}

type jsonParser struct {
	*jsontext.Decoder
	ends lineEnds
}

var (
	errTooDeep  = errors.New("too deep")
	errTrailing = errors.New("more follows the first value")
)

func parseJSON(data []byte) (*node, *Problem) {
	p := jsonParser{jsontext.NewDecoder(bytes.NewReader(data)), findLineEnds(data)}
	root, err := p.value()
	if err == nil {
		if _, err = p.ReadToken(); errors.Is(err, io.EOF) {
			return root, nil
		} else if err == nil {
			err = errTrailing
		}
	}
	offset := p.InputOffset()
	if errors.Is(err, errTooDeep) {
		return nil, tooDeep(p.ends.line(int(offset)))
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, syntax.Err
	}
	return nil, &Problem{
		Line: p.ends.line(int(offset)),
		Text: fmt.Sprintf("invalid JSON: %v; check the brackets, commas and quotes here, and remove any comment", err),
	}
}

func (p jsonParser) value() (*node, error) {
	token, err := p.ReadToken()
	if err != nil {
		return nil, err
	}
	if p.StackDepth() > maxDepth {
		return nil, errTooDeep
	}
	n := &node{line: p.ends.line(int(p.InputOffset())), text: token.String()}
	switch token.Kind() {
	case '"':
		n.kind = kindString
	case '0':
		n.kind = kindNumber
	case 't', 'f':
		n.kind = kindBoolean
	case '[':
		n.kind = kindList
		return n, p.members(n, ']')
	case '{':
		n.kind = kindTable
		return n, p.members(n, '}')
	default:
		n.kind = kindNull
	}
	return n, nil
}

func (p jsonParser) members(n *node, end jsontext.Kind) error {
	for p.PeekKind() != end {
		first, err := p.value()
		if err != nil {
			return err
		}
		if n.kind == kindList {
			n.items = append(n.items, first)
			continue
		}
		value, err := p.value()
		if err != nil {
			return err
		}
		n.set(first.text, value)
	}
	_, err := p.ReadToken()
	return err
}
