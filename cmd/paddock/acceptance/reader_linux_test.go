package acceptance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/sys/unix"
)

// A reader types a page's examples into a terminal, in order, and says yes to every question unless the page shows another answer.
type reader struct {
	*machine
	standIns  []string // pairs of what a page names and what is here instead
	functions []statement
}

var (
	// replies gives what to type when the output ends in a prompt.
	replies = map[string]string{"[y/N] ": "y\n", "(Enter for none): ": "\n", "(not shown as you type): ": "made-up\n", "\n$ ": "exit\n", "\n# ": "exit\n"}
	// endless matches the commands that run until they are interrupted. They are left running once they have printed a line.
	endless = regexp.MustCompile(`^paddock (ui|logs .*-f|events run)\b`)
	// elsewhere matches an address. All that an example may reach is on loopback.
	elsewhere      = regexp.MustCompile(`https?://[^/\s"']+`)
	shownAnswer    = regexp.MustCompile(`\[y/N\] (\w+)`)
	escapeSequence = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")
	pageAddress    = regexp.MustCompile(`http://(127\.0\.0\.1:\d+)/`)
)

// TestManualsExamplesRun runs the examples that use only paddock. A section of testdata/manual.txtar makes what a page takes for granted.
func TestManualsExamplesRun(t *testing.T) {
	slow(t)
	t.Parallel()
	archive, err := txtar.ParseFile("testdata/manual.txtar")
	check(t, err)
	preludes := map[string]string{}
	for _, file := range archive.Files {
		preludes[file.Name] = string(file.Data)
	}
	for name, page := range manual(t) {
		statements := statementsOf(t, page)
		if !slices.ContainsFunc(statements, new(reader).runs) || name == "docs/wrapping.md" { // that has a test of its own
			continue
		}
		t.Run(strings.TrimPrefix(name, "docs/"), func(t *testing.T) {
			t.Parallel()
			offline(t, func() {
				r := newReader(t)
				r.prepare(preludes["every page"] + preludes[name])
				for _, s := range statements {
					if s.declares != "" {
						r.functions = append(r.functions, s)
					} else if r.runs(s) {
						r.enter(s)
					}
				}
			})
		})
	}
}

func newReader(t *testing.T) *reader {
	m := newMachine(t)
	web := httptest.NewServer(http.FileServer(http.Dir(m.path("~/web"))))
	t.Cleanup(web.Close)
	remote := httptest.NewServer(whoServer())
	t.Cleanup(remote.Close)
	m.env = append(m.env, "PATH="+filepath.Dir(binary(t))+":"+os.Getenv("PATH"), "WEB="+web.URL, "RUNNER_TEMP="+m.home,
		"npm_config_registry="+web.URL, "UV_DEFAULT_INDEX="+web.URL) // in case an example would install something
	check(t, os.CopyFS(m.path("examples/todos"), os.DirFS(example(t, "todos"))))
	m.writeSources("~/sources/")
	m.writeModule("")
	return &reader{machine: m, standIns: []string{
		"https://example.com", web.URL, "https://plugins.example.com", web.URL + "/catalog", "%h/", "~/",
		"npx -y @modelcontextprotocol/server-filesystem", "mcp-server-filesystem", "npx -y @modelcontextprotocol/server-memory", "mcp-server-memory",
		"https://mcp.linear.app", remote.URL, "https://api.githubcopilot.com", remote.URL,
		"scan .", "scan words", "test .", "test words", "pack .", "pack words",
	}}
}

// prepare runs a prelude. Its lines "# needs PROGRAM" are heeded, and the lines KEY=VALUE that it writes to ~/env are exported.
func (r *reader) prepare(prelude string) {
	for _, needed := range regexp.MustCompile(`(?m)^# needs (.*)`).FindAllStringSubmatch(prelude, -1) {
		need(r.t, needed[1])
	}
	r.run("sh", "-ec", prelude)
	r.env = append(r.env, strings.Fields(r.run("cat", r.path("~/env")))...)
}

