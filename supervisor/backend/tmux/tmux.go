// Package tmux drives a running tmux server. It never starts one, since nobody would see it.
//
// Start with [Find].
package tmux

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"paddock/supervisor/backend/desktop"
)

// A Server is the path of one's socket.
type Server string

var errNoServer = errors.New("tmux is not running; start it, and best run your agent in it")

// Find returns the server that Paddock runs under, or else the person's default one.
func Find() (Server, error) {
	if _, err := desktop.Tmux.Find(); err != nil {
		return "", err
	}
	if server := FromVariable(desktop.Getenv("TMUX")); server != "" {
		return server, nil
	}
	folder := desktop.Getenv("TMUX_TMPDIR")
	// Under another HOME, as in a test, the account's own server is not ours.
	if account, err := user.Current(); folder == "" && (err != nil || account.HomeDir != filepath.Clean(os.Getenv("HOME"))) {
		return "", errNoServer
	}
	socket := filepath.Join(cmp.Or(folder, "/tmp"), "tmux-"+strconv.Itoa(os.Getuid()), "default")
	if _, err := os.Stat(socket); err != nil {
		return "", errNoServer
	}
	return Server(socket), nil
}

// FromVariable returns the server that a value of $TMUX names.
func FromVariable(value string) Server {
	socket, _, _ := strings.Cut(value, ",")
	return Server(socket)
}

// run runs one command. Its arguments reach it as they are.
func (s Server) run(ctx context.Context, stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, desktop.Timeout)
	defer cancel()
	words := []string{"-u", "-S", string(s)}
	for _, arg := range args {
		if rest, separates := strings.CutSuffix(arg, ";"); separates { // it would begin another command
			arg = rest + `\;`
		}
		words = append(words, arg)
	}
	command, err := desktop.Tmux.Command(ctx, words...)
	if err != nil {
		return "", err
	}
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	text := strings.TrimSpace(string(output))
	switch {
	case err == nil:
		return text, nil
	case strings.HasPrefix(text, "no server running") || strings.HasPrefix(text, "error connecting"):
		return "", errNoServer
	}
	return "", fmt.Errorf("tmux %s failed: %s", args[0], cmp.Or(text, err.Error()))
}

// literal keeps tmux from expanding text, in which #(...) would run a command.
func literal(text string) string { return strings.ReplaceAll(text, "#", "##") }

// A Pane is one terminal. Its id alone may mean another after the server has restarted.
type Pane struct {
	ID  string `json:"id"`
	PID int    `json:"pid"`
	TTY string `json:"tty"`
}

const paneFormat = "#{pane_id} #{pane_pid} #{pane_tty}"

func parsePanes(text string) (panes []Pane) {
	for line := range strings.Lines(text) {
		var p Pane
		if _, err := fmt.Sscan(line, &p.ID, &p.PID, &p.TTY); err == nil {
			panes = append(panes, p)
		}
	}
	return panes
}

// Panes returns every pane. A server that has ended has none.
func (s Server) Panes(ctx context.Context) ([]Pane, error) {
	text, err := s.run(ctx, "", "list-panes", "-a", "-F", paneFormat)
	if errors.Is(err, errNoServer) {
		return nil, nil
	}
	return parsePanes(text), err
}

// Open runs a command in a new window, without taking the person's focus. No shell reads the command.
func (s Server) Open(ctx context.Context, title, dir string, command []string) (Pane, error) {
	args := []string{"new-window", "-d", "-P", "-F", paneFormat, "-n", literal(title), "-c", literal(dir)}
	if here := desktop.Getenv("TMUX_PANE"); here != "" {
		args = append(args, "-a", "-t", s.windowOf(ctx, here))
	}
	// tmux would give a lone word to a shell.
	text, err := s.run(ctx, "", append(append(args, "--", "/bin/sh", "-c", `exec "$@"`, "sh"), command...)...)
	if panes := parsePanes(text); len(panes) == 1 {
		return panes[0], nil
	}
	return Pane{}, cmp.Or(err, fmt.Errorf("tmux did not name its new window: %s", text))
}

// windowOf returns a pane's window. If it has gone, the result means the current one.
func (s Server) windowOf(ctx context.Context, pane string) string {
	window, _ := s.run(ctx, "", "display-message", "-p", "-t", pane, "#{window_id}")
	return window
}

// Announce shows a message in the status line, if anyone is attached.
func (s Server) Announce(ctx context.Context, text string) {
	_, _ = s.run(ctx, "", "display-message", literal(strings.ReplaceAll(text, "%", "%%")))
}

// Show makes a pane's window the current one of its session.
func (s Server) Show(ctx context.Context, p Pane) error {
	_, err := s.run(ctx, "", "select-window", "-t", p.ID)
	return err
}

// Close ends a pane and what runs in it.
func (s Server) Close(ctx context.Context, p Pane) error {
	_, err := s.run(ctx, "", "kill-pane", "-t", p.ID)
	return err
}

// ClearLine presses the key that empties a shell's command line, if the pane is still there.
// It first ends any paste, since a shell that has read only the start of one would take every key for more of it.
func (s Server) ClearLine(ctx context.Context, p Pane) {
	_, _ = s.run(ctx, "\x1b[201~\x15", "load-buffer", "-b", "paddock-clear", "-")
	_, _ = s.run(ctx, "", "paste-buffer", "-d", "-b", "paddock-clear", "-t", p.ID) // send-keys would reach synchronized panes too
}

// Copy makes text the newest buffer, and the clipboard of an attached terminal that allows it.
func (s Server) Copy(ctx context.Context, text string) error {
	_, err := s.run(ctx, text, "load-buffer", "-w", "-")
	return err
}

// Paste pastes text into one pane alone, marked as a paste. ready has the last word before that.
func (s Server) Paste(ctx context.Context, p Pane, text string, ready func() error) error {
	buffer := "paddock-" + rand.Text()
	if _, err := s.run(ctx, text, "load-buffer", "-b", buffer, "-"); err != nil {
		return err
	}
	defer s.run(ctx, "", "delete-buffer", "-b", buffer) //nolint:errcheck // a buffer that is left harms nothing
	if err := ready(); err != nil {
		return err
	}
	_, err := s.run(ctx, "", "paste-buffer", "-p", "-b", buffer, "-t", p.ID)
	return err
}
