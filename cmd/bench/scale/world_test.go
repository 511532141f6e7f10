package scale

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"paddock/capability/host"
	"paddock/manifest/tree"
	"paddock/sandbox/guard"
	"paddock/supervisor/backend/graph"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// The usual size. Ten times it reaches the limits of the log, the audit trail and the events that are kept.
const (
	otherPlugins   = 10 // of 15 tools each; also the catalog's packages, the tokens, the profiles and a harness's servers
	wideTools      = 40
	wideGrants     = 10
	wideFiles      = 200 // in its package, and in a data folder
	workspaceFiles = 5000
	graphNodes     = 2000
	logLines       = 8000
	auditEntries   = 9900
	doneEvents     = 5000
	messages       = 1000 // in an agent's conversation
)

const pluginManifest = `
name = %[1]q
version = "1.0.%[2]d"
main = ["plugin", "%[3]d", %[1]q]
pages = [{ title = "Board", file = "board.html" }]
settings = [{ key = "colour" }, { key = "key", type = "secret" }]
tests = [{ tool = "t0", arguments = { text = "hello" }, contains = "hello" }]
limits.agent_starts = 1000
[allow]
exec = ["plugin", "true"]
`

// hostGrants are those of the plugin that makes the host calls.
const hostGrants = `
fs = ["read:workspace", "write:data"]
graph = ["read", "write"]
agents = ["tools", "read", "write", "start"]
net = "localhost:%s"
clipboard = "write"
docs = "write"
setup = "read"
terminal = true
`

// A world is a home folder, a workspace and a state of its own.
type world struct {
	testing.TB
	dir, programs string
	serial        int               // $n, which differs in each round
	texts         map[string]string // the other variables
	state         *state.State
	peers
}

func build(t testing.TB, packages ...string) (dir string) {
	dir = t.TempDir()
	if output, err := exec.Command("go", append([]string{"build", "-o", dir}, packages...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return dir
}

func newWorld(t testing.TB, programs string) *world {
	dir, err := os.MkdirTemp("", "scale") // short enough for a socket
	check(t, err)
	t.Cleanup(func() { check(t, tree.Remove(dir)) })
	w := &world{TB: t, dir: dir, programs: programs, texts: map[string]string{
		"dir":       dir,
		"stateless": `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`,
	}}
	w.write("workspace/notes.txt", "first line\n")
	w.write("out/.keep", "")
	w.write("secret", "made-up-value")
	w.write("greeting", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+greeting+"}\n"+`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`+"\n")
	w.state, err = state.Open(t.Context(), w.path("state"))
	check(t, err)
	t.Cleanup(func() { check(t, w.state.Close()) })
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) write(name, text string) {
	check(w, os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	check(w, os.WriteFile(w.path(name), []byte(text), 0o600))
}

// fill makes the world a number of times the usual size.
func (w *world) fill(scale int) {
	w.fillPlugins(scale)
	w.fillFiles(scale)
	check(w, w.state.Store.UpdateQuietly(w.Context(), func(tx *store.Tx) error {
		return errors.Join(w.fillGraph(tx, scale), w.fillHistory(tx, scale))
	}))
}

func (w *world) fillPlugins(scale int) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/token":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"access_token":"made-up"}`)
		case "/mcp":
			w.WriteHeader(http.StatusUnauthorized)
		case "/":
			_, _ = io.WriteString(w, "hello")
		default:
			http.NotFound(w, r)
		}
	}))
	w.Cleanup(site.Close)
	port := site.URL[strings.LastIndex(site.URL, ":")+1:]
	w.texts["site"] = "http://localhost:" + port
	w.writePlugin("host", "host", 0, 1, 0, fmt.Sprintf(hostGrants, port))

	const plain = `agents = "tools"` + "\n"
	hosts := `net = [` + repeat(wideGrants*scale, func(i int) string { return fmt.Sprintf(`"host%d.test",`, i) }) + "]\n"
	for version, suffix := range []string{"", "-1", "-2"} {
		w.writePlugin("one"+suffix, "one", version, 15, 10, plain)
		w.writePlugin("wide"+suffix, "wide", version, wideTools*scale, wideFiles*scale, plain+hosts)
	}
	w.writePlugin("built", "built", 0, 1, 0, plain+`[setup]`+"\n"+`run = "true"`)
	w.do("paddock pack $dir/built -o $dir/built.zip", "")
	w.do("paddock keygen", "")
	key, err := os.ReadFile(w.path("state/" + state.KeyFile + ".pub"))
	check(w, err)
	w.texts["publicKey"] = strings.Split(string(key), "\n")[1]

	scripts := []string{"paddock agents harness -- cat"}
	for _, name := range []string{"host", "one", "wide"} {
		scripts = append(scripts, fmt.Sprintf("paddock install ../%s && paddock approve %[1]s --all", name))
	}
	w.write("catalog/.keep", "")
	for i := range otherPlugins * scale {
		name := fmt.Sprint("p", i)
		w.writePlugin(name, name, 0, 15, 1, plain)
		w.writePlugin("listed"+name, fmt.Sprint("listed", i), 0, 1, 0, plain)
		scripts = append(scripts, fmt.Sprintf("paddock install ../%s && paddock approve %[1]s --all && paddock profile set %[1]s %[1]s && "+
			"paddock token create %[1]s --scope read && paddock pack ../listed%[1]s -o ../catalog/%[1]s.zip", name))
	}
	var running errgroup.Group
	running.SetLimit(8)
	for _, script := range scripts {
		running.Go(func() error {
			if output, err := w.command("sh", "-c", script).CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", script, err, output)
			}
			return nil
		})
	}
	check(w, running.Wait())
	w.do("paddock catalog build $dir/catalog", "")
}

