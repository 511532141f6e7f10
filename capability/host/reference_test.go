package host

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"paddock/capability"
)

var update = flag.Bool("update", false, "rewrite the generated parts of the manual")

func TestTheManualFollowsTheTables(t *testing.T) {
	const marker = "<!-- The rest is written by `go test ./capability/host -update`. -->\n"
	for name, want := range map[string]string{"docs/capabilities.md": capabilitiesSection(), "docs/host-api.md": methodsSection(t)} {
		page, err := os.ReadFile("../../" + name)
		if err != nil {
			t.Fatal(err)
		}
		prose, got, _ := strings.Cut(string(page), marker)
		if *update {
			if err := os.WriteFile("../../"+name, []byte(prose+marker+want), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if got != want {
			t.Errorf("%s is out of date; run go test ./capability/host -update", name)
		}
	}
}

var markdown = strings.NewReplacer("*", `\*`, "[", `\[`, "|", `\|`).Replace

func capabilitiesSection() string {
	var text strings.Builder
	text.WriteString("\n## What you are asked\n\n| Capability | The plugin |\n|---|---|\n")
	for _, row := range capability.Table() {
		fmt.Fprintf(&text, "| `%s` | %s |\n", row.Syntax, row.Sentence)
	}
	text.WriteString("\n## What each one allows\n\nThis list is for a plugin's author. It gives the first version of the API that has each capability.\n\n")
	for _, row := range capability.Table() {
		fmt.Fprintf(&text, "- `%s` (%s) allows %s.\n", row.Syntax, row.API, markdown(row.Allows))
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
