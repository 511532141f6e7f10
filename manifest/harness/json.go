package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/scanner"

	"github.com/tailscale/hujson"
)

// A jsonText is JSON that may have comments and trailing commas.
type jsonText struct {
	source []byte
	tree   hujson.Value // ends in a line break that source lacks, without which a last comment would be refused
}

func parseJSON(data []byte) (jsonText, error) {
	parsed := append(bytes.Clone(data), '\n')
	if hujson.Extra(parsed).IsValid() { // nothing, or only comments
		parsed = append(bytes.TrimLeft(parsed, "\n"), "{}"+lineEnd(data)+"\n"...)
	}
	if err := measure(parsed); err != nil {
		return jsonText{}, err
	}
	tree, err := hujson.Parse(parsed)
	if err != nil {
		cause := strings.TrimPrefix(err.Error(), "hujson: ")
		if place, _, quotes := strings.Cut(cause, "invalid literal: "); quotes { // which may be a token
			cause = place + "a value lacks its quotes, or has a stray backslash or line break"
		}
		return jsonText{}, errors.New(cause)
	}
	if tree.Value.Kind() != '{' {
		return jsonText{}, errors.New("it is not a JSON object")
	}
	return jsonText{data, tree}, nil
}

const (
	maxDepth  = 1000
	maxValues = 1_000_000
)

// measure guards the parser, which would exhaust the stack or the memory. Go's strings and comments are delimited as these are.
func measure(data []byte) error {
	var tokens scanner.Scanner
	tokens.Init(bytes.NewReader(data)).Error = func(*scanner.Scanner, string) {}
	tokens.Mode = scanner.ScanStrings | scanner.ScanComments | scanner.SkipComments
	for depth, values := 0, 0; values <= maxValues; {
		switch tokens.Scan() {
		case '[', '{':
			if depth, values = depth+1, values+1; depth > maxDepth {
				return fmt.Errorf("it nests past a depth of %d", maxDepth)
			}
		case ']', '}':
			depth--
		case ',':
			values++
		case scanner.EOF:
			return nil
		}
	}
	return fmt.Errorf("it holds more than %d values", maxValues)
}

// draft returns a tree to edit. Cloning one would drop its trailing commas.
func (j jsonText) draft() hujson.Value {
	again, _ := parseJSON(j.source)
	return again.tree
}

func (j jsonText) text() []byte { return j.source }

func (j jsonText) decode() (root table, err error) {
	plain := j.source
	if !json.Valid(plain) {
		plain = compact(j.tree) // which takes several times the file's size in memory
	}
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.UseNumber()
	return root, decoder.Decode(&root)
}

func compact(value hujson.Value) json.RawMessage {
	value = value.Clone()
	value.Minimize()
	return value.Pack()
}

func nameOf(member hujson.ObjectMember) string { return member.Name.Value.(hujson.Literal).String() }

// find follows a path. Of two members with one name the last counts, as it does for a harness.
func find(value *hujson.Value, path []string) *hujson.Value {
	if len(path) == 0 {
		return value
	}
	if object, ok := value.Value.(*hujson.Object); ok {
		for i, member := range slices.Backward(object.Members) {
			if nameOf(member) == path[0] {
				return find(&object.Members[i].Value, path[1:])
			}
		}
	}
	return nil
}

func (j jsonText) keys(path []string) (keys []string) {
	found := find(&j.tree, path)
	if found == nil || found.Value.Kind() != '{' {
		return nil
	}
	seen := map[string]bool{}
	for _, member := range found.Value.(*hujson.Object).Members {
		if name := nameOf(member); !seen[name] {
			keys, seen[name] = append(keys, name), true
		}
	}
	return keys
}

func (j jsonText) value(path []string) any { return compact(*find(&j.tree, path)) }

func pack(tree hujson.Value) []byte { return bytes.TrimSuffix(tree.Pack(), []byte("\n")) }

func (j jsonText) remove(path []string) []byte {
	tree := j.draft()
	object := find(&tree, path[:len(path)-1]).Value.(*hujson.Object)
	trailingComma := detachTail(object)
	for i, member := range slices.Backward(object.Members) {
		if nameOf(member) != path[len(path)-1] {
			continue
		}
		next := &object.AfterExtra
		if i+1 < len(object.Members) {
			next = &object.Members[i+1].Name.BeforeExtra
		}
		*next = j.join(j.comments(member), *next)
		object.Members = slices.Delete(object.Members, i, i+1)
	}
	attachTail(object, trailingComma)
	return pack(tree)
}

// comments returns the comments before and within a member.
func (j jsonText) comments(member hujson.ObjectMember) string {
	kept := strings.TrimRight(string(member.Name.BeforeExtra), " \t\r\n")
	within := []hujson.Extra{member.Name.AfterExtra}
	for value := range member.Value.All() {
		within = append(within, value.BeforeExtra, value.AfterExtra)
		switch composite := value.Value.(type) {
		case *hujson.Object:
			within = append(within, composite.AfterExtra)
		case *hujson.Array:
			within = append(within, composite.AfterExtra)
		}
	}
	for _, extra := range within {
		if comment := strings.TrimSpace(string(extra)); comment != "" {
			kept += lineEnd(j.source) + indentOf(member.Name.BeforeExtra) + comment
		}
	}
	return kept
}

