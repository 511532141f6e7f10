package mask

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"paddock/mcpbridge/jsonscan"
)

const (
	shortestLine = 8       // of a secret file; its braces and blank lines are no secret
	longestWhole = 8 << 10 // a longer secret is known by its parts alone
	longestLabel = 48
)

// The expressions are compiled only for a plugin that has a secret.
var (
	// A word or a number that also turns up in honest answers.
	ordinary = lazy(`^(?s:.{1,5}|[A-Z]?[a-z]{1,11}|[A-Z]{1,11}|[0-9]{1,11})$`)
	// What precedes a credential: a name that says so, or the user in a URL.
	label = lazy(`(?i)(?:` + credential + `\w*[\\"'\s]*[:= ][\\"'\s]*|//[^\s/:@]*:)$`)
	// The credentials inside a connection string or a file.
	labelledPart = lazy(`(?i)` + credential + `["']?[ \t]*[:=][ \t]*["']?([^\s"',;&]{4,})|//[^\s/:@]*:([^\s/]+)@|^(?:bearer|basic) (\S+)$`)
	word         = lazy(`[\w+/.-]{16,}`)
	randomRun    = lazy(`[A-Za-z0-9]{12,}`)
	// No encoder escapes these characters.
	plainRun = lazy(`[\w.-]+`)
)

const credential = `(?:pass(?:word|wd|phrase)?|pwd?|pin|secret|token|key|auth|bearer)`

func lazy(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// A pattern finds one secret, or one part of it.
type pattern struct {
	anchor    []byte // it is in every spelling, and is cheap to look for
	spellings func() *regexp.Regexp
	ordinary  bool
	whole     bool // it is the secret, not a part of it
	base64    bool
}

func patternsOf(secret string) (patterns []*pattern) {
	secret = strings.TrimSpace(secret)
	for _, part := range append(partsOf(secret), secret) {
		if part != "" && len(part) <= longestWhole {
			p := newPattern(part)
			p.whole = part == secret
			patterns = append(patterns, p)
		}
	}
	if len(secret) >= shortestLine && len(secret) <= longestWhole && !ordinary().MatchString(secret) {
		for _, encoded := range inBase64(secret) {
			p := newPattern(encoded)
			p.ordinary, p.base64 = false, true
			patterns = append(patterns, p)
		}
	}
	return patterns
}

// partsOf returns what is secret by itself in a connection string, a header or a file.
// The rest, such as a line "kind: Config", turns up in honest answers too.
func partsOf(secret string) (parts []string) {
	for _, match := range labelledPart().FindAllStringSubmatch(secret, -1) {
		value := strings.Join(match[1:], "")
		unescaped, _ := url.PathUnescape(value) // empty if it is not escaped text
		parts = append(parts, value, unescaped)
	}
	for _, w := range word().FindAllString(strings.ReplaceAll(secret, `\n`, "\n"), -1) {
		if slices.ContainsFunc(randomRun().FindAllString(w, -1), func(run string) bool { return strings.ContainsAny(run, "0123456789") }) {
			parts = append(parts, w)
		}
	}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= shortestLine && !strings.ContainsAny(line, ":=") {
			parts = append(parts, line)
		}
	}
	slices.Sort(parts)
	return slices.DeleteFunc(slices.Compact(parts), func(part string) bool { return part == secret })
}

// inBase64 returns the characters that depend on the secret alone, for each of
// the three places where it can start in a longer text, as in Basic authentication.
func inBase64(secret string) (forms []string) {
	for offset := range 3 {
		shifted := append(make([]byte, offset), secret...)
		forms = append(forms, base64.RawStdEncoding.EncodeToString(shifted)[(offset*8+5)/6:len(shifted)*8/6])
	}
	return forms
}

func newPattern(text string) *pattern {
	p := &pattern{ordinary: ordinary().MatchString(text)}
	for _, run := range plainRun().FindAllString(text, -1) {
		if len(run) > len(p.anchor) {
			p.anchor = []byte(run)
		}
	}
	p.spellings = sync.OnceValue(func() *regexp.Regexp {
		var expression strings.Builder
		for _, r := range text {
			expression.WriteString(spellingsOf(r))
		}
		return regexp.MustCompile(expression.String())
	})
	return p
}

// spellingsOf returns an expression for a character as programs print it: as it
// is, or escaped any number of times for JSON, a URL or HTML.
func spellingsOf(r rune) string {
	literal := regexp.QuoteMeta(string(r))
	if plainRun().MatchString(string(r)) {
		return literal
	}
	var inJSON, inURL string
	for _, unit := range utf16.AppendRune(nil, r) {
		inJSON += fmt.Sprintf(`\\+u%04x`, unit)
	}
	for _, b := range []byte(string(r)) {
		inURL += fmt.Sprintf(`%%(?:25)*%02x`, b)
	}
	alternatives := `(?i:` + inJSON + `|` + inURL + `)|\\*` + literal
	switch r {
	case ' ':
		alternatives += `|\+`
	case '\n', '\r', '\t':
		alternatives += `|\\+[nrt]`
	case '&', '<', '>', '"', '\'':
		alternatives = `&#?\w+;|` + alternatives
	}
	return `(?:` + alternatives + `)`
}

func (p *pattern) find(text string) (spans []span) {
	for _, at := range p.spellings().FindAllStringIndex(text, -1) {
		spans = append(spans, span{at[0], at[1], p.base64})
	}
	return spans
}

// labelled reports whether what precedes a span calls it a credential. name is
// that of the JSON member whose value is text, if it is one.
func labelled(name []byte, text string, s span) bool {
	before := text[max(0, s.start-longestLabel):s.start]
	if s.start == 0 {
		before = string(jsonscan.Text(name)) + ":"
	}
	next, _ := utf8.DecodeRuneInString(text[s.end:])
	return !unicode.IsLetter(next) && !unicode.IsDigit(next) && label().MatchString(before)
}
