// Package definitions compares what a child offers now with what a person accepted.
//
// Start with [Diff], which names the differences, and [Pin], which keeps them
// from agents.
package definitions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"paddock/mcpbridge"
)

// How a definition differs.
const (
	Added   = "added"
	Changed = "changed"
	Removed = "removed"
)

// A Change is one difference between two sets of definitions.
type Change struct {
	Kind string `json:"kind"` // tool, prompt, template or instructions; any may follow "fallback "
	Name string `json:"name,omitempty"`
	How  string `json:"how"`
	// Before and After are the definitions. One is empty unless How is Changed.
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// String names the definition, as in "tool search".
func (c Change) String() string {
	if c.Name == "" {
		return c.Kind
	}
	return c.Kind + " " + c.Name
}

// Among reports whether one of the changes is to the same definition.
func (c Change) Among(changes []Change) bool {
	return slices.ContainsFunc(changes, func(d Change) bool { return d.Kind == c.Kind && d.Name == c.Name })
}

const instructions = "instructions"

// A list is one kind of definition. Resources are not among
// them: they are data, and come and go.
type list struct {
	kind        string
	definitions *[]json.RawMessage
}

func lists(o *mcpbridge.Definitions) []list {
	return []list{{"tool", &o.Tools}, {"prompt", &o.Prompts}, {"template", &o.Templates}}
}

// Diff returns how after differs from before. Order and spelling do not count.
func Diff(before, after mcpbridge.Definitions) []Change {
	var changes []Change
	afterLists := lists(&after)
	for i, old := range lists(&before) {
		changes = append(changes, diffList(old.kind, *old.definitions, *afterLists[i].definitions)...)
	}
	if before.Instructions != after.Instructions {
		changes = append(changes, change(instructions, "", quote(before.Instructions), quote(after.Instructions)))
	}
	return append(changes, newFallbacks(before, after)...)
}

func diffList(kind string, before, after []json.RawMessage) []Change {
	if slices.EqualFunc(before, after, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
		return nil
	}
	var changes []Change
	was, is := byName(before), byName(after)
	for name, definition := range is {
		if !SameJSON(was[name], definition) {
			changes = append(changes, change(kind, name, was[name], definition))
		}
	}
	for name, definition := range was {
		if is[name] == nil {
			changes = append(changes, change(kind, name, definition, nil))
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Name, b.Name) })
	return changes
}

func change(kind, name string, before, after json.RawMessage) Change {
	how := Changed
	if before == nil {
		how = Added
	} else if after == nil {
		how = Removed
	}
	return Change{kind, name, how, before, after}
}

func quote(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

// Pin returns what agents may see of a running child: the accepted wording of
// each definition that it still has, and its present resources.
func Pin(accepted, live mcpbridge.Definitions) mcpbridge.Definitions {
	pinned := live
	accepted = inWordingOf(accepted, live)
	pinned.Instructions = accepted.Instructions
	acceptedLists := lists(&accepted)
	for i, list := range lists(&pinned) {
		present := byName(*list.definitions)
		*list.definitions = without(*acceptedLists[i].definitions, func(name string) bool { return present[name] == nil })
	}
	return pinned
}

// Held returns the definitions that are new or different since acceptance.
func Held(accepted, seen mcpbridge.Definitions) []Change {
	return slices.DeleteFunc(Diff(inWordingOf(accepted, seen), seen), func(c Change) bool { return c.How == Removed })
}

// Undo returns o with each held definition put back as it was accepted, or left out if it never was.
func Undo(o mcpbridge.Definitions, held []Change) mcpbridge.Definitions {
	o.Fallbacks = undoFallbacks(o.Fallbacks, held)
	for _, list := range lists(&o) {
		undone, accepted := map[string]bool{}, []json.RawMessage(nil)
		for _, c := range held {
			if c.Kind != list.kind {
				continue
			}
			if undone[c.Name] = true; c.Before != nil {
				accepted = append(accepted, c.Before)
			}
		}
		if len(undone) > 0 {
			*list.definitions = append(without(*list.definitions, func(name string) bool { return undone[name] }), accepted...)
		}
	}
	if i := slices.IndexFunc(held, func(c Change) bool { return c.Kind == instructions }); i >= 0 {
		o.Instructions = ""
		_ = json.Unmarshal(held[i].Before, &o.Instructions) // there may have been none
	}
	return o
}

// without returns a copy of definitions that lacks those whose names are unwanted.
func without(definitions []json.RawMessage, unwanted func(name string) bool) []json.RawMessage {
	return slices.DeleteFunc(slices.Clone(definitions), func(d json.RawMessage) bool { return unwanted(Name(d)) })
}

// Name returns the name in a definition.
func Name(definition json.RawMessage) string {
	name, _, _ := mcpbridge.Describe(definition)
	return name
}

// byName joins definitions that share a name, so that none can hide behind another.
func byName(definitions []json.RawMessage) map[string]json.RawMessage {
	twins := make(map[string][][]byte, len(definitions))
	for _, definition := range definitions {
		name := Name(definition)
		twins[name] = append(twins[name], definition)
	}
	named := make(map[string]json.RawMessage, len(twins))
	for name, all := range twins {
		if named[name] = all[0]; len(all) > 1 {
			named[name] = slices.Concat([]byte("["), bytes.Join(all, []byte(",")), []byte("]"))
		}
	}
	return named
}

// SameJSON reports whether two texts hold the same value, whatever their spacing and order of keys.
func SameJSON(a, b json.RawMessage) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, y := jsontext.Value(a).Clone(), jsontext.Value(b).Clone()
	exactIntegers := jsontext.CanonicalizeRawInts(false)
	return x.Canonicalize(exactIntegers) == nil && y.Canonicalize(exactIntegers) == nil && bytes.Equal(x, y)
}
