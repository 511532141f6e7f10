package host

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestEachLimitAllowsItselfAndRefusesOneMore(t *testing.T) {
	text := func(n int) any { return strings.Repeat("x", n) }
	number := func(n int) any { return n }
	list := func(item any) func(int) any { return func(n int) any { return slices.Repeat([]any{item}, n) } }
	headers := func(n int) any {
		all := map[string]string{}
		for i := range n {
			all[fmt.Sprint("h", i)] = "x"
		}
		return all
	}
	const site = "https://example.com/"
	for _, c := range []struct {
		method, params string
		limit          int
		value          func(int) any
	}{
		{"fs.read", `"path":"x","length":%s`, MaxContent, number},
		{"fs.writeData", `"path":"x","text":%s`, MaxContent, text},
		{"fs.files", `"glob":%s`, maxGlob, text},
		{"fs.files", `"limit":%s`, MaxFiles, number},
		{"exec.run", `"program":"x","stdin":%s`, MaxContent, text},
		{"exec.run", `"program":"x","seconds":%s`, maxSeconds, number},
		{"net.fetch", `"url":%s`, maxURL, func(n int) any { return site + strings.Repeat("x", n-len(site)) }},
		{"net.fetch", `"url":"` + site + `","headers":%s`, maxHeaders, headers},
		{"graph.children", `"limit":%s`, maxItems, number},
		{"graph.children", `"offset":%s`, maxPosition, number},
		{"graph.search", `"query":%s`, MaxQuery, text},
		{"graph.create", `"name":%s`, maxName, text},
		{"graph.create", `"name":"x","kind":%s`, maxLabel, text},
		{"graph.patch", `"id":"x","description":%s`, maxDescription, text},
		{"graph.patch", `"id":"x","tags":[%s]`, maxLabel, text},
		{"graph.patch", `"id":"x","tags":%s`, maxTags, list("x")},
		{"graph.patch", `"id":"x","link":[{"to":"x","label":%s}]`, maxLabel, text},
		{"graph.patch", `"id":"x","link":%s`, maxLinks, list(Link{To: "x"})},
		{"agents.transcript", `"limit":%s`, maxItems, number},
		{"agents.send", `"text":%s`, maxWords, text},
		{"agents.attach", `"text":%s`, maxWords, text},
		{"agents.start", `"prompt":%s`, maxWords, text},
		{"terminal.open", `"command":%s`, maxWords, text},
		{"terminal.open", `"title":%s`, maxLabel, text},
		{"clipboard.write", `"text":%s`, maxClipboard, text},
		{"docs.edit", `"path":"x","edits":%s`, maxItems, list(Edit{Line: 1})},
	} {
		m, _ := Lookup(c.method)
		for _, size := range []int{c.limit, c.limit + 1} {
			value, _ := json.Marshal(c.value(size))
			_, err := m.decode(fmt.Appendf(nil, "{"+c.params+"}", value))
			if (err == nil) != (size == c.limit) || err != nil && !strings.Contains(err.Error(), fmt.Sprint(c.limit)) {
				t.Errorf("%s {%s} with %d: %v", c.method, c.params, size, err)
			}
		}
	}
}
