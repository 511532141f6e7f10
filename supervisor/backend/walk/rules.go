package walk

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"paddock/manifest/bounded"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"
)

const maxRuleFile = 1 << 20

// A ruleFile is one .gitignore. A path in the tree becomes relative to it by
// losing its first bytes or, for a file outside the tree, by gaining some.
type ruleFile struct {
	below int
	above string
	rules []rule
}

type rule struct {
	Glob
	negated, onlyFolders bool
}

// ignored follows git: the last rule that matches decides, and deeper files come later.
func ignored(files []ruleFile, entry Entry) bool {
	for _, file := range slices.Backward(files) {
		path := bytewise(file.above + entry.Path[file.below:])
		name := path[strings.LastIndexByte(path, '/')+1:]
		for i := len(file.rules) - 1; i >= 0; i-- {
			if r := &file.rules[i]; (entry.Folder || !r.onlyFolders) && r.match(path, name) {
				return !r.negated
			}
		}
	}
	return false
}

// bytewise makes a character of each byte, since that is what git's ? and [] match.
func bytewise(text string) string {
	var all byte
	for i := range len(text) {
		all |= text[i]
	}
	if all < utf8.RuneSelf {
		return text
	}
	runes := make([]rune, len(text))
	for i := range runes {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

// outerRules returns the rules of the repository around root that lie outside root.
func outerRules(root string) []ruleFile {
	var files []ruleFile
	above := ""
	add := func(path string) {
		if file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0); err == nil {
			files = slices.Insert(files, 0, ruleFile{above: above, rules: readRules(file)})
		}
	}
	for dir := root; ; {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			add(filepath.Join(dir, ".git", "info", "exclude"))
			break
		} else if dir == filepath.Dir(dir) {
			return nil
		}
		dir, above = filepath.Dir(dir), filepath.Base(dir)+"/"+above
		add(filepath.Join(dir, ".gitignore"))
	}
	// A workspace in a repository that ignores all of it, as one of dotfiles does, is not part of that.
	if above != "" && ignored(files, Entry{Path: "any"}) {
		return nil
	}
	return files
}

// readRules closes file.
func readRules(file *os.File) []rule {
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, err := bounded.Read(file, maxRuleFile) // git too goes on without what it cannot read
	if err != nil {
		text = text[:bytes.LastIndexByte(text, '\n')+1] // half a rule would match something else
	}
	return parseRules(string(text))
}

func parseRules(text string) (rules []rule) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if strings.HasPrefix(line, "#") {
			continue
		}
		var r rule
		line, r.negated = strings.CutPrefix(fromGit(line), "!")
		line, r.onlyFolders = strings.CutSuffix(line, "/")
		if strings.HasSuffix(line, "/**") {
			line += "/*" // what is inside, and not the folder itself
		}
		var err error
		if r.Glob, err = parseGlob(bytewise(line)); err == nil && line != "" {
			rules = append(rules, r)
		}
	}
	return rules
}

// fromGit drops the spaces that end a pattern, and escapes braces, which git takes literally.
func fromGit(pattern string) string {
	var glob []byte
	end := 0
	for i := 0; i < len(pattern); i++ {
		c := pattern[i]
		switch {
		case c == '\\' && i+1 < len(pattern):
			i++
			glob = append(glob, c, pattern[i])
		case c == '{' || c == '}':
			glob = append(glob, '\\', c)
		default:
			glob = append(glob, c)
		}
		if c != ' ' {
			end = len(glob)
		}
	}
	return string(glob[:end])
}

// A Glob matches paths. One without a slash matches a name at any depth.
type Glob struct {
	pattern  string
	anchored bool
	// Most patterns are a plain name or an ending, and most paths fail the rest by their first or last bytes.
	prefix, suffix string
}

const special = `*?[]{}\`

// ParseGlob reads a pattern with *, ?, **, [classes] and {alternatives}. Unlike git's, it may start with "./".
func ParseGlob(pattern string) (Glob, error) {
	if strings.HasPrefix(pattern, "./") {
		pattern = pattern[1:]
	}
	return parseGlob(pattern)
}

func parseGlob(pattern string) (Glob, error) {
	g := Glob{pattern: strings.TrimPrefix(pattern, "/"), anchored: strings.Contains(pattern, "/")}
	if !doublestar.ValidatePattern(g.pattern) {
		return Glob{}, doublestar.ErrBadPattern
	}
	g.prefix = g.pattern
	if first := strings.IndexAny(g.pattern, special); first >= 0 {
		// A slash beside ** may match nothing.
		g.prefix = strings.TrimSuffix(g.pattern[:first], "/")
		g.suffix = strings.TrimPrefix(g.pattern[strings.LastIndexAny(g.pattern, special)+1:], "/")
	}
	return g, nil
}

// Folder returns one that holds every path that g matches.
func (g *Glob) Folder() string {
	if end := strings.LastIndexByte(g.prefix, '/'); end > 0 && fs.ValidPath(g.prefix[:end]) {
		return g.prefix[:end]
	}
	return "."
}

// Match reports whether g matches a path.
func (g *Glob) Match(path string) bool {
	return g.match(path, path[strings.LastIndexByte(path, '/')+1:])
}

func (g *Glob) match(path, name string) bool {
	if !g.anchored {
		path = name
	}
	switch {
	case len(g.prefix) == len(g.pattern):
		return path == g.pattern
	case !strings.HasSuffix(path, g.suffix) || !strings.HasPrefix(path, g.prefix):
		return false
	}
	return !g.anchored && g.pattern[0] == '*' && g.pattern[1:] == g.suffix || doublestar.MatchUnvalidated(g.pattern, path)
}
