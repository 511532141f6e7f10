package transcript

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"paddock/capability/host"
	"paddock/supervisor/backend/desktop"
)

// claudeOwn follows the note that a running Claude Code keeps under its process id.
// An earlier process, or one in a container, may have left a note under the same.
func claudeOwn(folder string, harness desktop.Process, _ Agent) (string, bool) {
	var session struct{ SessionID, ProcStart string }
	note, err := os.ReadFile(filepath.Join(folder, "sessions", strconv.Itoa(harness.PID)+".json"))
	if err != nil || !decode(note, &session) || session.SessionID == "" || session.ProcStart != harness.Started {
		return "", false
	}
	if names, _ := fs.Glob(os.DirFS(folder), "projects/*/"+session.SessionID+".jsonl"); len(names) > 0 {
		return filepath.Join(folder, names[0]), true
	}
	return "", true
}

func claudeRecord(line []byte) (none host.Message) {
	var r struct {
		Type                                  string
		Timestamp                             time.Time
		IsMeta, IsSidechain, IsCompactSummary bool
		Message                               struct{ Content jsontext.Value }
	}
	if !decode(line, &r) || r.Type != "user" && r.Type != "assistant" || r.IsMeta || r.IsSidechain || r.IsCompactSummary {
		return none
	}
	var blocks []block
	if text := ""; decode(r.Message.Content, &text) {
		blocks = []block{{"text", text}}
	} else if !decode(r.Message.Content, &blocks) || slices.ContainsFunc(blocks, func(b block) bool { return b.Type == "tool_result" }) {
		return none
	}
	return host.Message{Role: r.Type, Text: speech(r.Type, blocks), Time: r.Timestamp}
}

// codexOwn chooses among the files that a running Codex holds open. One process holds the conversations of
// every window, each with a serve in its folder and with no file until it begins. So a file counts only if
// each of those serves has a folder of its own, in which exactly one of the conversations began.
func codexOwn(_ string, harness desktop.Process, agent Agent) (string, bool) {
	began := map[string][]string{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(harness.Files()))) {
		if strings.HasPrefix(filepath.Base(path), "rollout-") && strings.HasSuffix(path, ".jsonl") {
			folder := codexFolder(path)
			began[folder] = append(began[folder], path)
		}
	}
	serve := desktop.Process{PID: agent.Serve}
	own := serve.Link("cwd")
	for _, pid := range agent.Others {
		// A serve with other arguments is another server of a conversation, as with --only.
		other := desktop.Process{PID: pid}
		if above, _ := desktop.Harness(pid); above.PID != harness.PID || other.Command() != serve.Command() {
			continue
		}
		if folder := other.Link("cwd"); folder == own || len(began[folder]) != 1 {
			return "", false
		}
	}
	if own == "" || len(began[own]) != 1 {
		return "", false
	}
	return began[own][0], true
}

// codexFolder returns the real folder in which a conversation began, or nothing.
func codexFolder(path string) string {
	var first struct{ Payload struct{ Cwd string } }
	if scan(context.Background(), path, 0, func(line []byte) bool { decode(line, &first); return false }) != nil || first.Payload.Cwd == "" {
		return ""
	}
	folder, _ := filepath.EvalSymlinks(first.Payload.Cwd) // one that has gone is nobody's
	return folder
}

// codexRecord reads the events that Codex shows the person, and not what it sends the model.
func codexRecord(line []byte) (none host.Message) {
	var r struct {
		Type      string
		Timestamp time.Time
		Payload   struct {
			Type, Message string
			Item          struct {
				Type    string
				Content []block
			}
		}
	}
	if !decode(line, &r) || r.Type != "event_msg" {
		return none
	}
	kind, blocks := r.Payload.Type, []block{{"text", r.Payload.Message}}
	if kind == "item_completed" {
		kind, blocks = r.Payload.Item.Type, r.Payload.Item.Content
	}
	switch kind {
	case "UserMessage", "user_message":
		return host.Message{Role: "user", Text: speech("user", blocks), Time: r.Timestamp}
	case "AgentMessage", "agent_message":
		return host.Message{Role: "assistant", Text: speech("assistant", blocks), Time: r.Timestamp}
	}
	return none
}
