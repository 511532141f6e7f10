// Package plain makes other people's text safe to show. Any room may import it.
package plain

import (
	"strconv"
	"strings"
	"unicode"
)

// Text returns text that a terminal shows and does not obey: control and
// invisible characters, other than newlines and tabs, are spelled out.
func Text(text string) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for _, r := range text {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			plain.WriteRune(r)
		} else {
			plain.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return plain.String()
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
