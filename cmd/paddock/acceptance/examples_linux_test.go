package acceptance

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// These run what `paddock test` withholds from the examples: terminals, agents, the editor and the network.

// keep installs and approves an example, and grants it more.
func (m *machine) keep(name string, more ...string) {
	m.t.Helper()
	m.paddock("install", example(m.t, name))
	m.paddock("approve", name, "--all")
	for _, grant := range more {
		m.paddock("grant", name, grant)
	}
}

// website serves one page at one path, and returns its localhost:PORT.
func website(t *testing.T, path, page string) string {
	mux := http.NewServeMux()
	mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "http://127.0.0.1", "localhost", 1)
}

func TestDevserverInATerminal(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	tmux, site := m.startTmux(), website(t, "/", "")
	m.keep("devserver", "net:"+site)
	m.paddock("config", "devserver", "port", strings.TrimPrefix(site, "localhost:"))
	m.paddock("config", "devserver", "command", "printf '%s\\n' \"up\"\t>>started\ncat")
	s := m.serve()

	for _, want := range []string{"up\n", "up\nup\n"} {
		s.call("plugin_devserver_start", object{}).wantSuccess(t, "Started")
		until(t, "the server", func() bool { return m.read("started") == want })
	}
	s.call("plugin_devserver_show", object{}).wantSuccess(t)
	wantText(t, tmux("display-message", "-p", "#{window_name} of #{session_windows}"), "devserver: server of 2")
	s.call("plugin_devserver_check", object{}).wantSuccess(t, "with status 200.")
	s.call("plugin_devserver_stop", object{}).wantSuccess(t, "Stopped")
	wantNoText(t, tmux("list-windows"), "devserver")
}

func TestPinsWithAnIndexAndAnEditor(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	need(t, "rg")
	m := newMachine(t)
	tmux, index := m.startTmux(), website(t, "/pypi/requests/json", `{"info": {"version": "2.32.3"}}`)
	m.write("requirements.txt", "\ufeffrequests==2.31.0  # http\r\nlost==1\r\n")
	tmux("new-window", need(t, "nvim"), "--clean", "-n", "requirements.txt")
	m.keep("pins", "net:"+index)
	m.paddock("config", "pins", "index", "http://"+index)
	s := m.serve()

	s.call("plugin_pins_outdated", object{}).wantSuccess(t, "requests 2.31.0, newest 2.32.3", "lost 1: the index answered 404")
	until(t, "the edit", func() bool {
		return !s.call("plugin_pins_bump", object{"package": "Requests", "version": "2.32.3"}).failed
	})
	tmux("send-keys", ":w", "Enter")
	until(t, "the save", func() bool { return m.read("requirements.txt") == "\ufeffrequests==2.32.3  # http\r\nlost==1\r\n" })
}

func TestHandoffAmongAgents(t *testing.T) {
	t.Parallel()
	need(t, "node")
	m := newMachine(t)
	tmux := m.startTmux()
	m.keep("handoff")
	m.paddock("agents", "harness", "--", "sh", "-c", `printf %s "$0" >started`)
	first, second := m.serve(), m.serve()
	pass := func(to string) result { return first.call("plugin_handoff_pass", object{"to": to}) }
	connected := func(name string) {
		until(t, name, func() bool {
			return strings.Contains(first.call("plugin_handoff_others", object{}).text, name+" is connected")
		})
	}
	const summary = "The printer is next."

	pass("clipboard").wantFailure(t, "Nothing has been saved")
	first.call("plugin_handoff_save", object{"summary": summary}).wantSuccess(t)
	pass("clipboard").wantSuccess(t)
	wantText(t, tmux("show-buffer"), summary)
	pass("new").wantSuccess(t)
	until(t, "the new agent", func() bool { return strings.Contains(m.read("started"), summary) })
	connected("acceptance")
	pass("agents").wantSuccess(t)
	second.call("plugin_handoff_others", object{}).wantSuccess(t, "> Please take up this work. "+summary)

	// The second agent has no composer, which must not keep the text from one that has.
	tmux(append([]string{"new-window"}, m.composerCommand("composer")...)...)
	connected("composer")
	pass("composers").wantSuccess(t, "composer has it", "not running in tmux")
	until(t, "the paste", func() bool { return strings.Contains(m.read("typed"), summary) })
}

func TestClippingsAreKeptAndSummedUp(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	m := newMachine(t)
	site := website(t, "/", "<html><script>hidden()</script><p>Tea &amp; décor</p>")
	check(t, os.Mkdir(m.path("~/Clippings"), 0o755))
	m.keep("clippings", "net:"+site)
	client := mcp.NewClient(&mcp.Implementation{Name: "sampler", Version: "1"}, &mcp.ClientOptions{
		CreateMessageHandler: func(_ context.Context, request *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) { //nolint:staticcheck // harnesses still sample
			text := "The model read: " + toJSON(request.Params.Messages)
			return &mcp.CreateMessageResult{Role: "assistant", Model: "mock", Content: &mcp.TextContent{Text: text}}, nil //nolint:staticcheck // as above
		},
	})
	connected, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: m.command(binary(t), "serve")}, nil)
	check(t, err)
	defer connected.Close()
	page := object{"url": "http://" + site + "/tea"}

	session{ClientSession: connected, t: t}.call("plugin_clippings_clip", page).wantSuccess(t, "The model read", "décor")
	m.serve().call("plugin_clippings_clip", page).wantSuccess(t, "There is no summary", "Tea & décor")
	kept, err := filepath.Glob(m.path("~/Clippings/*"))
	if err != nil || len(kept) != 1 || !strings.HasSuffix(m.read("~/Clippings/"+filepath.Base(kept[0])), "/tea\n\nTea & décor\n") {
		t.Errorf("want the page's words in one file, got %q, %v", kept, err)
	}
}

func TestTablesReadsDownloads(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	m := newMachine(t)
	granted, other := m.write("~/Downloads/sales.csv", "total\n7\n"), m.write("~/Documents/sales.csv", "total\n7\n")
	m.keep("tables")
	s := m.serve()
	s.call("plugin_tables_describe", object{"file": granted}).wantSuccess(t, "sales: 1 rows")
	s.call("plugin_tables_describe", object{"file": other}).wantFailure(t, "Permission denied")
}
