package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A reader gathers the problems of one document while its tables are read.
type reader struct {
	file     string
	root     *table
	tables   []*table
	problems Problems
}

func newReader(file string, root *node) *reader {
	r := &reader{file: file}
	r.root = r.open(root, "")
	return r
}

func (r *reader) open(n *node, name string) *table {
	t := &table{node: n, reader: r, name: name}
	r.tables = append(r.tables, t)
	return t
}

func (r *reader) report(n *node, format string, args ...any) {
	n.faulty = true
	r.problems = append(r.problems, Problem{r.file, n.line, printable(fmt.Sprintf(format, args...))})
}

// printable escapes what would act on a terminal.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// A table hands out the values of a TOML table or JSON object by type. A value that is absent, or of the wrong type,
// is the zero value; the second is also a problem. A key is known once it has been asked for, so reading a new key
// takes one call, made whether or not the key is there.
type table struct {
	node   *node
	reader *reader
	name   string
	known  []string
}

func (t *table) get(key string) *node {
	t.known = append(t.known, key)
	if n := t.node.fields[key]; n != nil && n.kind != kindNull {
		return n
	}
	return nil
}

func (t *table) has(key string) bool { return t.get(key) != nil }

// problem reports at the line of key, or at the table's if it lacks that.
func (t *table) problem(key, format string, args ...any) {
	n := t.node.fields[key]
	if n == nil {
		n = &node{line: t.node.line}
	}
	t.reader.report(n, format, args...)
}

func (t *table) path(key string) string { return strings.TrimPrefix(t.name+"."+key, ".") }

// expect reports whether n, found under key, is there and of one of the kinds.
func (t *table) expect(key string, n *node, kinds ...kind) bool {
	if n == nil || slices.Contains(kinds, n.kind) {
		return n != nil
	}
	t.reader.report(n, "%s cannot be %s; write %s", t.path(key), n.kind, kinds[0])
	return false
}

func (t *table) typed(key string, kinds ...kind) *node {
	if n := t.get(key); t.expect(key, n, kinds...) {
		return n
	}
	return &node{kind: kindNull, line: t.node.line}
}

func (t *table) text(key string) string { return t.typed(key, kindString).text }

func (t *table) flag(key string) bool { return t.typed(key, kindBoolean).text == "true" }

// scalar returns a string, number or boolean as text.
func (t *table) scalar(key string) string {
	return t.typed(key, kindString, kindNumber, kindBoolean).text
}

func (t *table) number(key string) *float64 {
	if n, err := strconv.ParseFloat(t.typed(key, kindNumber).text, 64); err == nil {
		return &n
	}
	return nil
}

func (t *table) integer(key string) *int {
	text := t.typed(key, kindNumber).text
	n, err := strconv.Atoi(text)
	if err == nil {
		return &n
	}
	if text != "" {
		t.problem(key, "%s cannot be %s; write a whole number", t.path(key), text)
	}
	return nil
}

// each returns the items of a list of scalars. A lone scalar is a list of one.
func (t *table) each(key string) []*node {
	n := t.typed(key, kindList, kindString, kindNumber, kindBoolean)
	if n.kind != kindList && n.kind != kindNull {
		return []*node{n}
	}
	return slices.DeleteFunc(slices.Clone(n.items), func(item *node) bool {
		return !t.expect(key, item, kindString, kindNumber, kindBoolean)
	})
}

func (t *table) texts(key string) []string {
	var texts []string
	for _, item := range t.each(key) {
		texts = append(texts, item.text)
	}
	return texts
}

// table returns the table under key, which is empty if there is none.
func (t *table) table(key string) *table { return t.reader.open(t.typed(key, kindTable), t.path(key)) }

// tables returns the tables of a list.
func (t *table) tables(key string) []*table {
	if n := t.get(key); n != nil && n.kind == kindTable && isTOML(t.reader.file) {
		t.problem(key, "%s is a list of tables; write [[%[1]s]], with two brackets", t.path(key))
		return nil
	}
	var tables []*table
	for _, item := range t.typed(key, kindList).items {
		if !t.expect(key, item, kindTable) {
			item = &node{kind: kindTable, line: item.line} // so that the later ones keep their numbers
		}
		tables = append(tables, t.reader.open(item, t.path(key)))
	}
	return tables
}

// mapping returns a table of scalars whose keys are the author's own.
func (t *table) mapping(key string) map[string]string {
	inner := t.table(key)
	if len(inner.node.keys) == 0 {
		return nil
	}
	values := map[string]string{}
	for _, name := range inner.node.keys {
		values[name] = inner.scalar(name)
	}
	inner.node = &node{} // it has no unknown keys
	return values
}

// json returns any value as JSON.
func (t *table) json(key string) json.RawMessage {
	if n := t.get(key); n != nil {
		return n.appendJSON(nil)
	}
	return nil
}

// object returns a table as JSON. A string of JSON also serves, since TOML cannot write null.
func (t *table) object(key string) json.RawMessage {
	n := t.typed(key, kindTable, kindString)
	if n.kind == kindString {
		parsed, problem := parseJSON([]byte(n.text))
		if problem != nil || parsed.kind != kindTable {
			t.problem(key, "%s is a string that is not a JSON object; write a table", t.path(key))
			return nil
		}
		n = parsed
	}
	if n.kind != kindTable {
		return nil
	}
	return n.appendJSON(nil)
}

// command returns a list of words, or a string split into them.
func (t *table) command(key string) []string {
	words := t.texts(key)
	if n := t.get(key); n != nil && n.kind == kindString {
		var err error
		if words, err = SplitCommand(n.text); err != nil {
			t.problem(key, "%s: %v", t.path(key), err)
			return nil
		}
	}
	if n := t.get(key); n != nil && !n.faulty && len(words) == 0 {
		t.problem(key, "%s is empty; write a program and its arguments", t.path(key))
	}
	if len(words) > 0 {
		words[0] = programName(words[0])
	}
	return words
}

// reportUnknownKeys reports each key that no one asked for.
func (r *reader) reportUnknownKeys() {
	for _, t := range r.tables {
		for _, key := range t.node.keys {
			if slices.Contains(t.known, key) {
				continue
			}
			near, distance := nearest(key, t.known)
			if distance > 1 && slices.Contains(r.root.known, key) {
				t.problem(key, "unknown key %q in [%s]; move it above the first [table], or use the nearest known key, %q", key, t.name, near)
			} else {
				t.problem(key, "unknown key %q; the nearest known key is %q", t.path(key), near)
			}
		}
	}
}