func (w *world) writePlugin(folder, name string, version, tools, files int, rest string) {
	w.write(folder+"/plugin.toml", fmt.Sprintf(pluginManifest, name, version, tools)+rest)
	w.write(folder+"/board.html", "<p>the board")
	for i := range files {
		w.write(fmt.Sprintf("%s/lib/part%d/file%d.js", folder, i/20, i), repeat(40, func(int) string { return "// " + prose(8) + "\n" }))
	}
}

func (w *world) fillFiles(scale int) {
	w.write("workspace/.git/HEAD", "")
	w.write("workspace/.gitignore", "*.log\nnode_modules/\n/dist\n.env*\n")
	for i := range workspaceFiles * scale / 20 {
		folder := fmt.Sprintf("workspace/src/area%d/part%d/", i/25, i%25)
		w.write(folder+"file0.go", "")
		for j := 1; j < 20; j++ {
			check(w, os.Link(w.path(folder+"file0.go"), w.path(fmt.Sprintf("%sfile%d.go", folder, j))))
		}
	}
	p, err := w.state.Plugin(w.Context(), "host", project.Find(w.path("workspace")))
	check(w, err)
	data := p.DataFolder()
	for i := range wideFiles * scale {
		w.write(fmt.Sprint(strings.TrimPrefix(data, w.dir), "/file", i), prose(8))
	}
	for name, lines := range map[string]int{"one": 1000, "wide": logLines * scale} {
		half := repeat(lines/2, func(int) string { return "2027-01-02 03:04:05.000 [main] a line: " + prose(9) + "\n" })
		w.write("state/logs/"+name+".log", half)
		w.write("state/logs/"+name+".log.1", half)
	}
	servers := map[string]any{}
	for i := range otherPlugins * scale {
		servers[fmt.Sprint("server", i)] = map[string]any{"command": "plugin", "args": []string{fmt.Sprint(i)}}
	}
	config, err := json.Marshal(map[string]any{"mcpServers": servers})
	check(w, err)
	w.write("home/.claude.json", string(config))
	w.write("home/.claude/sessions/.keep", "")
	w.write("home/.claude/projects/workspace/talk.jsonl", repeat(messages*scale, func(int) string {
		return `{"type":"assistant","message":{"content":[{"type":"text","text":"said ` + prose(100) + `"}]}}` + "\n"
	}))
}

// fillGraph adds a tree in which each node has ten children, and a link to the one before.
func (w *world) fillGraph(tx *store.Tx, scale int) (err error) {
	graph, ids := graph.New(w.state.Store, w.path("workspace"), w.state.Folder(w.path("workspace"), guard.Rules{})).By("host").In(tx), []string{""}
	for i := 1; i <= graphNodes*scale && err == nil; i++ {
		var made host.NodeID
		node := host.CreateParams{Name: fmt.Sprint("topic ", i), Parent: ids[i/10], Description: prose(12)}
		if i > 1 {
			node.Links = []host.Link{{To: ids[i-1]}}
		}
		made, err = graph.Create(w.Context(), node)
		ids = append(ids, made.ID)
	}
	w.texts["top"], w.texts["twig"] = ids[1], ids[len(ids)/20]
	return err
}

// fillHistory gives "one" the oldest of the audit trail and of the events, and "wide" all that follow.
func (w *world) fillHistory(tx *store.Tx, scale int) (err error) {
	for _, p := range []struct {
		name            string
		entries, events int
	}{{"one", 200, 200}, {"wide", auditEntries*scale - 200, doneEvents * scale}} {
		for range p.entries {
			err = errors.Join(err, tx.Audit(store.Entry{Time: time.Now(), Kind: store.CallEntry, Plugin: p.name, Subject: "t0", Outcome: "ok", Count: 1}))
		}
		for age := range store.MinutesKept {
			err = errors.Join(err, tx.Count(store.Minute{Plugin: p.name, Start: time.Now().Add(-time.Duration(age) * time.Minute), Calls: 5}))
		}
		events := make([]store.Event, p.events)
		for i := range events {
			if events[i] = (store.Event{Kind: "source.note", Subject: prose(2), Time: time.Now(), State: store.EventDone}); i < 20 {
				events[i].State, events[i].Problem = store.EventFailed, "it broke"
			}
		}
		queue, openErr := tx.OpenQueue(p.name, w.path("workspace"), 0)
		err = errors.Join(err, openErr, tx.Queue(queue).Add(events))
	}
	return err
}

func repeat(count int, part func(int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(part(i))
	}
	return text.String()
}

// prose returns words that differ in every run.
func prose(words int) string {
	return repeat(words, func(int) string { return fmt.Sprintf("%x ", rand.N(1<<20)) })
}
