package harness

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A tomlText is edited a line at a time, since no encoder keeps comments.
type tomlText []byte

// A statement is a table's header, or a key with its value.
type statement struct {
	path       []string
	start, end int      // whole lines
	comments   []string // those within its lines
}

func (t tomlText) text() []byte { return t }

// The decoder's time grows with the square of the keys in a table.
const (
	maxTOML = 1 << 20
	maxKeys = 20_000
)

// measure guards the decoder, and leaves it to name any other fault.
func (t tomlText) measure() error {
	if len(t) > maxTOML {
		return fmt.Errorf("it is larger than %d MiB", maxTOML>>20)
	}
	var parser unstable.Parser
	parser.Reset(t)
	for keys := 0; parser.NextExpression(); {
		if keys += keysFrom(parser.Expression()); keys > maxKeys {
			return fmt.Errorf("it has more than %d keys", maxKeys)
		}
	}
	return nil
}

// keysFrom counts the keys in a node and in those that follow it.
func keysFrom(node *unstable.Node) (keys int) {
	for ; node != nil; node = node.Next() {
		if keys += keysFrom(node.Child()); node.Kind == unstable.Key {
			keys++
		}
	}
	return keys
}

func (t tomlText) decode() (table, error) {
	if err := t.measure(); err != nil {
		return nil, err
	}
	root := map[string]any{}
	err := toml.Unmarshal(t, &root)
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := located.Position()
		err = fmt.Errorf("line %d, column %d: %s", line, column, strings.TrimPrefix(located.Error(), "toml: "))
	}
	return root, err
}

// statements is for a text that has been decoded, and so is sound.
func (t tomlText) statements() (all []statement) {
	parser := unstable.Parser{KeepComments: true}
	parser.Reset(t)
	var header []string
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.Comment {
			continue
		}
		var s statement
		for key := node.Key(); key.Next(); {
			s.path, s.start = append(s.path, string(key.Node().Data)), int(key.Node().Raw.Offset)
		}
		if s.end = s.start; node.Kind == unstable.KeyValue {
			s.path, s.end = slices.Concat(header, s.path), int(node.Raw.Offset+node.Raw.Length)
		} else {
			header = s.path
		}
		s.start = bytes.LastIndexByte(t[:s.start], '\n') + 1
		rest, _, _ := bytes.Cut(t[s.end:], []byte("\n"))
		s.end = min(s.end+len(rest)+1, len(t))
		s.comments = commentsFrom(node)
		all = append(all, s)
	}
	return all
}

// commentsFrom returns the comments in a node and in those that follow it.
func commentsFrom(node *unstable.Node) (comments []string) {
	for ; node != nil; node = node.Next() {
		if node.Kind == unstable.Comment {
			comments = append(comments, strings.TrimSpace(string(node.Data)))
		}
		comments = append(comments, commentsFrom(node.Child())...)
	}
	return comments
}

func (s statement) under(path []string) bool {
	return len(s.path) >= len(path) && slices.Equal(s.path[:len(path)], path)
}

func (t tomlText) keys(path []string) (keys []string) {
	root, _ := t.decode()
	left := root.at(path...)
	for _, s := range t.statements() {
		if len(s.path) > len(path) && s.under(path) && left[s.path[len(path)]] != nil {
			keys = append(keys, s.path[len(path)])
			delete(left, s.path[len(path)])
		}
	}
	return append(keys, slices.Sorted(maps.Keys(left))...) // those of an inline table
}

func (t tomlText) value(path []string) any {
	root, _ := t.decode()
	return root.at(path...)
}

func (t tomlText) remove(path []string) (edited []byte) {
	end, copied := lineEnd(t), 0
	for _, s := range t.statements() {
		if !s.under(path) {
			continue
		}
		edited, copied = append(edited, t[copied:s.start]...), s.end
		for _, comment := range s.comments {
			edited = append(edited, comment+end...)
		}
		if bytes.HasSuffix(edited, []byte(end+end)) && bytes.HasPrefix(t[copied:], []byte(end)) {
			copied += len(end) // one blank line is enough
		}
	}
	if edited = append(edited, t[copied:]...); copied == len(t) && bytes.HasSuffix(edited, []byte(end+end)) {
		edited = edited[:len(edited)-len(end)]
	}
	return edited
}

func (t tomlText) put(path []string, value any) ([]byte, error) {
	written, err := toml.Marshal(map[string]any{path[0]: map[string]any{path[1]: value}})
	// The outer table's header may be there already, and is not needed.
	_, tables, _ := strings.Cut(string(written), "\n")
	return t.withTables(tables), err
}

func (t tomlText) withTables(tables string) []byte {
	end, edited := lineEnd(t), bytes.Clone(t)
	for len(edited) > 0 && !bytes.HasSuffix(edited, []byte(end+end)) {
		edited = append(edited, end...)
	}
	return append(edited, strings.ReplaceAll(tables, "\n", end)...)
}

func (t tomlText) add(a Addition) ([]byte, error) {
	if len(t.drop(a)) < len(t) {
		return t, nil
	}
	return t.withTables(a.Value), nil
}

func (t tomlText) drop(a Addition) []byte {
	return bytes.Replace(t, []byte(strings.ReplaceAll(a.Value, "\n", lineEnd(t))), nil, 1)
}
