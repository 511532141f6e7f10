package transcript

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock/capability/host"
)

// The acceptance tests read what the real harnesses write. These are the records that a run without a terminal lacks.
func TestOnlySpeechIsTaken(t *testing.T) {
	check := func(record func([]byte) host.Message, cases map[string]string) {
		for line, want := range cases {
			if got := record([]byte(line)); got.Text != want {
				t.Errorf("%s: got %q, want %q", line, got.Text, want)
			}
		}
	}
	check(claudeRecord, map[string]string{
		`{"type":"user","message":{"content":"<div> is misplaced"}}`:                                                "<div> is misplaced",
		`{"type":"assistant","message":{"content":[{"type":"thinking","text":"x"},{"type":"text","text":"said"}]}}`: "said",
		`{"type":"user","message":{"content":"<bash-stdout>output</bash-stdout>"}}`:                                 "",
		`{"type":"user","message":{"content":[{"type":"tool_result"},{"type":"text","text":"output"}]}}`:            "",
		`{"type":"user","isMeta":true,"message":{"content":"a skill"}}`:                                             "",
		`{"type":"user","isCompactSummary":true,"message":{"content":"output, summed up"}}`:                         "",
		`{"type":"user","message":{"content":"cut`:                                                                  "",
	})
	check(codexRecord, map[string]string{
		`{"type":"event_msg","payload":{"type":"user_message","message":"said"}}`:                                                  "said",
		`{"type":"event_msg","payload":{"type":"error","message":"output"}}`:                                                       "",
		`{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"AGENTS.md"}]}}`: "",
	})
}

func TestTheLastMessagesAreFoundBehindMuchOutput(t *testing.T) {
	said := func(text string) string { return `{"type":"user","message":{"content":"` + text + `"}}` + "\n" }
	output := `{"type":"other","text":"` + strings.Repeat("x", 2*firstReach) + `"}` + "\n"
	path := filepath.Join(t.TempDir(), "talk.jsonl")
	if err := os.WriteFile(path, []byte(said("a")+output+said("b")+output+said("c")+said("d")), 0o600); err != nil {
		t.Fatal(err)
	}
	for limit, want := range map[int]string{1: "d", 2: "cd", 3: "bcd", 9: "abcd"} {
		messages, err := format{record: claudeRecord}.last(t.Context(), path, limit)
		got := ""
		for _, message := range messages {
			got += message.Text
		}
		if got != want || err != nil {
			t.Errorf("the last %d: got %q, %v; want %q", limit, got, err, want)
		}
	}
}
