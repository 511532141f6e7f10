package manifest

import (
	"encoding/json"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"
)

// Where a package keeps what its pages show.
const (
	SettingsPage = "settings.html" // shown beside its settings, if the package has it
	AssetsDir    = "assets"        // all that a page can load
)

const (
	maxTitle = 40
	maxPages = 20 // and as many actions
)

// A Page is an HTML file of the package, with an entry in the sidebar of the Plugins page.
type Page struct {
	Title string `json:"title"`
	File  string `json:"file"`
}

// An Action is a button on the plugin's toolbar that calls one of its tools.
type Action struct {
	Title     string          `json:"title"`
	Tool      string          `json:"tool"` // its own name
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

func readPage(t *table) Page {
	return Page{Title: t.text("title"), File: strings.TrimPrefix(t.text("file"), "./")}
}

func readAction(t *table) Action {
	return Action{Title: t.text("title"), Tool: t.text("tool"), Arguments: t.object("arguments")}
}

func (c checker) pagesAndActions() {
	if max(len(c.Pages), len(c.Actions)) > maxPages {
		c.report("", "a plugin has at most %d pages and %[1]d actions; remove some", maxPages)
		return
	}
	checkAll(c, "pages", "title", c.Pages, func(p Page) string { return p.Title }, func(at string, p Page) {
		c.title(at, p.Title)
		if !fs.ValidPath(p.File) || path.Ext(p.File) != ".html" {
			c.report(at+".file", `the file of a page cannot be %q; name an .html file in the package, such as "report.html"`, p.File)
		}
	})
	checkAll(c, "actions", "title", c.Actions, func(a Action) string { return a.Title }, func(at string, a Action) {
		c.title(at, a.Title)
		if a.Tool == "" {
			c.report(at+".tool", "the action %q has no tool; name one of the plugin's own", a.Title)
		}
	})
}

func isTitle(title string) bool {
	return utf8.RuneCountInString(title) <= maxTitle && printable(title) == title
}

func (c checker) title(at, title string) {
	if !isTitle(title) {
		c.report(at+".title", "a title is one line of at most %d characters; shorten it", maxTitle)
	}
}
