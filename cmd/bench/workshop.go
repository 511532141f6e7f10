package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"paddock/manifest/tree"
)

// The contenders.
const (
	direct   = "direct"
	cat      = "cat"
	baseline = "go-sdk"
	paddock  = "paddock"
)

// The packages of their programs.
const (
	echoProgram     = "paddock/cmd/bench/echoserver"
	baselineProgram = "paddock/cmd/bench/sdkproxy"
	paddockProgram  = "paddock/cmd/paddock"
)

// A fleet is the servers behind a contender.
type fleet struct {
	servers, tools int // tools of each
	startup        time.Duration
}

// A workshop is a temporary folder with the programs, and Paddock's state for each fleet.
type workshop struct {
	dir    string
	states map[fleet]string
}

func newWorkshop(ctx context.Context, programs ...string) (*workshop, error) {
	dir, err := os.MkdirTemp("", "paddock-bench-")
	if err != nil {
		return nil, err
	}
	w := &workshop{dir: dir, states: map[fleet]string{}}
	if err := w.furnish(ctx, programs); err != nil {
		w.remove()
		return nil, err
	}
	return w, nil
}

func (w *workshop) furnish(ctx context.Context, programs []string) error {
	for _, folder := range []string{"bin", "home", "workspace"} {
		if err := os.Mkdir(w.path(folder), 0o700); err != nil {
			return err
		}
	}
	build := exec.CommandContext(ctx, "go", append([]string{"build", "-o", w.path("bin")}, programs...)...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	err := runQuietly(build)
	for _, program := range programs {
		err = cmp.Or(err, uncache(w.path("bin", filepath.Base(program))))
	}
	return err
}

func (w *workshop) remove() { _ = tree.Remove(w.dir) } // what is left lies in the temporary folder

func (w *workshop) path(names ...string) string {
	return filepath.Join(append([]string{w.dir}, names...)...)
}

// command returns a command that sees nothing of the user's own setup.
func (w *workshop) command(ctx context.Context, line ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Dir = w.path("workspace")
	cmd.Env = []string{"HOME=" + w.path("home"), "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (w *workshop) server(f fleet) []string {
	return []string{w.path("bin", "echoserver"), "-tools", strconv.Itoa(f.tools), "-startup", f.startup.String()}
}

// install adds a fleet's servers to a Paddock state of their own, as a user would.
func (w *workshop) install(ctx context.Context, f fleet) error {
	if w.states[f] != "" {
		return nil
	}
	w.states[f] = w.path(fmt.Sprint("state-", len(w.states)))
	var adding errgroup.Group
	adding.SetLimit(10)
	for i := range f.servers {
		add := []string{w.path("bin", "paddock"), "--home", w.states[f], "add", fmt.Sprint("s", i), "--yes", "--"}
		adding.Go(func() error { return runQuietly(w.command(ctx, append(add, w.server(f)...)...)) })
	}
	return adding.Wait()
}

// contender returns the command that serves an installed fleet.
func (w *workshop) contender(ctx context.Context, name string, f fleet) *exec.Cmd {
	switch name {
	case cat:
		return w.command(ctx, append([]string{"/bin/sh", "-c", `cat | "$@" | cat`, "sh"}, w.server(f)...)...)
	case baseline:
		return w.command(ctx, append([]string{w.path("bin", "sdkproxy"), strconv.Itoa(f.servers)}, w.server(f)...)...)
	case paddock:
		return w.command(ctx, w.path("bin", "paddock"), "--home", w.states[f], "serve")
	}
	return w.command(ctx, w.server(f)...)
}

func runQuietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
