package definitions

import (
	"encoding/json"
	"slices"
	"strings"

	"paddock/mcpbridge"
)

// A server may word a definition one way for a harness that can show a view or ask
// a question, and another way for one that cannot. A person accepts all the wordings
// together, and a running server may then use any of them.

// fallback starts the Kind of a [Change] to such a wording.
const fallback = "fallback "

// wordings returns the definitions by kind and name, with the instructions as one of them.
func wordings(o mcpbridge.Definitions) map[key]json.RawMessage {
	all := map[key]json.RawMessage{}
	for _, list := range lists(&o) {
		for name, definition := range byName(*list.definitions) {
			all[key{list.kind, name}] = definition
		}
	}
	if o.Instructions != "" {
		all[key{kind: instructions}] = quote(o.Instructions)
	}
	return all
}

// A key names one definition.
type key struct{ kind, name string }

// A wordingSet holds every wording of each definition.
type wordingSet map[key][]json.RawMessage

func (p wordingSet) add(sets ...mcpbridge.Definitions) {
	for _, o := range sets {
		for k, definition := range wordings(o) {
			p[k] = append(p[k], definition)
		}
	}
}

func (p wordingSet) has(k key, definition json.RawMessage) bool {
	return slices.ContainsFunc(p[k], func(known json.RawMessage) bool { return SameJSON(known, definition) })
}

// newFallbacks returns the wordings in the fallbacks of after that are nowhere else in either.
func newFallbacks(before, after mcpbridge.Definitions) (changes []Change) {
	if after.Fallbacks == nil {
		return nil
	}
	known := wordingSet{}
	known.add(append([]mcpbridge.Definitions{before, after}, before.Fallbacks...)...)
	for _, other := range after.Fallbacks {
		for k, definition := range wordings(other) {
			if !known.has(k, definition) {
				changes = append(changes, change(fallback+k.kind, k.name, nil, definition))
			}
		}
		known.add(other)
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.String(), b.String()) })
	return changes
}

// inWordingOf returns accepted, with the fallback wordings that live uses in place of the usual ones.
func inWordingOf(accepted, live mcpbridge.Definitions) mcpbridge.Definitions {
	if accepted.Fallbacks == nil {
		return accepted
	}
	usual, others, used := accepted, wordingSet{}, wordings(live)
	others.add(accepted.Fallbacks...)
	for _, list := range lists(&accepted) {
		*list.definitions = slices.Clone(*list.definitions)
		for i, definition := range *list.definitions {
			// An array joins namesakes, and is no definition.
			if k := (key{list.kind, Name(definition)}); others.has(k, used[k]) && used[k][0] == '{' {
				(*list.definitions)[i] = used[k]
			}
		}
	}
	if slices.ContainsFunc(accepted.Fallbacks, func(f mcpbridge.Definitions) bool { return f.Instructions == live.Instructions }) {
		accepted.Instructions = live.Instructions
	}
	accepted.Fallbacks = append(slices.Clip(accepted.Fallbacks), usual) // which is still an accepted wording
	return accepted
}

// undoFallbacks is [Undo] for fallbacks, through which a held wording would otherwise be accepted.
func undoFallbacks(fallbacks []mcpbridge.Definitions, held []Change) (undone []mcpbridge.Definitions) {
	held = slices.Clone(held)
	for i := range held {
		held[i].Kind = strings.TrimPrefix(held[i].Kind, fallback)
	}
	for _, other := range fallbacks {
		undone = append(undone, Undo(other, held))
	}
	return undone
}
