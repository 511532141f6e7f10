package plugin

import (
	"path/filepath"
	"slices"
	"strings"

	"paddock/supervisor/project"
)

// A Hiding is a pattern of files that the operator hides from every plugin, in one project or everywhere.
type Hiding struct {
	Scope   project.Scope `json:"scope"`
	Pattern string        `json:"pattern"`
}

// At returns the top of the folder for which a hiding was made, if it holds in a place.
func (h Hiding) At(place project.Place) (top string, holds bool) {
	if h.Scope == project.Everywhere {
		return place.Checkout, true
	}
	for _, folder := range place.Folders {
		if h.Scope.Root == folder.Root || h.Scope.ID != "" && h.Scope.ID == folder.ID {
			if folder.Top == "" {
				return string(folder.Root), true
			}
			return folder.Top, true
		}
	}
	return "", false
}

// PrivatePatterns returns the patterns that hold in a place. One with a slash in it starts
// from its project's top, which may lie above the workspace, so it is also given in full.
func PrivatePatterns(all []Hiding, place project.Place) (patterns []string) {
	for _, h := range all {
		top, holds := h.At(place)
		if !holds {
			continue
		}
		if patterns = append(patterns, h.Pattern); top != "" && top != place.Workspace && strings.Contains(strings.TrimSuffix(h.Pattern, "/"), "/") {
			patterns = append(patterns, filepath.Join(Literal(top), h.Pattern))
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// Literal returns the pattern that matches only this path.
func Literal(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(path)
}
