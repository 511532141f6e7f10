package transcript

import (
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
func claudeOwn(folder string, process desktop.Process) (string, bool) {
	var session struct{ SessionID string }
	note, err := os.ReadFile(filepath.Join(folder, "sessions", strconv.Itoa(process.PID)+".json"))
	if err != nil || !decode(note, &session) || session.SessionID == "" {
		return "", false
	}
	if names, _ := fs.Glob(os.DirFS(folder), "projects/*/"+session.SessionID+".jsonl"); len(names) > 0 {
		return filepath.Join(folder, names[0]), true
	}
	return "", true
}

func claudeAll(workspace string) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, workspace)
	return "projects/" + name[:min(len(name), 200)] + "*/*.jsonl" // a longer name is cut, and ends in a hash
}

func claudeRecord(line []byte) (none host.Message, cwd string) {
	var r struct {
		Type, Cwd                             string
		Timestamp                             time.Time
		IsMeta, IsSidechain, IsCompactSummary bool
		Message                               struct{ Content jsontext.Value }
	}
	if !decode(line, &r) || r.Type != "user" && r.Type != "assistant" || r.IsMeta || r.IsSidechain || r.IsCompactSummary {
		return none, r.Cwd
	}
	var blocks []block
	if text := ""; decode(r.Message.Content, &text) {
		blocks = []block{{"text", text}}
	} else if !decode(r.Message.Content, &blocks) || slices.ContainsFunc(blocks, func(b block) bool { return b.Type == "tool_result" }) {
		return none, r.Cwd
	}
	return host.Message{Role: r.Type, Text: speech(r.Type, blocks), Time: r.Timestamp}, r.Cwd
}

// codexOwn finds the one file that a running Codex holds open.
func codexOwn(_ string, process desktop.Process) (string, bool) {
	open := slices.Compact(slices.DeleteFunc(process.Files(), func(path string) bool {
		return !strings.HasPrefix(filepath.Base(path), "rollout-") || !strings.HasSuffix(path, ".jsonl")
	}))
	if len(open) != 1 {
		return "", false
	}
	return open[0], true
}

func codexAll(string) string { return "sessions/*/*/*/rollout-*.jsonl" }

// codexRecord reads the events that Codex shows the person, and not what it sends the model.
func codexRecord(line []byte) (none host.Message, cwd string) {
	var r struct {
		Type      string
		Timestamp time.Time
		Payload   struct {
			Type, Cwd, Message string
			Item               struct {
				Type    string
				Content []block
			}
		}
	}
	if !decode(line, &r) || r.Type != "event_msg" {
		return none, r.Payload.Cwd
	}
	kind, blocks := r.Payload.Type, []block{{"text", r.Payload.Message}}
	if kind == "item_completed" {
		kind, blocks = r.Payload.Item.Type, r.Payload.Item.Content
	}
	switch kind {
	case "UserMessage", "user_message":
		return host.Message{Role: "user", Text: speech("user", blocks), Time: r.Timestamp}, ""
	case "AgentMessage", "agent_message":
		return host.Message{Role: "assistant", Text: speech("assistant", blocks), Time: r.Timestamp}, ""
	}
	return none, ""
}