// join puts comments before an extra, which must then start a new line.
func (j jsonText) join(comments string, extra hujson.Extra) hujson.Extra {
	if comments != "" && !strings.HasPrefix(strings.TrimLeft(string(extra), " \t\r"), "\n") {
		comments += lineEnd(j.source)
	}
	return append(hujson.Extra(comments), extra...)
}

// detachTail moves what follows an object's last member to the object, and reports whether a comma was there.
func detachTail(object *hujson.Object) (trailingComma bool) {
	if len(object.Members) == 0 {
		return false
	}
	last := &object.Members[len(object.Members)-1].Value
	trailingComma = last.AfterExtra != nil
	object.AfterExtra, last.AfterExtra = slices.Concat(last.AfterExtra, object.AfterExtra), nil
	return trailingComma
}

func attachTail(object *hujson.Object, trailingComma bool) {
	switch last := len(object.Members) - 1; {
	case last < 0 && object.AfterExtra.IsStandard():
		object.AfterExtra = nil
	case last >= 0 && trailingComma:
		object.Members[last].Value.AfterExtra = append(hujson.Extra{}, object.Members[last].Value.AfterExtra...)
	case last >= 0:
		detachTail(object)
	}
}

// indentOf returns the blanks that start the last line of an extra.
func indentOf(extra hujson.Extra) string {
	line := extra[bytes.LastIndexByte(extra, '\n')+1:]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

func (j jsonText) put(path []string, value any) ([]byte, error) {
	tree := j.draft()
	for find(&tree, path[:len(path)-1]) == nil {
		path, value = path[:len(path)-1], map[string]any{path[len(path)-1]: value}
	}
	object, ok := find(&tree, path[:len(path)-1]).Value.(*hujson.Object)
	if !ok {
		return nil, errNotTable
	}
	step, end := "  ", lineEnd(j.source)
	if top := tree.Value.(*hujson.Object).Members; len(top) > 0 {
		step = cmp.Or(indentOf(top[0].Name.BeforeExtra), step)
	}
	outer := strings.Repeat(step, len(path)-1)
	written, err := layOut(value, outer+step, step, end)
	if err != nil {
		return nil, err
	}
	trailingComma := detachTail(object)
	comments := strings.TrimRight(string(object.AfterExtra), " \t\r\n")
	name := hujson.Value{BeforeExtra: hujson.Extra(comments + end + outer + step), Value: hujson.String(path[len(path)-1])}
	object.Members = append(object.Members, hujson.ObjectMember{Name: name, Value: written})
	object.AfterExtra = hujson.Extra(end + outer)
	attachTail(object, trailingComma)
	return pack(tree), nil
}

// layOut writes a member's value in the file's own style.
func layOut(value any, indent, step, end string) (hujson.Value, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, step)
	if err := encoder.Encode(value); err != nil {
		return hujson.Value{}, err
	}
	return hujson.Parse([]byte(" " + strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", end)))
}

func (j jsonText) add(a Addition) ([]byte, error) {
	tree, value := j.draft(), json.RawMessage(a.Value)
	found := find(&tree, a.Key)
	switch {
	case found == nil && a.Item:
		return j.put(a.Key, []any{value})
	case found == nil:
		return j.put(a.Key, value)
	case !a.Item || indexOf(found, a.Value) >= 0:
		return j.source, nil
	}
	list, ok := found.Value.(*hujson.Array)
	if !ok {
		return nil, fmt.Errorf("%s is not a list", strings.Join(a.Key, "."))
	}
	item, err := hujson.Parse(value)
	if n := len(list.Elements); n > 0 {
		last := list.Elements[n-1]
		if item.BeforeExtra = hujson.Extra(" "); bytes.Contains(last.BeforeExtra, []byte("\n")) {
			item.BeforeExtra = hujson.Extra(lineEnd(j.source) + indentOf(last.BeforeExtra))
		}
	}
	list.Elements = append(list.Elements, item)
	return pack(tree), err
}

func (j jsonText) drop(a Addition) []byte {
	tree := j.draft()
	switch found := find(&tree, a.Key); {
	case found == nil:
	case !a.Item && string(compact(*found)) == a.Value:
		return j.remove(a.Key)
	case a.Item && indexOf(found, a.Value) >= 0:
		list, i := found.Value.(*hujson.Array), indexOf(found, a.Value)
		if list.Elements = slices.Delete(list.Elements, i, i+1); i > 0 && i == len(list.Elements) && list.Elements[i-1].AfterExtra.IsStandard() {
			list.Elements[i-1].AfterExtra = nil // or it would keep its comma
		}
		return pack(tree)
	}
	return j.source
}

// indexOf returns the place of an item, given as compact JSON, in what should be a list.
func indexOf(value *hujson.Value, item string) int {
	list, ok := value.Value.(*hujson.Array)
	if !ok {
		return -1
	}
	return slices.IndexFunc(list.Elements, func(element hujson.Value) bool { return string(compact(element)) == item })
}
