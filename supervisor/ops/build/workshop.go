package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"paddock/manifest"
	"paddock/sandbox"
	"paddock/sandbox/program"
)

// The limits of one command.
const (
	timeLimit = 30 * time.Minute
	memoryMB  = 4096
)

// made is the folder, in an install's HOME, that becomes part of the package.
const made = "made"

// A workshop is a HOME in which commands run confined.
type workshop struct {
	site     Site
	files    *os.Root // the HOME, whose links are not to be trusted
	policy   sandbox.Policy
	registry registry
	folders  []string // for PATH
	env      []string // what the programs need
	locked   bool     // its lock files were given
}

func openWorkshop(site Site, home string, r registry) (*workshop, error) {
	if err := errors.Join(r.unclear, os.MkdirAll(home, 0o700)); err != nil {
		return nil, err
	}
	files, err := os.OpenRoot(home)
	return &workshop{site: site, files: files, registry: r, policy: sandbox.Policy{
		Read: slices.Concat(site.Read, r.files), Hidden: site.Hidden, Frozen: site.Frozen,
		Package: []string{site.Package}, Home: home, MemoryMB: memoryMB, DiskMB: manifest.Limits{}.WithDefaults().DiskMB,
		Network: sandbox.Network{Hosts: slices.Concat(r.hosts, site.Hosts)},
	}}, err
}

func (w *workshop) path(name string) string { return filepath.Join(w.policy.Home, name) }

// use finds one of the person's programs, and lets the commands run it.
func (w *workshop) use(name string) (string, error) {
	found, err := w.site.Finder.Find(name)
	if err != nil {
		return "", err
	}
	for _, tree := range found.Trees {
		if !strings.HasPrefix(w.site.Package+"/", tree+"/") { // a package is its own tree
			w.policy.Read = append(w.policy.Read, tree)
		}
	}
	w.folders, w.env = append(w.folders, found.PathDirs...), append(w.env, found.Env...)
	return found.Path, nil
}

// useBeside finds the installer that belongs to a launcher: npm for npx.
func (w *workshop) useBeside(launcher, name string) (string, error) {
	if beside := filepath.Join(filepath.Dir(launcher), name); filepath.IsAbs(launcher) && isFile(beside) {
		name = beside
	}
	return w.use(name)
}

// run runs a command to its end. Its error holds what was refused, and the end of the output.
func (w *workshop) run(ctx context.Context, dir string, words ...string) error {
	return w.runWitnessed(ctx, new(witness), dir, words...)
}

// runWitnessed is run for a caller that reads the output.
func (w *workshop) runWitnessed(ctx context.Context, seen *witness, dir string, words ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("it did not finish within %v", timeLimit))
	defer cancel()
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	path := "PATH=" + program.SearchPath(w.folders)
	process, err := sandbox.Start(w.policy, sandbox.Command{
		Path: words[0], Args: words, Dir: dir, Env: slices.Concat([]string{path, "LANG=C.UTF-8", "TERM=dumb"}, w.env, w.registry.env),
		Stdout: writer, Stderr: writer, Refused: seen.refused,
	})
	writer.Close()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { process.Stop(0) })()
	_, _ = io.Copy(seen, reader) // it ends with the tree, whose exit is what counts
	exit := process.Wait()
	if exit.Code == 0 || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	how := exit.String()
	if exit.OutOfMemory {
		how = fmt.Sprintf("killed for using more than %d MiB of memory, the limit of a build", memoryMB)
	}
	return &commandError{w.registry.mask(fmt.Sprintf("%s failed (%s)%s", filepath.Base(words[0]), how, seen.account())), seen.refusals}
}

// A commandError is that of a command that ran and failed.
type commandError struct {
	text     string
	refusals []string
}

func (e *commandError) Error() string { return e.text }

// A witness keeps the last of what a command wrote and was refused.
type witness struct {
	output   []byte
	mu       sync.Mutex
	refusals []string
}

func (w *witness) Write(more []byte) (int, error) {
	const kept = 64 << 10
	w.output = append(w.output, more...)
	w.output = w.output[max(0, len(w.output)-kept):]
	return len(more), nil
}

func (w *witness) refused(refusal sandbox.Refusal) {
	const kept = 5
	text := fmt.Sprintf("It was refused %s %s.", refusal.Access, refusal.Target)
	if refusal.Access == sandbox.Connecting && !refusal.Protected {
		text += " To allow that while it is built, pass --build-host to `paddock approve`."
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.refusals, text) {
		w.refusals = append(w.refusals[max(0, len(w.refusals)-kept+1):], text)
	}
}

func (w *witness) account() (text string) {
	const shown = 20
	if output := strings.TrimSpace(string(w.output)); output != "" {
		lines := strings.Split(output, "\n")
		text = ". The end of its output:\n  | " + strings.Join(lines[max(0, len(lines)-shown):], "\n  | ")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(append([]string{text}, w.refusals...), "\n")
}
