// Package schema judges the JSON Schemas of tools, and arguments by them.
//
// [Mend] and [Doubt] keep a faulty schema from the harness, cheaply enough to run
// on every tool at every start. A [Checker] checks arguments with the jsonschema library.
package schema

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"paddock/mcpbridge/jsonscan"
)

// A Flaw is a place where a schema breaks a rule.
type Flaw struct {
	Path string // a JSON pointer, without escapes
	Want string
}

func (f *Flaw) Error() string { return fmt.Sprintf("%.200s must be %s", f.Path, f.Want) }

func (f *Flaw) under(step string) *Flaw {
	f.Path = "/" + step + f.Path
	return f
}

// Mend returns a schema object as one that is valid in draft 2020-12, and its
// first flaw. A keyword that cannot be put right is left out. With no flaw, it
// returns text itself.
func Mend(text []byte) ([]byte, *Flaw) {
	first := (&mender{root: text}).document(text)
	if first.flaw == nil {
		return text, nil
	}
	// A reference may have pointed into what was changed.
	if second := (&mender{root: first.value}).document(first.value); second.flaw != nil {
		return second.value, first.flaw
	}
	return first.value, first.flaw
}

// A fix is what to do about a flawed value: replace it or, with no value, leave it out.
// The zero fix means that the value is sound.
type fix struct {
	flaw  *Flaw
	value []byte
}

func require(ok bool, want string) fix {
	if ok {
		return fix{}
	}
	return fix{flaw: &Flaw{Want: want}}
}

// A mender reads one schema.
type mender struct {
	root   []byte
	strict bool // see Doubt
	depth  int
	parts  map[string]map[string][]byte // of the values that references pass through, by pointer
	judged map[string]bool              // the references that strict mode has followed
}

func (m *mender) document(text []byte) fix {
	s := jsonscan.New(text)
	return m.schema(&s)
}

func (m *mender) schema(s *jsonscan.Scanner) fix {
	if kind := s.Kind(); kind == jsonscan.KindBool {
		return fix{}
	} else if kind != jsonscan.KindObject {
		return fix{&Flaw{Want: "a schema"}, []byte("{}")}
	}
	m.depth++
	defer func() { m.depth-- }()
	whole := *s // for the few keywords that depend on another
	return mendMembers(s, func(keyword []byte) fix { return m.keyword(s, keyword, whole) })
}

// mendMembers consumes an object, and applies the fix that judge returns for each member.
func mendMembers(s *jsonscan.Scanner, judge func(name []byte) fix) (whole fix) {
	start, i := s.Mark(), 0
	var fixes map[int][]byte
	for name := range s.Members() {
		if f := judge(name); f.flaw != nil {
			if fixes == nil {
				fixes, whole.flaw = map[int][]byte{}, f.flaw.under(string(name))
			}
			fixes[i] = f.value
		}
		i++
	}
	if fixes == nil {
		return fix{}
	}
	var mended jsonscan.Object
	again := jsonscan.New(s.Since(start))
	i = 0
	for name := range again.Members() {
		value, flawed := fixes[i]
		if i++; !flawed {
			value = again.Value()
		}
		if value != nil {
			mended = append(mended, jsonscan.Member{Name: name, Value: value})
		}
	}
	return fix{whole.flaw, mended.JSON()}
}

// schemas consumes a list of them.
func (m *mender) schemas(s *jsonscan.Scanner) (whole fix) {
	if s.Kind() != jsonscan.KindArray {
		return require(false, "an array")
	}
	start, count := s.Mark(), 0
	fixes := map[int][]byte{}
	for i := range s.Elements() {
		if f := m.schema(s); f.flaw != nil {
			if fixes[i] = f.value; whole.flaw == nil {
				whole.flaw = f.flaw.under(strconv.Itoa(i))
			}
		}
		count++
	}
	if whole.flaw == nil {
		return require(count > 0, "an array that is not empty")
	}
	elements := jsonscan.Split(s.Since(start))
	for i, value := range fixes {
		elements[i] = value
	}
	return fix{whole.flaw, jsonscan.Join(elements)}
}

// resolve returns what a reference such as #/$defs/name points at, or nil.
func (m *mender) resolve(reference string) []byte {
	pointer, err := url.PathUnescape(reference)
	if steps := strings.Split(pointer, "/"); err == nil && steps[0] == "#" {
		target, at := m.root, ""
		for _, step := range steps[1:] {
			target, at = m.partsOf(target, at)[unescapePointer(step)], at+"/"+step
		}
		return target
	}
	return nil
}

func (m *mender) partsOf(value []byte, pointer string) map[string][]byte {
	if parts := m.parts[pointer]; parts != nil {
		return parts
	}
	parts := map[string][]byte{}
	for i, element := range jsonscan.Split(value) {
		parts[strconv.Itoa(i)] = element
	}
	s := jsonscan.New(value)
	for name := range s.Members() {
		parts[string(name)] = s.Value()
	}
	if m.parts == nil {
		m.parts = map[string]map[string][]byte{}
	}
	m.parts[pointer] = parts
	return parts
}

func unescapePointer(step string) string {
	return strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
}
