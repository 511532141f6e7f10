//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/manifest"
)

// A mode is one way of running a server.
type mode string

const (
	direct  mode = "direct"  // without Paddock
	bare    mode = "bare"    // imported without recipes
	recipes mode = "recipes" // imported as usual
)

// trialTimeout is for one server in one mode, with its install.
const trialTimeout = 15 * time.Minute

// An outcome is how one server did in one mode.
type outcome struct {
	Failure   string
	Questions []string // that Paddock asked
	Repeats   int      // calls that were made again after an answer
	Bound     bool     // its mock asked for the entry's key, and no process had that
}

// A trial is one server in one mode, on a new account.
type trial struct {
	options
	server
	Mode mode
	Root string // a scratch folder

	home, workspace string
	env             []string
	log             io.Writer
}

func (t *trial) try(ctx context.Context, o *outcome) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	t.home, t.workspace = filepath.Join(t.Root, "home"), filepath.Join(t.Root, "home", "shop")
	t.env = []string{
		"HOME=" + t.home, "USER=ada", "LANG=C.UTF-8", "SHELL=/bin/sh", "PATH=" + t.path(),
		"NODE_EXTRA_CA_CERTS=" + caBundle, "SSL_CERT_FILE=" + caBundle,
		"npm_config_registry=http://" + mirrorAddress, "npm_config_update_notifier=false", "npm_config_audit=false",
	}
	if err := cmp.Or(os.MkdirAll(t.workspace, 0o755), t.run(ctx, "sh", "-ec", t.Shell+t.Setup)); err != nil {
		return fmt.Errorf("its setup: %w", err)
	}
	command, err := t.configure(ctx, o)
	if err == nil {
		err = t.call(ctx, t.command(ctx, command...), o)
	}
	if err == nil {
		err = t.run(ctx, "sh", "-ec", t.Check)
	}
	if err != nil && t.Mode != direct {
		_ = t.run(ctx, t.Paddock, "logs", t.Name)
	}
	return err
}

// path is the person's PATH: the server's own conda environment, then what an ordinary user can reach of this one.
func (t *trial) path() string {
	folders := append([]string{filepath.Join(condaPrefix(t.Dir, t.server), "bin")}, filepath.SplitList(os.Getenv("PATH"))...)
	return strings.Join(slices.DeleteFunc(folders, func(dir string) bool { _, err := os.Stat(dir); return err != nil }), ":")
}

// configure returns the command that the harness starts.
func (t *trial) configure(ctx context.Context, o *outcome) ([]string, error) {
	words, err := manifest.SplitCommand(t.expand(t.Command))
	if err != nil {
		return nil, err
	}
	env := map[string]string{"DO_NOT_TRACK": "1"}
	for name, value := range t.Env {
		env[name] = t.expand(value)
	}
	if t.Mode == direct {
		command := []string{"env", "npm_config_cache=" + filepath.Join(t.Dir, "npx"), "npm_config_yes=true"}
		for name, value := range env {
			command = append(command, name+"="+value)
		}
		return append(command, words...), nil
	}
	entry := map[string]any{"command": words[0], "args": words[1:], "env": env}
	config, err := json.Marshal(map[string]any{"mcpServers": map[string]any{t.Name: entry}})
	if err = cmp.Or(err, os.WriteFile(filepath.Join(t.home, ".claude.json"), config, 0o600)); err != nil {
		return nil, err
	}
	o.Questions, err = t.runImport(ctx)
	return []string{t.Paddock, "serve"}, err
}

func (t *trial) expand(text string) string {
	return strings.NewReplacer("$WORKSPACE", t.workspace, "$HOME", t.home).Replace(text)
}

func (t *trial) command(ctx context.Context, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = t.workspace, t.env, time.Second
	return cmd
}

// run runs a command to its end. What it leaves in the background goes on.
func (t *trial) run(ctx context.Context, words ...string) error {
	var output strings.Builder
	cmd := t.command(ctx, words...)
	cmd.Stdout = io.MultiWriter(&output, t.log)
	cmd.Stderr = cmd.Stdout
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		lines := strings.Split(strings.TrimSpace(output.String()), "\n")
		return fmt.Errorf("%s: %w: %s", filepath.Base(words[0]), err, strings.Join(lines[max(0, len(lines)-3):], " "))
	}
	return nil
}
