package acceptance

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"paddock/capability/host"
)

// composer is a harness at its plainest: it connects to a serve, and keeps what is typed. The kind
// named batch stays in line mode, stuck never reads, leaving ends when something is typed, and
// window has its serve under a daemon, as Codex does. Stuck and leaving end at a file named for them.
const composer = `
import os, select, signal, subprocess, sys, tty
kind = sys.argv[1]
daemon = [sys.executable, "-c", "import subprocess, sys; subprocess.call(sys.argv[2:])", "--managed-daemon"] if kind == "window" else []
serve = subprocess.Popen(daemon + sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"HOME": os.environ["HOME"]})
if kind != "batch":
    tty.setraw(0)
    os.write(1, b"\x1b[?2004h")
serve.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"%s"}}}\n' % kind.encode())
serve.stdin.flush()
while kind in ("stuck", "leaving"):
    typed, _, _ = select.select([0] if kind == "leaving" else [], [], [], 0.02)
    if typed or os.path.exists("end-" + kind):
        os.kill(os.getpid(), signal.SIGKILL)
with open("typed", "ab", 0) as typed:
    while keys := os.read(0, 999):
        typed.write(keys)
`

// composerCommand starts a composer of some kind.
func (m *machine) composerCommand(kind string) []string {
	return append([]string{need(m.t, "python3"), m.write("~/"+kind+".py", composer), kind}, m.serveCommand()...)
}

// agent waits for one to connect, and returns its id.
func (r *relay) agent(name string) (id string) {
	r.t.Helper()
	until(r.t, name, func() bool {
		var list host.AgentList
		check(r.t, json.Unmarshal(r.try("agents.list", object{}).Result, &list))
		for _, agent := range list.Agents {
			if agent.Name == name {
				id = agent.ID
			}
		}
		return id != ""
	})
	return id
}

func TestHostAttach(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	tmux := m.startTmux()
	r := m.relay("", "agents:read", "agents:write")
	for _, kind := range []string{"composer", "batch"} {
		tmux(append([]string{"new-window"}, m.composerCommand(kind)...)...)
	}

	r.fails("agents.attach", object{"id": r.agent("batch"), "text": "x"}, "could reach a shell")
	r.ok("agents.attach", object{"id": r.agent("composer"), "text": "!ls\r\n\x1b[201~\x03"})
	until(t, "the paste", func() bool { return strings.HasSuffix(m.read("typed"), "\x1b[201~") })
	if got, want := m.read("typed"), "\x1b[200~(from the plugin relay): !ls   [201~  \x1b[201~"; got != want {
		t.Errorf("the agent read %q, want %q", got, want)
	}
	r.refusesWithoutGrants()
}

func TestHostAttachUnderADaemon(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	tmux := m.startTmux()
	m.installRelay("relay", "", "agents:read", "agents:write")
	r := &relay{session: m.serve(), name: "relay"}
	tmux(append([]string{"new-window"}, m.composerCommand("window")...)...)
	attach := object{"id": r.agent("window"), "text": "look"}
	r.ok("agents.attach", attach)
	until(t, "the paste", func() bool { return strings.Contains(m.read("typed"), "look") })

	tmux(append([]string{"new-window"}, m.composerCommand("composer")...)...)
	r.agent("composer")
	r.fails("agents.attach", attach, "which of its windows")
}

func TestHostAttachLeavesNothingToTheShell(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	tmux := m.startTmux()
	m.installRelay("relay", "", "agents:read", "agents:write")
	r := &relay{session: m.serve(), name: "relay"}
	defer func() {
		if t.Failed() {
			t.Log(tmux("capture-pane", "-p"))
		}
	}()
	for _, kind := range []string{"leaving", "stuck"} {
		tmux("new-window", need(t, "bash"), "--norc")
		tmux("send-keys", strings.Join(m.composerCommand(kind), " ")+"; touch "+kind+"-ended", "Enter")
		text := strings.Repeat("; touch reached ", 500) // more than a terminal holds at once
		r.fails("agents.attach", object{"id": r.agent(kind), "text": text}, "could reach a shell")
		m.write("end-"+kind, "")
		until(t, "the end of "+kind, func() bool { _, err := os.Stat(m.path(kind + "-ended")); return err == nil })

		// This works only on an empty line.
		tmux("send-keys", "echo clear >"+kind, "Enter")
		until(t, "the shell after "+kind, func() bool { return m.read(kind) == "clear\n" })
	}
	// Were Paddock killed before it took the line back, no shell would run it.
	for _, shell := range []string{"sh", "bash"} {
		output, _ := m.try(shell, "-c", "(from the plugin relay): ; touch reached")
		wantText(t, strings.ToLower(output), "syntax error")
	}
	if _, err := os.Stat(m.path("reached")); err == nil {
		t.Error("a shell ran the text")
	}
}

