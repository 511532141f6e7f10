package scale

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

const greeting = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"scale","version":"1"}}`

// peers are the processes that a world starts when a job first needs them.
type peers struct {
	serve, page         *process
	requests            int
	url, token, session string
}

// do does one line of jobs.txt, checks the answer, and returns how long that took to come.
func (w *world) do(line, want string) (took time.Duration) {
	w.Helper()
	w.texts["n"] = strconv.Itoa(w.serial)
	if strings.HasPrefix(line, "host ") && w.texts["agent"] == "" {
		w.openDesktop()
	}
	line, brief := strings.CutSuffix(os.Expand(line, func(name string) string { return w.texts[name] }), " &")
	line, file, _ := strings.Cut(line, " <")
	var input, answer []byte
	if file != "" {
		var err error
		input, err = os.ReadFile(w.path(file))
		check(w, err)
	}
	kind, rest, _ := strings.Cut(line, " ")
	target, body, _ := strings.Cut(rest, " ")
	switch kind {
	case "paddock":
		answer, took = w.run(line, input, brief)
	case "mcp":
		answer, took = w.ask(target, body)
	case "host":
		answer, took = w.askHost(target, body)
	case "await":
		w.texts["id"] = w.awaitSession(target)
	case "request":
		request := store.Request{Plugin: target, Workspace: w.path("workspace"), Capability: capability.Capability(body), Time: time.Now()}
		check(w, w.state.Store.UpdateQuietly(w.Context(), func(tx *store.Tx) error { return tx.AddRequest(request) }))
	case "reopen":
		w.openPage()
	default:
		answer, took = w.fetch(kind, target, append(input, body...), brief)
	}
	if !bytes.Contains(answer, []byte(want)) {
		w.Fatalf("%s: want %q in %.1000s", line, want, answer)
	}
	var members map[string]any
	_ = json.Unmarshal(answer, &members) // only some answers are objects
	for _, name := range []string{"id", "step", "base", "job"} {
		if text, given := members[name].(string); given {
			w.texts[name] = text
		}
	}
	return took
}

// command returns one that sees nothing of the user's own setup.
func (w *world) command(program string, args ...string) *exec.Cmd {
	if program == "paddock" {
		program = w.programs + "/paddock"
	}
	command := exec.Command(program, args...)
	command.Dir, command.Env = w.path("workspace"), []string{
		"HOME=" + w.path("home"), "PADDOCK_HOME=" + w.path("state"), "TMUX_TMPDIR=" + w.dir, "PATH=" + w.programs + ":" + os.Getenv("PATH"),
	}
	return command
}

type process struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

// start starts a command whose two outputs are one.
func (w *world) start(line string) *process {
	args, err := manifest.SplitCommand(line)
	check(w, err)
	p := &process{Cmd: w.command(args[0], args[1:]...)}
	p.in, err = p.StdinPipe()
	check(w, err)
	out, err := p.StdoutPipe()
	check(w, err)
	p.out, p.Stderr = bufio.NewReaderSize(out, 1<<20), p.Stdout
	check(w, p.Start())
	w.Cleanup(p.stop)
	return p
}

func (p *process) stop() {
	if p != nil && p.Process.Signal(syscall.SIGTERM) == nil {
		_ = p.Wait() // its answers have been checked
	}
}

func (w *world) line(p *process) []byte {
	line, err := p.out.ReadBytes('\n')
	check(w, err)
	return line
}

func (w *world) run(line string, input []byte, brief bool) ([]byte, time.Duration) {
	began, p := time.Now(), w.start(line)
	if brief {
		defer p.stop()
		return w.line(p), time.Since(began)
	}
	_, _ = p.in.Write(input) // a command that has failed says why
	p.in.Close()
	output, err := io.ReadAll(p.out)
	if check(w, err); p.Wait() != nil {
		w.Fatalf("%s: %s\n%s", line, p.ProcessState, output)
	}
	return output, time.Since(began)
}

// ask returns the result of an MCP request, or the notice with which a subscription begins.
func (w *world) ask(method, params string) ([]byte, time.Duration) {
	if w.serve == nil {
		w.serve = w.start("paddock serve")
		w.ask("initialize", greeting)
	}
	w.requests++
	began := time.Now()
	fmt.Fprintf(w.serve.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", w.requests, method, params)
	for {
		line, took := w.line(w.serve), time.Since(began)
		var reply struct {
			ID     int
			Method string
			Result json.RawMessage
		}
		switch err := json.Unmarshal(line, &reply); {
		case strings.HasSuffix(reply.Method, "/acknowledged"):
			fmt.Fprintf(w.serve.in, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", w.requests)
			return line, took
		case err == nil && reply.ID != w.requests:
		case strings.HasPrefix(method, "tasks/"): // no plugin here has one, so what is timed is the search for it
			return line, took
		case reply.Result == nil || bytes.Contains(reply.Result, []byte(`"isError":true`)):
			w.Fatalf("%s %s: %s", method, params, line)
		default:
			return reply.Result, took
		}
	}
}

// askHost has a plugin make a host call, and time it from inside the sandbox.
func (w *world) askHost(method, params string) ([]byte, time.Duration) {
	raw, _ := w.ask("tools/call", fmt.Sprintf(`{"name":"plugin_host_host","arguments":{"id":1,"method":%q,"params":%s}}`, method, params))
	var result struct{ Content []struct{ Text string } }
	check(w, json.Unmarshal(raw, &result))
	took, answer, _ := strings.Cut(result.Content[0].Text, " ")
	var reply struct{ Result json.RawMessage }
	nanoseconds, err := strconv.Atoi(took)
	if err != nil || json.Unmarshal([]byte(answer), &reply) != nil || reply.Result == nil {
		w.Fatalf("%s %s: %s", method, params, result.Content[0].Text)
	}
	return reply.Result, time.Duration(nanoseconds)
}

// openDesktop starts a tmux server with an editor and an agent in it.
func (w *world) openDesktop() {
	check(w, w.command("tmux", "-f", "/dev/null", "new-session", "-d", "nvim --clean -n notes.txt").Run())
	w.Cleanup(func() { check(w, w.command("tmux", "kill-server").Run()) })
	check(w, w.command("tmux", "new-window", "stty raw; exec plugin harness paddock serve").Run())
	w.texts["agent"] = w.awaitSession("claude-code")
}

// awaitSession returns the id of a client's session, once that has reported.
func (w *world) awaitSession(client string) string {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		sessions, err := w.state.Sessions(w.Context())
		if err != nil || time.Now().After(deadline) {
			w.Fatal(client, "has not connected", err)
		}
		for _, session := range sessions {
			if session.Client == client {
				return session.ID
			}
		}
	}
}

func (w *world) openPage() {
	w.page.stop()
	w.page = w.start("paddock ui --listen 0 --json")
	var printed struct{ Link string }
	check(w, json.NewDecoder(w.page.out).Decode(&printed))
	w.url, w.texts["code"], _ = strings.Cut(printed.Link, "/#code=")
	if w.token == "" {
		var err error
		w.token, err = ops.CreateToken(w.Context(), w.state, store.Token{Name: "scale", Scope: ops.ScopeAdmin})
		check(w, err)
	}
}

func (w *world) fetch(method, path string, body []byte, brief bool) (answer []byte, _ time.Duration) {
	if w.page == nil {
		w.openPage()
	}
	if path = path[1:]; !strings.HasPrefix(path, "/") {
		path = "/api/v1/" + path
	}
	request, err := http.NewRequestWithContext(w.Context(), method, w.url+path, bytes.NewReader(body))
	check(w, err)
	request.Header = http.Header{
		"Authorization": {"Bearer " + w.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	if w.session != "" {
		request.Header.Set("Mcp-Session-Id", w.session)
	}
	if brief {
		request.Header.Set("Prefer", "respond-async")
	}
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	check(w, err)
	defer response.Body.Close()
	if !brief || response.StatusCode == http.StatusAccepted {
		answer, err = io.ReadAll(response.Body)
	}
	took := time.Since(began)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		w.Fatalf("%s %s: %s, %v: %s", method, path, response.Status, err, answer)
	}
	if session := response.Header.Get("Mcp-Session-Id"); session != "" || method == http.MethodDelete {
		w.session = session
	}
	return answer, took
}
