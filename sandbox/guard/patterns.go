package guard

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"paddock/sandbox/paths"
)

// CheckPattern says what is wrong with one of [Rules.Patterns].
func CheckPattern(pattern string) error {
	switch {
	case strings.Trim(pattern, "./") == "":
		return fmt.Errorf("%q names no file; give a name such as secrets.yml, or a path such as config/*.key", pattern)
	case strings.HasPrefix(pattern, "!"):
		return errors.New("a pattern cannot make an exception; to open one file to a plugin, grant it by name")
	case slices.Contains(strings.Split(pattern, "/"), ".."):
		return fmt.Errorf("%q has .. in it; write the path from the project's top, or in full", pattern)
	case !doublestar.ValidatePattern(pattern):
		return fmt.Errorf("%q is not a pattern; close each [ and {", pattern)
	}
	return nil
}

// A glob matches what a pattern names, and all that lies under that.
type glob struct {
	text     string
	absolute bool   // it may also be meant as a full path
	literal  string // a part of every path that matches, which rules out most of them cheaply
}

func compile(pattern string) glob {
	pattern = strings.TrimSuffix(fold(pattern), "/")
	if !strings.Contains(pattern, "/") {
		pattern = "**/" + pattern
	}
	g := glob{text: strings.TrimLeft(strings.TrimPrefix(pattern, "./"), "/") + "/**", absolute: pattern[0] == '/'}
	if strings.ContainsAny(pattern, `[{\`) {
		return g
	}
	for part := range strings.FieldsFuncSeq(g.text, func(r rune) bool { return strings.ContainsRune("*?/", r) }) {
		if len(part) > len(g.literal) {
			g.literal = part
		}
	}
	return g
}

// matches reports whether one of the operator's patterns matches path.
func (g *Guard) matches(path string) bool {
	if len(g.globs) == 0 {
		return false
	}
	folded := fold(path)
	return slices.ContainsFunc(g.globs, func(glob glob) bool {
		if !strings.Contains(folded, glob.literal) {
			return false
		}
		return glob.absolute && doublestar.MatchUnvalidated(glob.text, folded[1:]) || slices.ContainsFunc(g.rules.Folders, func(root string) bool {
			return root != "" && path != root && paths.Within(path, root) && doublestar.MatchUnvalidated(glob.text, fold(strings.TrimPrefix(path[len(root):], "/")))
		})
	})
}

// skips reports whether a folder is left unsearched: a dependency that no pattern names.
func (g *Guard) skips(name string) bool {
	return isDependency(name) && !slices.ContainsFunc(g.globs, func(glob glob) bool { return strings.Contains(glob.text, name) })
}

// Matches reports whether one of some patterns matches a path in one of some folders. It looks at no file.
func Matches(patterns, folders []string, path string) bool {
	return ofNames(Rules{Folders: folders, Patterns: patterns}).matches(path)
}
