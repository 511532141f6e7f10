package web

import (
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"paddock/manifest/tree"
	"paddock/mcpbridge"
	"paddock/sandbox"
	"paddock/supervisor/ops"
	"paddock/supervisor/session"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// A rig is a server with a state, a workspace and a home folder of its own.
type rig struct {
	testing.TB
	*Server
	dir   string
	admin string
}

func newRig(t testing.TB) *rig {
	if err := sandbox.Available(); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	r := &rig{TB: t, dir: t.TempDir()}
	t.Setenv("HOME", filepath.Join(r.dir, "home"))
	r.write("workspace/README.md", "hello\n")
	state := must(state.Open(t.Context(), filepath.Join(r.dir, "state")))
	r.Server = must(Open(t.Context(), state, must(ParseAddress("0")), session.Options{
		Workspace: filepath.Join(r.dir, "workspace"), MaxToolName: mcpbridge.DefaultMaxToolName, Log: func(text string) { t.Log(text) },
	}))
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- r.Serve(ctx) }()
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		stop()
		r.check(<-served)
		r.check(state.Close())
		r.check(tree.Remove(r.dir))
	})
	r.admin = r.token(store.Token{Name: "rig", Scope: ops.ScopeAdmin})
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// until waits for something that must happen. The test's own deadline ends a wait in vain.
func until(happened func() bool) {
	for !happened() {
		time.Sleep(20 * time.Millisecond)
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) token(token store.Token) string {
	return must(ops.CreateToken(r.Context(), r.state, token))
}

func (r *rig) write(name, text string) {
	path := filepath.Join(r.dir, name)
	r.check(os.MkdirAll(filepath.Dir(path), 0o755))
	r.check(os.WriteFile(path, []byte(text), 0o644))
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send makes a request such as "GET /mcp". Headers are names and values in turn.
func (r *rig) send(token, target, body string, headers ...string) reply {
	method, path, _ := strings.Cut(target, " ")
	request := must(http.NewRequestWithContext(r.Context(), method, r.URL()+path, strings.NewReader(body)))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func (r *rig) want(got reply, status int, text string) {
	r.Helper()
	if got.status != status || !strings.Contains(got.body, text) {
		r.Errorf("got %d %.400s, want %d with %q", got.status, got.body, status, text)
	}
}

// api uses the API as an admin, and wants success.
func (r *rig) api(target string, input object) (answer object) {
	r.Helper()
	var body []byte
	if input != nil {
		body = must(json.Marshal(input))
	}
	got := r.send(r.admin, strings.Replace(target, " ", " "+apiPath, 1), string(body))
	if got.status != http.StatusOK {
		r.Fatalf("%s: %d %s", target, got.status, got.body)
	}
	_ = json.Unmarshal([]byte(got.body), &answer) // it may be a list
	return answer
}

const echoManifest = `
version = "1.0.0"
allow = { exec = "cat", agents = "tools" }
pages = [{ title = "Board", file = "board.html" }]
settings = [{ key = "size", type = "number" }, { key = "key", type = "secret" }]
tools = [{ name = "echo", run = "cat" }, { name = "other", run = "cat" }]
`

// install installs a plugin whose tools return their input.
func (r *rig) install(name string) {
	r.write(name+"/plugin.toml", "name = '"+name+"'"+echoManifest)
	r.write(name+"/board.html", "<p>the board")
	r.write(name+"/assets/a.js", "// an asset")
	r.api("POST /plugins", object{"source": filepath.Join(r.dir, name)})
}

func (r *rig) approve(name string) {
	step := r.api("POST /plugins/"+name+"/review", nil)["step"]
	step = r.api("POST /plugins/"+name+"/try", object{"step": step, "grant": []string{"exec:cat", "agents:tools"}})["step"]
	r.api("POST /plugins/"+name+"/approve", object{"step": step})
}

func (r *rig) add(name string) {
	r.install(name)
	r.approve(name)
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line gives another
	m.Run()
}
