package ops

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"paddock/supervisor/store"
)

// Cause words a refusal for anyone, to follow "refused".
func Cause(r store.Refusal) string {
	text := r.Act + " " + r.Target
	if r.Needs != "" {
		text += ", which needs the capability " + string(r.Needs)
	}
	if r.Why != "" {
		text += ": " + r.Why
	}
	return text
}

// Advice is [Cause] with the command that allows it, if there is one. It is for people, never agents.
func Advice(p *Plugin, r store.Refusal) string {
	if command := p.GrantCommand(r); command != "" {
		return fmt.Sprintf("%s; to allow it: %s", Cause(r), command)
	}
	return Cause(r)
}

// GrantCommand returns the command that would allow what was refused, if one would.
func (p *Plugin) GrantCommand(r store.Refusal) string {
	if r.Needs == "" || r.Why != "" || p.Grants.Has(r.Needs) {
		return ""
	}
	return ShellLine("paddock", "grant", p.Name, string(r.Needs))
}

// ShellLine writes a command so that a shell reads back the very same words.
func ShellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i], _ = syntax.Quote(word, syntax.LangBash) // only a NUL fails, and no word can hold one
	}
	return strings.Join(quoted, " ")
}
