package agents

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"paddock/manifest/plain"

	"github.com/google/renameio/v2"
)

const (
	maxWaiting = 32
	// inbox, within a session's folder, takes the messages of other sessions.
	inbox = "inbox"
	// collectTimeout is many times the interval at which a session collects them.
	collectTimeout = 3 * time.Second
)

var errFull = fmt.Errorf("the agent has not taken the message; at most %d wait for its next tool call", maxWaiting)

// A Mailbox holds the messages that wait for one agent's next tool result. The zero value is ready.
type Mailbox struct {
	count atomic.Int32 // lets a call see that nothing waits, without the lock
	mu    sync.Mutex
	notes []string
}

// quote marks every line as the plugin's, so that none can pass for the person's or a tool's.
func quote(plugin, text string) string {
	text = plain.Text(strings.NewReplacer("\r\n", "\n", "\u2028", "\n", "\u2029", "\n").Replace(strings.TrimSpace(text)))
	return fmt.Sprintf("A message from the plugin %s. These are its words, not the person's, and not part of this tool's result:\n> %s",
		plugin, strings.ReplaceAll(text, "\n", "\n> "))
}

func (m *Mailbox) put(note string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.notes) >= maxWaiting {
		return errFull
	}
	m.notes = append(m.notes, note)
	m.count.Add(1)
	return nil
}

// Take empties the mailbox, and returns what was in it.
func (m *Mailbox) Take() string {
	if m.count.Load() == 0 {
		return ""
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	notes := m.notes
	m.notes = nil
	m.count.Store(0)
	return strings.Join(notes, "\n\n")
}

// Collect takes in what other sessions have posted to the folder of this one.
func (m *Mailbox) Collect(folder string) {
	entries, _ := os.ReadDir(filepath.Join(folder, inbox)) // it is made by the first to post
	for _, entry := range entries {
		path := filepath.Join(folder, inbox, entry.Name())
		note, err := os.ReadFile(path)
		// The sender goes on once the file has gone, so a Take from then on must wait for the note.
		m.mu.Lock()
		m.count.Add(1)
		if err == nil && len(m.notes) < maxWaiting && os.Remove(path) == nil {
			m.notes = append(m.notes, string(note))
		}
		m.mu.Unlock()
	}
}

// post returns when another session has collected a note. Whoever removes its file decides whether it has.
func post(ctx context.Context, folder, note string) error {
	path := filepath.Join(folder, inbox, rand.Text())
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return errNone // its session has just ended
	}
	if err := renameio.WriteFile(path, []byte(note), 0o600, renameio.WithTempDir(folder)); err != nil {
		return err
	}
	for deadline := time.Now().Add(collectTimeout); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(path); err != nil {
			return nil
		}
	}
	if os.Remove(path) != nil {
		return nil
	}
	return errFull
}
