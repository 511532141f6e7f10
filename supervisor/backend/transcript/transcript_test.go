package transcript

import (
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
