package harness

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// checkAgents looks in the files of agents, skills and commands, whose headers can name tools too. They are prose that
// the person wrote, so they are not edited. It fails if one that restricts tools would miss them under their new names.
func (s *Settings) checkAgents(m Move) (notes []string, _ error) {
	h, d := s.config.Harness, s.config.Harness.dialect()
	if d.agents == "" {
		return nil, nil
	}
	files := h.filesIn(Project, s.site.Workspace, "."+strings.TrimSuffix(string(h), "-code")+"/"+d.agents, "")
	if s.site.Home != "" {
		files = slices.Concat(h.filesIn(User, s.site.Folder(d.folder, d.moved), d.agents, ""), files)
	}
	// A name is the server's, or that with a tool or a wildcard after it.
	old := regexp.MustCompile(`(?m)(?:^|[^\w-])` + regexp.QuoteMeta(strings.TrimRight(h.spell(toolID{server: m.Entry.Name}), "_")) + `(?:[_*]|[\s,"'\]]|$)`)
	if h == Opencode { // where the server's name alone is a plain word
		old = regexp.MustCompile(`(?m)^\s+["']?` + regexp.QuoteMeta(m.Entry.Name) + `[_*]`)
	}
	restricts, renamed := regexp.MustCompile(`(?m)^(?:disallowed|hooks:|\s+\S+:\s*["']?(?:deny|ask|false)\b)`), h.spell(toolID{m.Via, m.Prefix})
	for _, f := range files {
		data, _ := readFile(f.Path) // the harness cannot read it either
		text, hasHeader := strings.CutPrefix(strings.TrimPrefix(string(data), byteOrderMark), "---")
		header, _, _ := strings.Cut(text, "\n---")
		switch {
		case !hasHeader || !old.MatchString(header) || strings.Contains(header, renamed):
		case restricts.MatchString(header):
			return nil, fmt.Errorf("%s restricts its tools by name; add their new names there, which start with %s", f.Path, renamed)
		default:
			notes = append(notes, fmt.Sprintf("%s names its tools, which now start with %s", f.Path, renamed))
		}
	}
	return notes, nil
}
