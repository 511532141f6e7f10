// Package plain makes other people's text safe to show. Any room may import it.
package plain

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text returns text that a terminal shows and does not obey: control and
// invisible characters, other than newlines and tabs, are spelled out.
func Text(text string) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for i, r := range text {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) || spells(text[:i], r, text[i:]) {
			plain.WriteRune(r)
		} else {
			plain.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return plain.String()
}

// spells reports whether r, which begins rest, is a joiner within an emoji or between the letters of a script such as Persian.
func spells(before string, r rune, rest string) bool {
	const nonJoiner, joiner = '\u200c', '\u200d'
	if r != nonJoiner && r != joiner {
		return false
	}
	last, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(rest[utf8.RuneLen(r):])
	letter := func(r rune) bool {
		return unicode.In(r, unicode.L, unicode.M) && !unicode.In(r, unicode.Latin, unicode.Cyrillic, unicode.Greek)
	}
	picture := func(r rune) bool {
		return r > unicode.MaxLatin1 && r != utf8.RuneError && unicode.In(r, unicode.So, unicode.Sk, unicode.Variation_Selector)
	}
	return letter(last) && letter(next) || r == joiner && picture(last) && picture(next)
}

// Line is [Text] on one line, with one space for each run of white space.
func Line(text string) string { return Text(strings.Join(strings.Fields(text), " ")) }

// Blanked returns text with a space for each control or invisible character.
func Blanked(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text)
}
