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
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paddock/capability/host"
	"paddock/supervisor/backend/desktop"
)

// An Agent is a connected harness.
type Agent struct {
	Name   string
	Serve  int   // its process id
	Others []int // every other serve, in any workspace
}

// A format is how one harness keeps its conversations.
type format struct {
	folder, moved string // within the home, and the variable that replaces that
	// own returns the file that a harness's process says is an agent's. It is empty if there is none yet.
	own func(folder string, harness desktop.Process, agent Agent) (path string, found bool)
	// record returns the message on a line, if it is one.
	record func(line []byte) host.Message
}

func formatOf(client string) (format, error) {
	switch {
	case client == "claude-code":
		return format{".claude", "CLAUDE_CONFIG_DIR", claudeOwn, claudeRecord}, nil
	case strings.HasPrefix(client, "codex"):
		return format{".codex", "CODEX_HOME", codexOwn, codexRecord}, nil
	}
	return format{}, fmt.Errorf("only the conversations of Claude Code and Codex can be read, and this agent is %.100q", client)
}

var errUnknown = errors.New("the harness does not say which of its conversations is this agent's, so none can be read")

// Read returns the last messages of an agent's conversation. It never guesses which that is.
func Read(ctx context.Context, agent Agent, limit int) (t host.Transcript, _ error) {
	f, err := formatOf(agent.Name)
	if err != nil {
		return t, err
	}
	// A harness may itself run under another, so only the nearest can be this agent.
	harness, found := desktop.Harness(agent.Serve)
	if !found {
		return t, errUnknown
	}
	folder := cmp.Or(harness.Getenv(f.moved), filepath.Join(os.Getenv("HOME"), f.folder))
	path, found := f.own(folder, harness, agent)
	if !found {
		return t, errUnknown
	}
	if t.Messages, err = f.last(ctx, path, limit); errors.Is(err, fs.ErrNotExist) {
		err = nil // nothing has been said yet
	}
	return t, err
}

// firstReach is how far from a file's end the search for its last messages begins.
const firstReach = 256 << 10

// last returns a file's last messages. It reads from ever further back until it has enough.
func (f format) last(ctx context.Context, path string, limit int) (messages []host.Message, _ error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	for reach := int64(firstReach); ; reach *= 4 {
		from, size, enough := max(info.Size()-reach, 0), 0, false
		messages = nil
		err := scan(ctx, path, from, func(line []byte) bool {
			if message := f.record(line); message.Text != "" {
				messages, size = append(messages, message), size+len(message.Text)
			}
			for len(messages) > limit || size > host.MaxContent {
				messages, size, enough = messages[1:], size-len(messages[0].Text), true
			}
			return true
		})
		if err != nil || enough || from == 0 {
			return messages, err
		}
	}
}

// scan visits the lines of a file. From any offset but zero it leaves out the first, which may be only an end.
func scan(ctx context.Context, path string, from int64, visit func(line []byte) (more bool)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewReaderSize(io.NewSectionReader(file, from, math.MaxInt64-from), 64<<10)
	for whole := from == 0; ctx.Err() == nil; whole = true {
		line, err := lines.ReadBytes('\n')
		if whole && !visit(line) || errors.Is(err, io.EOF) {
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
