package manifest

import (
	"strings"
	"testing"
)

func TestPagesAndActions(t *testing.T) {
	p := must(loadText("plugin.toml", `name = "a"
pages = [{ title = "Report", file = "./report.html" }]
actions = [{ title = "Tidy", tool = "tidy", arguments = { all = true } }]`))
	if p.Pages[0] != (Page{"Report", "report.html"}) || p.Actions[0].Tool != "tidy" || string(p.Actions[0].Arguments) != `{"all":true}` {
		t.Errorf("read %+v and %+v", p.Pages, p.Actions)
	}
	for text, want := range map[string]string{
		`pages = [{ title = "x", file = "../other/page.html" }]`: "name an .html file in the package",
		`pages = [{ title = "x", file = "plugin.toml" }]`:        "name an .html file in the package",
		`pages = [{ file = "page.html" }]`:                       "has no title",
		`pages = [{ title = "two\nlines", file = "page.html" }]`: "a title is one line",
		`actions = [{ title = "x" }]`:                            "has no tool",
	} {
		if _, err := loadText("plugin.toml", "name = 'a'\n"+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
