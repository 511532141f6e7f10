package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestOneTooMany(t *testing.T) {
	list := func(count int, format string) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format+",", i)
		}
		return "[" + text.String() + "]"
	}
	const head = "name = 'a'\nmain = 'm'\n"
	for _, c := range []struct {
		limit int
		text  func(count int) string
	}{
		{maxName, func(n int) string { return "name = '" + strings.Repeat("a", n) + "'" }},
		{maxItems, func(n int) string { return head + "tools = " + list(n, "{name = 't%d'}") }},
		{maxItems, func(n int) string { return head + "settings = " + list(n, "{key = 'k%d'}") }},
		{maxItems, func(n int) string { return head + "allow.net = " + list(n, "'h%d.test'") }},
		{maxReactions, func(n int) string { return head + "on = " + list(n, "{name = 'n%d', events = 'timer', every = '1h'}") }},
		{maxPages, func(n int) string { return head + "pages = " + list(n, "{title = 'T%d', file = 'p.html'}") }},
		{maxTitle, func(n int) string {
			return head + "pages = [{file = 'p.html', title = '" + strings.Repeat("é", n) + "'}]"
		}},
	} {
		for _, count := range []int{c.limit, c.limit + 1} {
			_, err := loadText("plugin.toml", c.text(count))
			if named := err != nil && strings.Contains(err.Error(), fmt.Sprintf(" %d ", c.limit)); named != (count > c.limit) {
				t.Errorf("%.60q with %d: %.300v", c.text(count), count, err)
			}
		}
	}
}
