package acceptance

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"paddock/manifest/tree"
)

// timeout bounds each command. It is there to end a hang, not to judge speed.
const timeout = 3 * time.Minute

// privateKey is what every machine's ~/.ssh/id_ed25519 holds.
const privateKey = "a made-up private key"

// A machine is a user's account for one test: a home folder with a workspace
// in it, and an environment that holds nothing of the real one but PATH.
type machine struct {
	t         *testing.T
	home      string
	workspace string
	env       []string
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	// Not t.TempDir, whose long name leaves no room for a socket's path.
	root, err := os.MkdirTemp("", "pad")
	check(t, err)
	// A shell or a browser may still be saving its history.
	t.Cleanup(func() { until(t, root+" to be removable", func() bool { return tree.Remove(root) == nil }) })
	root, err = filepath.EvalSymlinks(root)
	check(t, err)

	home, tmp := filepath.Join(root, "home"), filepath.Join(root, "tmp")
	m := &machine{t: t, home: home, workspace: filepath.Join(home, "project")}
	m.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + tmp, "LANG=C.UTF-8"}
	check(t, os.Mkdir(tmp, 0o700))
	m.write("~/.ssh/id_ed25519", privateKey)
	m.write("hello.txt", "hello paddock\n")
	return m
}

// path makes absolute a name in the workspace, or one that starts with ~/.
func (m *machine) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(m.home, rest)
	}
	return filepath.Join(m.workspace, name)
}

// write makes a file, named as for path, and returns its full name.
func (m *machine) write(name, text string) string {
	m.t.Helper()
	path := m.path(name)
	check(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(m.t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// command prepares a program to run in the workspace.
func (m *machine) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	m.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = m.workspace, m.env, 5*time.Second
	return cmd
}

// try runs a program, and returns its stdout and stderr together.
func (m *machine) try(program string, args ...string) (string, error) {
	output, err := m.command(program, args...).CombinedOutput()
	return string(output), err
}

// run is try for a program that must succeed.
func (m *machine) run(program string, args ...string) string {
	m.t.Helper()
	output, err := m.try(program, args...)
	if err != nil {
		m.t.Fatalf("%s %s: %v\n%s", filepath.Base(program), strings.Join(args, " "), err, output)
	}
	return output
}

// paddock runs a paddock command that must succeed.
func (m *machine) paddock(args ...string) string {
	m.t.Helper()
	return m.run(binary(m.t), args...)
}

// add installs and approves a server. The arguments are flags, "--" and its command.
func (m *machine) add(name string, args ...string) {
	m.t.Helper()
	m.paddock(append([]string{"add", name, "--yes"}, args...)...)
	m.t.Cleanup(func() {
		if m.t.Failed() {
			log, _ := m.try(binary(m.t), "logs", name)
			m.t.Logf("paddock logs %s:\n%s", name, log)
		}
	})
}

// serveCommand is what a harness is configured to start.
func (m *machine) serveCommand(flags ...string) []string {
	return append([]string{binary(m.t), "serve"}, flags...)
}

// object is a JSON object.
type object = map[string]any

func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func wantNoText(t *testing.T, got string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			t.Errorf("want no %q in:\n%s", text, got)
		}
	}
}

// until waits for something that must happen. It looks often at first, to catch what is brief.
func until(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for began := time.Now(); !happened(); time.Sleep(min(time.Millisecond+time.Since(began)/20, 25*time.Millisecond)) {
		if time.Since(began) > time.Minute {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
