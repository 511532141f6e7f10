package manifest

import (
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const (
	maxDigits = 400
	maxKeys   = 20_000
)

type tomlParser struct {
	unstable.Parser
	ends    lineEnds
	keys    int
	problem *Problem
}

func parseTOML(data []byte) (*node, *Problem) {
	p := &tomlParser{ends: findLineEnds(data)}
	p.Reset(data)
	root := &node{kind: kindTable, line: 1}
	current, depth := root, 0
	for p.problem == nil && p.NextExpression() {
		if expression := p.Expression(); expression.Kind == unstable.KeyValue {
			p.assign(current, expression, depth)
		} else {
			current, depth = p.header(root, expression)
		}
	}
	if p.problem != nil {
		return nil, p.problem
	}
	// The decoder reports bad syntax, and keys that are defined twice. It comes second because its time grows with
	// the square of the number of keys, which is bounded by now.
	if err := toml.Unmarshal(data, &struct{}{}); err != nil {
		cause := strings.TrimPrefix(err.Error(), "toml: ")
		problem := &Problem{Text: fmt.Sprintf("invalid TOML: %s; check this line's quotes and brackets, and that its key appears once", printable(cause))}
		if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
			problem.Line, _ = decode.Position()
		}
		return nil, problem
	}
	return root, nil
}

// header returns the table that a [table] or [[table]] line opens.
func (p *tomlParser) header(root *node, expression *unstable.Node) (*node, int) {
	n, depth := p.descend(root, expression, 0)
	if expression.Kind == unstable.Table {
		return n, depth
	}
	item := &node{kind: kindTable, line: p.line(expression.Child())}
	n.kind, n.items = kindList, append(n.items, item)
	return item, depth
}

// descend returns the node at an expression's dotted key, making tables on the way.
func (p *tomlParser) descend(n *node, expression *unstable.Node, depth int) (*node, int) {
	for keys := expression.Key(); keys.Next(); depth++ {
		if n.kind == kindList && len(n.items) > 0 {
			n = n.items[len(n.items)-1]
		}
		if depth > maxDepth {
			p.problem = tooDeep(p.line(keys.Node()))
			break
		}
		if p.keys++; p.keys > maxKeys {
			p.problem = &Problem{Line: p.line(keys.Node()), Text: fmt.Sprintf("it has more than %d keys; move its data into other files", maxKeys)}
			break
		}
		key := string(keys.Node().Data)
		if n.fields[key] == nil {
			n.set(key, &node{kind: kindTable, line: p.line(keys.Node())})
		}
		n = n.fields[key]
	}
	return n, depth
}

func (p *tomlParser) assign(table *node, keyValue *unstable.Node, depth int) {
	n, depth := p.descend(table, keyValue, depth)
	p.fill(n, keyValue.Value(), depth)
}

func (p *tomlParser) fill(n *node, value *unstable.Node, depth int) {
	if depth > maxDepth {
		p.problem = tooDeep(n.line)
		return
	}
	switch value.Kind {
	case unstable.InlineTable:
		n.kind = kindTable
		for members := value.Children(); members.Next(); {
			p.assign(n, members.Node(), depth)
		}
	case unstable.Array:
		n.kind = kindList
		for members := value.Children(); members.Next(); {
			item := &node{line: max(n.line, p.line(members.Node()))}
			n.items = append(n.items, item)
			p.fill(item, members.Node(), depth+1)
		}
	case unstable.Integer, unstable.Float:
		n.kind, n.text = kindNumber, jsonNumber(value)
		if !jsontext.Value(n.text).IsValid() {
			p.problem = &Problem{Line: n.line, Text: fmt.Sprintf("%.40s is not a number that JSON can carry; write it as a string", value.Data)}
		}
	case unstable.Bool:
		n.kind, n.text = kindBoolean, string(value.Data)
	default: // strings, and dates as they were written
		n.kind, n.text = kindString, string(value.Data)
	}
}

// jsonNumber respells a number without passing it through a float or an int64, which would lose digits.
func jsonNumber(value *unstable.Node) string {
	text := strings.TrimPrefix(strings.ReplaceAll(string(value.Data), "_", ""), "+")
	if strings.IndexAny(text, "xob") == 1 && len(text) < maxDigits {
		if n, ok := new(big.Int).SetString(text, 0); ok {
			return n.String()
		}
	}
	return text
}

func (p *tomlParser) line(n *unstable.Node) int { return p.ends.line(int(n.Raw.Offset)) }
