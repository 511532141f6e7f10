// Package transcript reads what was said from the files that Claude Code and
// Codex keep. It takes only the kinds of record that it knows to be speech.
//
// Start with [Read].
package transcript

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paddock/capability/host"
	"paddock/supervisor/backend/desktop"
)

// An Agent is a connected harness.
type Agent struct {
	Name      string
	PID       int // of its serve
	Workspace string
	Alone     bool // no other agent of that name is in the workspace
}

// A format is how one harness keeps its conversations.
type format struct {
	folder, moved string // within the home, and the variable that replaces that
	// own returns the file that a process says it is writing, which need not exist yet.
	own func(folder string, process desktop.Process) (path string, found bool)
	// all is a pattern for the files that may be a workspace's.
	all func(workspace string) string
	// record returns the message on a line, if it is one, and the folder that the line names, if any.
	record func(line []byte) (message host.Message, cwd string)
}

func formatOf(client string) (format, error) {
	switch {
	case client == "claude-code":
		return format{".claude", "CLAUDE_CONFIG_DIR", claudeOwn, claudeAll, claudeRecord}, nil
	case strings.HasPrefix(client, "codex"):
		return format{".codex", "CODEX_HOME", codexOwn, codexAll, codexRecord}, nil
	}
	return format{}, fmt.Errorf("only the conversations of Claude Code and Codex can be read, and this agent is %.100q", client)
}

// Read returns the last messages of an agent's conversation.
func Read(ctx context.Context, agent Agent, limit int) (t host.Transcript, _ error) {
	f, err := formatOf(agent.Name)
	if err != nil {
		return t, err
	}
	folder := cmp.Or(desktop.Inherited(agent.PID, f.moved), filepath.Join(os.Getenv("HOME"), f.folder))
	path, found := "", false
	// A harness may itself run under another, so only the nearest can be this agent.
	if harness, ok := desktop.Harness(agent.PID); ok {
		path, found = f.own(folder, harness)
	}
	if !found && !agent.Alone {
		return t, errors.New("the harness does not say which conversation is this agent's, and it has several in this workspace")
	} else if !found {
		path, t.Guessed = f.latest(ctx, folder, agent.Workspace), true
	}
	size := 0
	err = f.scan(ctx, path, func(message host.Message, _ string) bool {
		if message.Text != "" {
			t.Messages, size = append(t.Messages, message), size+len(message.Text)
		}
		for len(t.Messages) > limit || size > host.MaxContent {
			t.Messages, size = t.Messages[1:], size-len(t.Messages[0].Text)
		}
		return true
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // nothing has been said yet
	}
	return t, err
}

// latest returns the newest file of a conversation that began in the workspace.
func (f format) latest(ctx context.Context, folder, workspace string) string {
	names, _ := fs.Glob(os.DirFS(folder), f.all(workspace)) // the pattern is ours
	modified := map[string]time.Time{}
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(folder, name)); err == nil {
			modified[name] = info.ModTime()
		}
	}
	slices.SortFunc(names, func(a, b string) int { return modified[b].Compare(modified[a]) })
	for _, name := range names {
		var began string
		path := filepath.Join(folder, name)
		err := f.scan(ctx, path, func(_ host.Message, cwd string) bool {
			began = cwd
			return cwd == ""
		})
		if err == nil && began == workspace {
			return path
		}
	}
	return ""
}

func (f format) scan(ctx context.Context, path string, visit func(message host.Message, cwd string) (more bool)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := bufio.NewReaderSize(file, 64<<10); ctx.Err() == nil; {
		line, err := lines.ReadBytes('\n')
		if !visit(f.record(line)) || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// decode reports whether a line is whole, and of the shape of record.
func decode(line []byte, record any) bool {
	return json.Unmarshal(line, record, json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) == nil
}

type block struct{ Type, Text string }

// speech joins the text blocks, without those in which a harness speaks in the person's name.
func speech(role string, blocks []block) string {
	var texts []string
	for _, b := range blocks {
		if strings.EqualFold(b.Type, "text") && (role == "assistant" || !isMarkup(b.Text)) {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// isMarkup knows the tags, such as <bash-stdout> and <user_shell_command>, in
// which harnesses wrap output. Any tag of that form counts, so that a new one leaks nothing.
func isMarkup(text string) bool {
	rest, tagged := strings.CutPrefix(strings.TrimSpace(text), "<")
	end := strings.IndexAny(rest, "> ")
	return tagged && end > 0 && strings.ContainsAny(rest[:end], "-_")
}
