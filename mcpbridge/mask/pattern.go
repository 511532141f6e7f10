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

	"paddock/manifest/secret/credential"
	"paddock/mcpbridge/jsonscan"
)

const (
	shortestLine = 8       // of a secret file; its braces and blank lines are no secret
	longestWhole = 8 << 10 // a longer secret is known by its parts alone
	longestLabel = 48
	// A secret that is shorter than this turns up by chance inside other words and numbers.
	shortestUnique = 8
)

// commonWords are the default passwords that everyone knows, and the words of MCP and JSON Schema. Honest answers are full of them.
var commonWords = strings.Fields(`admin administrator basic bearer changeme database default demo dummy elastic example guest local localhost
	login master minio mongo mysql neo4j none oracle pass password postgres postgresql private public redis root secret test testing token user
	true false null array boolean integer number object string assistant audio error image info name query resource text type value`)

// The expressions are compiled only for a plugin that has a secret.
var (
	// What precedes a value: its name, or the user in a URL.
	label = lazy(`(?:([\w.-]+)[\\"'\s]*[:= ][\\"'\s]*|//[^\s/:@]*:)$`)
	// A name and its value inside a connection string or a file.
	fieldName  = lazy(`([\w.-]+)["']?[ \t]*[:=][ \t]*["']?`)
	fieldValue = lazy(`^[^\s"',;&]{4,}`)
	noValue    = lazy(`^(?:https?://|-----)`) // as after token_uri, or the heading of a key
	// The password in a URL, or the token in a header.
	embedded  = lazy(`(?i)//[^\s/:@]*:([^\s/]+)@|^(?:bearer|basic) (\S+)$`)
	word      = lazy(`[\w+/.-]{16,}`)
	randomRun = lazy(`[A-Za-z0-9]{12,}`)
	// No encoder escapes these characters and leaves others as they are.
	plainRun = lazy(`\w+`)
	// What precedes the start of a word, which may be an escaped separator.
	wordStart = lazy(`(?i)(?:^|[^\pL\pN]|\\[nrt]|(?:%|\\x|\\u00)[0-9a-f]{2})$`)
)

func lazy(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// A pattern finds one secret, or one part of it.
type pattern struct {
	anchor    []byte // it is in every spelling, and is cheap to look for
	spellings func() *regexp.Regexp
	common    bool // it is hidden only where it is labelled as a credential
	short     bool // it is hidden only where it stands as a word
	whole     bool // it is the secret, not a part of it
	base64    bool
}

func patternsOf(secret string) (patterns []*pattern) {
	secret = strings.TrimSpace(secret)
	for _, part := range append(partsOf(secret), secret) {
		if part != "" && len(part) <= longestWhole {
			p := newPattern(part)
			p.common, p.short, p.whole = isCommon(part), len(part) < shortestUnique, part == secret
			patterns = append(patterns, p)
		}
	}
	if isCommon(secret) || len(secret) > longestWhole {
		return patterns
	}
	if patterns = append(patterns, inHex(secret)); len(secret) >= shortestUnique {
		for _, encoded := range inBase64(secret) {
			p := newPattern(encoded)
			p.base64 = true
			patterns = append(patterns, p)
		}
	}
	return patterns
}

func isCommon(text string) bool {
	return len(text) < 4 || slices.Contains(commonWords, strings.ToLower(text))
}

// partsOf returns what is secret by itself in a connection string, a header or a file.
// The rest, such as a line "kind: Config", turns up in honest answers too.
func partsOf(secret string) (parts []string) {
	for _, match := range embedded().FindAllStringSubmatch(secret, -1) {
		parts = append(parts, match[1]+match[2])
	}
	for _, at := range fieldName().FindAllStringSubmatchIndex(secret, -1) {
		if credential.Named(secret[at[2]:at[3]]) && !noValue().MatchString(secret[at[1]:]) {
			parts = append(parts, fieldValue().FindString(secret[at[1]:]))
		}
	}
	for _, part := range parts {
		unescaped, _ := url.PathUnescape(part) // empty if it is not escaped text
		parts = append(parts, unescaped)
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

// inHex finds a secret of which every byte is written as \xNN.
func inHex(secret string) *pattern {
	return &pattern{anchor: fmt.Appendf(nil, `\x%x`, secret[0]>>4), spellings: sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)` + eachByte(secret, `\\+x%02x`))
	})}
}

func eachByte(text, format string) string {
	var formatted strings.Builder
	for _, b := range []byte(text) {
		fmt.Fprintf(&formatted, format, b)
	}
	return formatted.String()
}

func newPattern(text string) *pattern {
	p := new(pattern)
	for _, run := range plainRun().FindAllString(text, -1) {
		if len(run) > len(p.anchor) {
			p.anchor = []byte(run)
		}
	}
	p.spellings = sync.OnceValue(func() *regexp.Regexp {
		var expression strings.Builder
		for character := range strings.SplitSeq(text, "") {
			expression.WriteString(spellingsOf(character))
		}
		return regexp.MustCompile(expression.String())
	})
	return p
}

// spellingsOf returns an expression for a character, or a stray byte, as programs print it: as it
// is, or escaped any number of times for JSON, a URL, HTML or a string in a programming language.
func spellingsOf(character string) string {
	if plainRun().MatchString(character) {
		return character
	}
	r, _ := utf8.DecodeRuneInString(character)
	var inJSON string
	for _, unit := range utf16.AppendRune(nil, r) {
		inJSON += fmt.Sprintf(`\\+u%04x`, unit)
	}
	escapes := []string{
		inJSON, eachByte(character, `%%(?:25)*%02x`), eachByte(character, `\\+x%02x`), eachByte(character, `\\+%03o`),
		fmt.Sprintf(`\\+(?:x%02x|u%08[1]x|u\{0*%[1]x\})|&#(?:x0*%[1]x|0*%[1]d);`, r),
	}
	alternatives := `(?i:` + strings.Join(escapes, `|`) + `)|\\*` + regexp.QuoteMeta(string(r))
	switch r {
	case ' ':
		alternatives += `|\+`
	case '\n', '\r', '\t':
		alternatives += `|\\+[nrt]`
	case '&', '<', '>', '"', '\'':
		alternatives = `&\w+;|` + alternatives
	}
	return `(?:` + alternatives + `)`
}

// find returns where the secret stands in a text. name is that of the JSON member whose value
// is the text, if it is one. strict makes no exception for a common word.
func (p *pattern) find(name []byte, text string, strict bool) (spans []span) {
	for _, at := range p.spellings().FindAllStringIndex(text, -1) {
		if !strict && (p.common || p.short) {
			before := text[max(0, at[0]-longestLabel):at[0]]
			if at[0] == 0 {
				before = string(jsonscan.Text(name)) + ":"
			}
			next, _ := utf8.DecodeRuneInString(text[at[1]:])
			if unicode.IsLetter(next) || unicode.IsDigit(next) || !wordStart().MatchString(before) || p.common && !labelsCredential(before) {
				continue
			}
		}
		spans = append(spans, span{at[0], at[1], p.base64})
	}
	return spans
}

// labelsCredential reports whether a text ends by calling what follows a credential.
func labelsCredential(before string) bool {
	match := label().FindStringSubmatch(before)
	return match != nil && (match[1] == "" || credential.Named(match[1]))
}
