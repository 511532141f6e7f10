package ask

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/sandbox/paths"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

// width is the longest line of a question. Claude Code shows three lines, and cuts each at the screen's edge.
const width = 76

// A Question asks for one or more capabilities.
type Question struct {
	Needs   capability.Set
	Message string
	// Lasting says what choosing Always would mean.
	Lasting string
}

// NewQuestion words what a plugin wants.
func NewQuestion(p *plugin.Plugin, needs ...capability.Capability) Question {
	q, _ := newQuestion(p, needs)
	return q
}

// newQuestion also reports whether all of the needs can be shown whole.
func newQuestion(p *plugin.Plugin, needs capability.Set) (_ Question, fits bool) {
	var acts []string
	for i, c := range needs {
		verb, object := act(p, c)
		if earlier, _ := act(p, needs[max(0, i-1)]); i == 0 || earlier != verb {
			object = verb + " " + object
		}
		acts = append(acts, object)
	}
	who, what := p.Name+" wants to", []rune(strings.Join(acts, " and ")+".")
	if fits = len(what) <= width; !fits { // the end of a name says whose it is
		what = slices.Concat(what[:width/3], []rune("…"), what[len(what)-(width-width/3-1):])
	}
	lines := []string{who, string(what)}
	if len(who)+1+len(what) <= width {
		lines = []string{who + " " + string(what)}
	}
	// A grant is the whole plugin's, whichever of its children needs it.
	if p.With(p.Grants.With(needs...)).Exposure() != "" {
		lines = append(lines, warning(needs))
	}
	where := "in every project"
	if !slices.ContainsFunc(needs, func(c capability.Capability) bool { return p.ScopeFor(c) == project.Everywhere }) {
		where = "in this project"
	} else if slices.ContainsFunc(needs, func(c capability.Capability) bool { return p.ScopeFor(c) != project.Everywhere }) {
		where = "in this project, and in part in every other"
	}
	return Question{needs, strings.Join(lines, "\n"), fmt.Sprintf("%s keeps this permission %s, until you revoke it.", p.Name, where)}, fits
}

func warning(needs capability.Set) string {
	switch {
	case !slices.ContainsFunc(needs, capability.Capability.IsNetwork):
		return "It could send what it reads to the hosts that it reaches."
	case len(needs.Hosts()) > 0:
		return "It could send there any of your files that it can read."
	}
	return "It could pass on any of your files that it can read."
}

func act(p *plugin.Plugin, c capability.Capability) (verb, object string) {
	short := func(path string) string {
		if p.UserHome != "" && paths.Within(path, p.UserHome) {
			return "~" + path[len(p.UserHome):]
		}
		return path
	}
	if host, ok := c.Host(); ok {
		return "reach", host
	} else if socket, ok := c.Socket(); ok {
		return "connect to", "the socket " + short(socket)
	} else if port, ok := c.ListenPort(); ok && port != 0 {
		return "listen on", fmt.Sprintf("localhost:%d", port)
	} else if ok {
		return "listen on", "any port of localhost"
	}
	path, write, _ := c.Path()
	object = cmp.Or(short(path), "your workspace")
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		object = "everything in " + object
	}
	if write || c == capability.WriteWorkspace {
		return "read and write", object
	}
	return "read", object
}
