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

// codexOwn finds the file that a running Codex holds open. One process can hold several conversations, each
// with a serve of its own and with no file until it begins, so the file counts only if it can be no other's.
func codexOwn(_ string, harness desktop.Process, agent Agent) (string, bool) {
	open := slices.DeleteFunc(harness.Files(), func(path string) bool {
		return !strings.HasPrefix(filepath.Base(path), "rollout-") || !strings.HasSuffix(path, ".jsonl")
	})
	slices.Sort(open)
	serve := desktop.Process{PID: agent.Serve}
	twin := func(pid int) bool {
		other, _ := desktop.Harness(pid)
		return other.PID == harness.PID && (desktop.Process{PID: pid}).Command() == serve.Command()
	}
	if open = slices.Compact(open); len(open) != 1 || slices.ContainsFunc(agent.Others, twin) {
		return "", false
	}
	began := codexFolder(open[0])
	started, _ := os.Readlink(serve.Path("cwd")) // without it the workspace decides
	return open[0], began != "" && (began == started || began == agent.Workspace)
}

// codexFolder returns the real folder in which a conversation began, or nothing.
func codexFolder(path string) string {
	var first struct{ Payload struct{ Cwd string } }
	if scan(context.Background(), path, func(line []byte) bool { decode(line, &first); return false }) != nil || first.Payload.Cwd == "" {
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
