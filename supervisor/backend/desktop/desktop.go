// Package desktop finds the person's session and the programs that reach it,
// although a harness passes on few of its environment's names.
//
// Start with [Getenv] and [Command].
package desktop

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// Getenv returns a variable of Paddock's, or else of the nearest process above it that has one.
func Getenv(name string) string { return cmp.Or(os.Getenv(name), Inherited(os.Getpid(), name)) }

// Inherited returns a variable of the nearest process above pid that has one.
func Inherited(pid int, name string) string {
	for _, p := range Ancestors(pid) {
		if value := p.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}

// A Helper is a program that some host calls need.
type Helper struct {
	Program string `json:"program"`
	Package string `json:"package"` // as most distributions name it
	For     string `json:"for"`
}

// The helpers.
var (
	Tmux   = Helper{"tmux", "tmux", "terminal.open, agents.start and agents.attach"}
	Neovim = Helper{"nvim", "neovim", "docs.edit, and the current file in context.get"}
	Xclip  = Helper{"xclip", "xclip", "clipboard.write under X11"}
	WlCopy = Helper{"wl-copy", "wl-clipboard", "clipboard.write under Wayland"}
)

// Missing returns the helpers that are not installed.
func Missing() []Helper {
	return slices.DeleteFunc([]Helper{Tmux, Neovim, Xclip, WlCopy}, func(h Helper) bool {
		_, err := h.Find()
		return err == nil
	})
}

// Find returns the program's path. The error says what to install.
func (h Helper) Find() (string, error) {
	for _, folder := range filepath.SplitList(cmp.Or(Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")) {
		// A relative folder would be the workspace, which a plugin may be able to write.
		if path, err := exec.LookPath(filepath.Join(folder, h.Program)); err == nil && filepath.IsAbs(folder) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed; install the package %s", h.Program, h.Package)
}

// Command prepares the program to run outside the sandbox, with only the variables that lead to the session.
func (h Helper) Command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	path, err := h.Find()
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, path, args...)
	command.Dir, command.Env, command.WaitDelay = "/", []string{}, time.Second
	for _, name := range []string{"HOME", "PATH", "LANG", "DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"} {
		if value := Getenv(name); value != "" {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	return command, nil
}

// Timeout is how long a helper may take to answer.
const Timeout = 10 * time.Second