// runs leaves out what installs software, builds, or starts a harness, unless the page shows its output. Other tests do those.
func (r *reader) runs(s statement) bool {
	ours := func(words []string) bool {
		return len(words) > 0 && (words[0] == "paddock" || slices.ContainsFunc(r.functions, func(f statement) bool { return f.declares == words[0] }))
	}
	return s.shows != nil || slices.ContainsFunc(s.calls, ours) &&
		!slices.ContainsFunc(s.calls, func(words []string) bool { return !ours(words) && !slices.Contains(words, "echo") })
}

// enter runs one statement. It must print what the page shows, or else succeed.
func (r *reader) enter(s statement) {
	t, line, script := r.t, s.text, s.text
	var answers [][]string
	if s.shows != nil {
		answers = shownAnswer.FindAllStringSubmatch(*s.shows, -1)
	}
	if endless.MatchString(line) {
		script = "exec " + line
	}
	for _, function := range r.functions {
		script = function.text + "\n" + script
	}
	script = strings.ReplaceAll(strings.NewReplacer(r.standIns...).Replace(script), "/home/you", r.home)
	for _, address := range elsewhere.FindAllString(script, -1) {
		if !slices.Contains(r.standIns, address) || !strings.HasPrefix(address, "http://127.0.0.1:") {
			t.Fatalf("%s: %s needs a stand-in", line, address)
		}
	}
	cmd := r.command("sh", "-c", script)
	terminal := startOnTerminal(t, cmd)
	output, chunk := "\n", make([]byte, 4096)
	for n, err := terminal.Read(chunk); err == nil; n, err = terminal.Read(chunk) {
		output += string(chunk[:n])
		for prompt, reply := range replies {
			if !strings.HasSuffix(output, prompt) {
				continue
			} else if prompt == "[y/N] " && len(answers) > 0 { // the last one stands for all that the page leaves out
				reply, answers = answers[0][1]+"\n", answers[min(1, len(answers)-1):]
			}
			fmt.Fprint(terminal, reply)
		}
		if address := pageAddress.FindStringSubmatch(output); address != nil {
			r.standIns = append(r.standIns, "http://127.0.0.1:7464", "http://"+address[1])
		} else if strings.HasPrefix(line, "paddock ui") {
			continue
		}
		if endless.MatchString(line) && strings.HasSuffix(output, "\n") {
			t.Cleanup(func() {
				if _ = cmd.Process.Signal(os.Interrupt); cmd.Wait() != nil {
					t.Errorf("%s: %v%s", line, cmd.ProcessState, output)
				}
			})
			return
		}
	}
	// Neither curl nor serve fails for an answer that is an error.
	if err := cmd.Wait(); s.shows != nil && *s.shows != "" {
		r.wantShown(s, output)
	} else if err != nil || regexp.MustCompile(`"error": ?["{]|"isError": ?true`).MatchString(output) {
		t.Fatalf("%s: %v%s", line, err, output)
	}
	t.Logf("$ %s%s", line, output)
}

// wantShown checks that the lines on the page are in the output, in order. "…" stands for any text, and spaces count as one.
func (r *reader) wantShown(s statement, output string) {
	output = strings.ReplaceAll(output, r.home, "/home/you")
	printed := strings.FieldsFunc(escapeSequence.ReplaceAllString(output, ""), func(c rune) bool { return c == '\n' || c == '\r' })
	for line := range strings.Lines(strings.NewReplacer(r.standIns...).Replace(*s.shows)) {
		if line = strings.Join(strings.Fields(line), " "); line == "" || line == "…" {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$")
		i := slices.IndexFunc(printed, func(got string) bool { return pattern.MatchString(strings.Join(strings.Fields(got), " ")) })
		if i < 0 {
			r.t.Errorf("%s did not print %q where the page shows it:%s", s.text, line, output)
			return
		}
		printed = printed[i+1:]
	}
}

// startOnTerminal returns the side of a new terminal that a person has.
func startOnTerminal(t *testing.T, cmd *exec.Cmd) *os.File {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	t.Cleanup(func() { terminal.Close() })
	check(t, unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPTN)
	check(t, err)
	programs, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer programs.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = programs, programs, programs
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(t, cmd.Start())
	return terminal
}
