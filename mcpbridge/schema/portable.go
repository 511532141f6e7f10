package schema

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"

	"paddock/mcpbridge/jsonscan"
)

// Clients compile every output schema as they read the list, and the TypeScript
// SDK gives up the whole list if one does not compile. A tool works without its
// output schema, so this file errs on the side of doubt.

// maxReferences bounds the work, and the depth of a client's stack.
const maxReferences = 256

// Doubt returns why some client may fail to compile a schema object, or nil.
func Doubt(text []byte) (flaw *Flaw) {
	// A client keeps all its schemas under their ids, where one tool's would take the place of another's.
	jsonscan.ReplaceStrings(text, func(_, quoted []byte) []byte {
		switch word := jsonscan.Text(quoted); string(word) {
		case "$id", "$anchor", "$dynamicAnchor":
			flaw = &Flaw{Path: string(word), Want: "left out, for some validators"}
		}
		return nil
	})
	if flaw != nil {
		return flaw
	}
	m := mender{root: text, strict: true}
	return m.document(text).flaw
}

// portableKeyword judges the keywords that have a meaning for some validators only.
func portableKeyword(keyword []byte, s *jsonscan.Scanner, whole jsonscan.Scanner) bool {
	switch string(keyword) {
	case "nullable":
		return string(s.Value()) == "true" && whole.Object(nil).Get("type") != nil
	case "id", "$async", "$dynamicRef", "$recursiveRef", "$recursiveAnchor", "dependencies", "dependentRequired",
		"formatMinimum", "formatMaximum", "formatExclusiveMinimum", "formatExclusiveMaximum":
		return false
	}
	return true
}

// portableReference also judges the target, which may lie under an unknown keyword.
func (m *mender) portableReference(reference string) fix {
	if m.judged[reference] {
		return fix{}
	} else if m.judged == nil {
		m.judged = map[string]bool{}
	}
	m.judged[reference] = true
	target := m.resolve(reference)
	ok := len(m.judged) <= maxReferences && jsonscan.KindOf(target) == jsonscan.KindObject && !strings.Contains(reference, "%") &&
		jsonscan.Parse(target).Get("$ref") == nil && m.document(target).flaw == nil
	return require(ok, "a pointer to a sound schema that exists")
}

// portableSyntax is the part of JavaScript's regular expressions, in Unicode mode, that people use.
var portableSyntax = sync.OnceValue(func() *regexp.Regexp {
	const (
		single     = `\\[$()*+./?[\\\]^{|}fnrtv]|\\x[[:xdigit:]]{2}`
		set        = `\\[dDsSwW]|\\[pP]\{[LMNPSZ]\}`
		inClass    = `(?:[^\\\][-]|\\-|` + single + `)`
		class      = `\[\^?-?(?:` + inClass + `(?:-` + inClass + `)?|` + set + `)+-?\]`
		quantifier = `(?:(?:[*+?]|\{\d+(?:,\d*)?\})\??)?`
		atom       = `[^$()*+?[\\\]^{|}]|\)|` + single + `|` + set + `|` + class
	)
	return regexp.MustCompile(`^(?:(?:` + atom + `)` + quantifier + `|[$^|]|\\[bB]|\((?:\?:)?)*$`)
})

func portablePattern(pattern []byte) bool {
	_, err := syntax.Parse(string(pattern), syntax.Perl) // for brackets and ranges
	return err == nil && portableSyntax().Match(pattern)
}