// resumer stands in for a harness that has taken up the conversation in a file, and says so as both real ones do.
// With a second conversation, it starts another serve first.
const resumer = `
import json, os, subprocess, sys
path, conversations, *serve = sys.argv[1:]
held, notes = open(path), os.path.expanduser("~/.claude/sessions")
os.makedirs(notes, exist_ok=True)
started = "1" if conversations == "stale" else open("/proc/self/stat").read().split()[21]
with open(f"{notes}/{os.getpid()}.json", "w") as note:
    json.dump({"sessionId": os.path.basename(path).removesuffix(".jsonl"), "procStart": started}, note)
if conversations == "two":
    first = subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    first.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"first"}}}\n')
    first.stdin.flush()
subprocess.call(serve)
`

var savedPrompt = regexp.MustCompile(`"role":"user".*"add"`)

func TestHostTranscriptsOfRealHarnesses(t *testing.T) {
	slow(t)
	for program, c := range map[string]struct {
		configure              recipe
		client, files, unclear string
	}{
		"claude": {claudeCode, "claude-code", "~/.claude/projects/*/*.jsonl", "stale"},
		"codex":  {codex, "codex-mcp-client", "~/.codex/sessions/*/*/*/rollout-*.jsonl", "two"},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			harness := need(t, program)
			offline(t, func() {
				m := newMachine(t)
				m.installRelay("relay", "", "agents:read")
				reader := model{
					tool:      regexp.MustCompile(`plugin_relay_host$`),
					arguments: object{"method": "agents.transcript"},
					answer:    regexp.MustCompile(`result[\\":{]+messages[^Z]*Z`),
					mayCall: func() bool { // a harness saves what was said a little later
						files, _ := filepath.Glob(m.path(c.files))
						return slices.ContainsFunc(files, func(file string) bool {
							text, _ := os.ReadFile(file)
							return savedPrompt.Match(text)
						})
					},
				}
				// While it runs, the harness says which file is its own.
				said := strings.ReplaceAll(m.run(harness, c.configure(m, m.serveCommand(), reader.start(t))...), `\`, "")
				wantText(t, said, `RESULT: result":{"messages":[{"role":"user","text":"add"`)
				files, err := filepath.Glob(m.path(c.files))
				if err != nil || len(files) != 1 {
					t.Fatalf("want one conversation, got %q, %v", files, err)
				}
				connect := func(command ...string) *relay {
					return &relay{session: m.connectAs(c.client, append(command, m.serveCommand()...)), m: m, name: "relay", grants: []string{"agents:read"}}
				}
				resume := func(conversations string) *relay {
					return connect(need(t, "python3"), "-c", resumer, files[0], conversations)
				}

				// A later agent is not given it, nor is one whose it only might be.
				connect().fails("agents.transcript", object{}, "does not say which")
				unclear := resume(c.unclear)
				if c.unclear == "two" {
					unclear.agent("first")
				}
				unclear.fails("agents.transcript", object{}, "does not say which")

				// The file now holds a tool's result too.
				r := resume("one")
				var transcript host.Transcript
				check(t, json.Unmarshal(r.ok("agents.transcript", object{}).Result, &transcript))
				if said := transcript.Messages; len(said) != 2 || said[0].Text != "add" || said[1].Role != "assistant" || !strings.HasPrefix(said[1].Text, "RESULT") {
					t.Errorf("got %+v, want the prompt and the answer alone", said)
				}
				m.installRelay("bare", "")
				r.refusesWithoutGrants()
			})
		})
	}
}
