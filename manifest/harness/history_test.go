package harness

import (
	"fmt"
	"strings"
	"testing"
)

func TestHistoriesPassThroughEditsUnparsed(t *testing.T) {
	const file = "\ufeff" + `{
  "projects": {
    "/a": {"history" :	%s , "mcpServers": {"local": {"command": "l"}}},
    "/b": {"history": null, "hist\u006fry": [{"history": "\"]}"}]}
  },
  "mcpServers": {
    %s
  }
}`
	history := "[" + strings.Repeat("0,", maxValues) + "0]" // more than the parser takes
	c := parse(t, ClaudeCode, fmt.Sprintf(file, history, `"old": {"command": "x"}`))
	check(t, c.Connect(Entry{Command: "p"}))
	check(t, c.Remove("old"))
	want := fmt.Sprintf(file, history, "\"paddock\": {\n      \"type\": \"stdio\",\n      \"command\": \"p\"\n    }")
	if got := string(c.Bytes()); got != want {
		t.Errorf("got %s", strings.Replace(got, history, "HISTORY", 1))
	}
	if others := c.OtherWorkspaces("/b"); len(others) != 1 {
		t.Errorf("the other workspaces are %q", others)
	}
}

func TestAMistakeAfterAHistoryKeepsItsLine(t *testing.T) {
	_, err := File{Harness: ClaudeCode}.Parse([]byte("{\"projects\": {\"/a\": {\"history\": [\n\n]}}}\n}"))
	if err == nil || !strings.Contains(err.Error(), "line 4") {
		t.Errorf("got %v", err)
	}
}
