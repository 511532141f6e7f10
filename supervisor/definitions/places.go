package definitions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"paddock/mcpbridge"
)

// In recorded definitions these stand for the folders that differ from one workspace or start to the next,
// so that a description which names one is the same definition everywhere.
const (
	workspaceMark = "{{paddock.workspace}}"
	homeMark      = "{{paddock.home}}"
	temporaryMark = "$TMPDIR" // agents read it as it is, since each start has another
)

// Generalize returns o with marks in place of a child's workspace, HOME and TMPDIR.
func Generalize(o mcpbridge.Definitions, workspace, home, temporary string) mcpbridge.Definitions {
	return mark(mark(mark(o, temporary, temporaryMark), home, homeMark), workspace, workspaceMark)
}

// Localize undoes [Generalize], for any workspace and HOME. home is empty if each start has another.
func Localize(o mcpbridge.Definitions, workspace, home string) mcpbridge.Definitions {
	for mark, folder := range map[string]string{workspaceMark: workspace, homeMark: cmp.Or(home, "$HOME")} {
		o = rewrite(o, mark, func(text []byte) []byte { return bytes.ReplaceAll(text, []byte(mark), []byte(inJSON(folder))) })
	}
	return o
}

func mark(o mcpbridge.Definitions, folder, mark string) mcpbridge.Definitions {
	if strings.Count(folder, "/") < 2 { // a description may name /src or /app by chance
		return o
	}
	return rewrite(o, inJSON(folder), func(text []byte) []byte {
		whole := regexp.MustCompile(regexp.QuoteMeta(inJSON(folder)) + `([^\w-])`)
		return whole.ReplaceAll(text, []byte(strings.ReplaceAll(mark, "$", "$$")+"${1}"))
	})
}

// rewrite changes a copy of each definition that holds part.
func rewrite(o mcpbridge.Definitions, part string, change func(jsonText []byte) []byte) mcpbridge.Definitions {
	holds := func(definition json.RawMessage) bool { return bytes.Contains(definition, []byte(part)) }
	for _, list := range lists(&o) {
		if !slices.ContainsFunc(*list.definitions, holds) {
			continue
		}
		*list.definitions = slices.Clone(*list.definitions)
		for i, definition := range *list.definitions {
			if holds(definition) {
				(*list.definitions)[i] = change(definition)
			}
		}
	}
	o.Fallbacks = slices.Clone(o.Fallbacks)
	for i, other := range o.Fallbacks {
		o.Fallbacks[i] = rewrite(other, part, change)
	}
	if quoted := quote(o.Instructions); holds(quoted) {
		_ = json.Unmarshal(change(quoted), &o.Instructions) // one string's text has replaced another's
	}
	return o
}

// inJSON returns text as it stands within a JSON string.
func inJSON(text string) string {
	if text == "" {
		return ""
	}
	quoted := quote(text)
	return string(quoted[1 : len(quoted)-1])
}
