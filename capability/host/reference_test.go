package host

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"paddock/capability"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/capabilities.md")

func TestTheManualFollowsTheTables(t *testing.T) {
	const path, marker = "../../docs/capabilities.md", "<!-- The rest is written by `go test ./capability/host -update`. -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, got, _ := strings.Cut(string(page), marker)
	want := capabilitiesSection() + methodsSection(t)
	if *update {
		if err := os.WriteFile(path, []byte(prose+marker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if got != want {
		t.Error("docs/capabilities.md is out of date; run go test ./capability/host -update")
	}
}

var markdown = strings.NewReplacer("*", `\*`, "[", `\[`, "|", `\|`).Replace

func capabilitiesSection() string {
	var text strings.Builder
	text.WriteString("\n## Capabilities\n\n| Capability | The person reads that the plugin | It allows | API |\n|---|---|---|---|\n")
	for _, row := range capability.Table() {
		fmt.Fprintf(&text, "| `%s` | %s | %s | %s |\n", row.Syntax, row.Sentence, markdown(row.Allows), row.API)
	}
	return text.String()
}

func methodsSection(t *testing.T) string {
	entries, err := Reference()
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	text.WriteString("\n## Methods\n\nA name that ends in `?` may be left out.\n")
	for _, entry := range entries {
		needs := "no capability"
		if entry.Capability != "" {
			needs = "`" + entry.Capability + "`"
		}
		fmt.Fprintf(&text, "\n### %s\n\n%s Needs %s, and API %s.\n\n| | Name | Type | |\n|---|---|---|---|\n", entry.Name, entry.Summary, needs, entry.API)
		for i, fields := range [][]Field{Fields(entry.Params), Fields(entry.Result)} {
			for _, field := range fields {
				fmt.Fprintf(&text, "| %s | `%s` | `%s` | %s |\n", []string{"takes", "gives"}[i], field.Name, field.Type, markdown(field.Description))
			}
		}
	}
	return text.String()
}
