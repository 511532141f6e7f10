package main

import (
	"fmt"
	"strings"
)

const (
	maxText    = 200      // of one comment
	maxListing = 60 << 10 // a node's description holds 64 KiB
)

type comment struct {
	line         int
	marker, text string
}

// findComments finds the markers that open a comment, or a line of one.
func findComments(source string) (found []comment) {
	number := 0
	for line := range strings.Lines(source) {
		number++
		for _, marker := range []string{"TODO", "FIXME", "HACK", "XXX"} {
			if before, after, ok := strings.Cut(line, marker); ok && opensComment(before) && endsWord(after) {
				found = append(found, comment{number, marker, tidy(marker + after)})
				break
			}
		}
	}
	return found
}

func opensComment(before string) bool {
	before = strings.TrimSpace(strings.TrimPrefix(before, "\ufeff"))
	return before == "" || strings.ContainsAny(before[len(before)-1:], "/*#-!")
}

func endsWord(after string) bool { return after == "" || strings.ContainsAny(after[:1], ":( \t\r\n") }

func tidy(text string) string {
	text, _, _ = strings.Cut(text, "*/")
	text, _, _ = strings.Cut(text, "-->")
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), maxText)], ""))
}

// list gives each comment a line.
func list(comments []comment) string {
	var listing strings.Builder
	for i, c := range comments {
		if listing.Len() > maxListing {
			fmt.Fprintf(&listing, "%d: and %d more from here on\n", c.line, len(comments)-i)
			break
		}
		fmt.Fprintf(&listing, "%d: %s\n", c.line, c.text)
	}
	return listing.String()
}
