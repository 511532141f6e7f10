package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxShown bounds the text of an error, however many problems a file has.
const maxShown = 100

// A Problem is one thing wrong with a manifest.
type Problem struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Text string `json:"text"` // "cause; remedy"
}

func (p Problem) String() string {
	switch {
	case p.File == "":
		return p.Text
	case p.Line == 0:
		return p.File + ": " + p.Text
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Text)
}

// Problems is the error of a manifest that cannot be used. Its text has one problem on each line.
type Problems []Problem

func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps[:min(len(ps), maxShown)] {
		lines = append(lines, p.String())
	}
	if len(ps) > maxShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(ps)-maxShown))
	}
	return strings.Join(lines, "\n")
}

func (ps Problems) err() error {
	if len(ps) == 0 {
		return nil
	}
	slices.SortStableFunc(ps, func(a, b Problem) int { return a.Line - b.Line })
	return ps
}

// nearest returns the known word that is most like word, and how many edits apart they are.
func nearest(word string, known []string) (best string, distance int) {
	word = strings.ToLower(word[:min(len(word), maxName)])
	for i, candidate := range known {
		d := levenshtein.ComputeDistance(word, candidate)
		if len(word) > 2 && (strings.Contains(candidate, word) || strings.HasPrefix(word, candidate)) {
			d = min(d, 2) // a shortened or lengthened word, as in "memory" or "environment"
		}
		if i == 0 || d < distance {
			best, distance = candidate, d
		}
	}
	return best, distance
}
