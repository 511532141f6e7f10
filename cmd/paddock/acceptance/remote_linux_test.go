package acceptance

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var remoteInFull = flag.Bool("remote", false, "run the tests of remote servers at full size, and with real harnesses")

// listenAt starts a server that ends with the test, and waits for its port on loopback.
func (m *machine) listenAt(port int, program string, args ...string) string {
	m.t.Helper()
	address := fmt.Sprint("127.0.0.1:", port)
	server := m.command(program, args...)
	server.Env, server.SysProcAttr = append(server.Environ(), fmt.Sprint("PORT=", port)), &syscall.SysProcAttr{Setpgid: true}
	check(m.t, server.Start())
	m.t.Cleanup(func() {
		check(m.t, syscall.Kill(-server.Process.Pid, syscall.SIGKILL))
		_ = server.Wait() // it was killed
	})
	until(m.t, program+" to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

// login runs `paddock login` with a browser that approves whatever it is asked.
func (m *machine) login(name, stdin string, flags ...string) (output string, err error) {
	cmd := m.command(binary(m.t), append([]string{"login", name}, flags...)...)
	cmd.Stdin = strings.NewReader(stdin)
	stderr, err := cmd.StderrPipe()
	check(m.t, err)
	check(m.t, cmd.Start())
	for lines := bufio.NewScanner(stderr); lines.Scan(); output += lines.Text() + "\n" {
		if link := strings.TrimSpace(lines.Text()); strings.HasPrefix(link, "http") {
			if page := approveInBrowser(link); !strings.Contains(page, "Paddock is signed in") {
				output += page
				_ = cmd.Process.Signal(syscall.SIGINT) // it may have ended
			}
		}
	}
	return output, cmd.Wait()
}

// approveInBrowser follows a link, submits the forms of oidc-provider, and returns the last page.
func approveInBrowser(link string) string {
	jar, _ := cookiejar.New(nil) // it never fails
	browser := &http.Client{Jar: jar}
	response, err := browser.Get(link)
	for err == nil {
		page, _ := io.ReadAll(response.Body)
		response.Body.Close()
		prompt := regexp.MustCompile(`name="prompt" value="(\w+)"`).FindSubmatch(page)
		if prompt == nil {
			return string(page)
		}
		response, err = browser.PostForm(response.Request.URL.String(), url.Values{"prompt": {string(prompt[1])}, "login": {"me"}, "password": {"made-up"}})
	}
	return err.Error()
}

// whoServer has one tool, which says what credentials it was sent.
func whoServer() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "who"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "who"}, func(_ context.Context, request *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
		header := request.Extra.Header
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you are " + header.Get("Authorization") + " in " + header.Get("X-Region")}}}, nil, nil
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

func TestARemoteServerWithAToken(t *testing.T) {
	t.Parallel()
	var token atomic.Value
	var requests atomic.Int64
	var down atomic.Bool
	token.Store("made-up-token-1")
	who := whoServer()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1); {
		case down.Load():
			http.Error(w, "back soon", http.StatusServiceUnavailable)
		case r.Header.Get("Authorization") != "Bearer "+token.Load().(string) || r.FormValue("api_key") != "made/up+2":
			http.Error(w, "who?", http.StatusUnauthorized)
		default:
			who.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	m := newMachine(t)
	approval := m.paddock("add", "far", "--yes", "--url", server.URL+"/mcp?api_key=made%2Fup%2B2", "--header", "Authorization: Bearer made-up-token-1", "--header", "X-Region: eu")
	wantText(t, approval, "sends your calls, with all that is in them, to "+server.URL, "1 tool: who")
	exported := m.paddock("export")
	wantText(t, exported, server.URL)
	wantNoText(t, approval+exported+m.paddock("show", "far")+m.paddock("show", "far", "--json")+m.paddock("config", "far"), "made-up", "made%2F")

	before, harness := requests.Load(), m.serve()
	tools, err := harness.ListTools(t.Context(), nil)
	if check(t, err); len(tools.Tools) != 1 || requests.Load() != before {
		t.Errorf("%d tools were listed with %d requests; want 1 with none", len(tools.Tools), requests.Load()-before)
	}
	down.Store(true)
	for range 6 { // more than the crashes that switch a child off
		harness.call("plugin_far_who", nil).wantFailure(t, "503 Service Unavailable: back soon")
	}
	down.Store(false)
	harness.call("plugin_far_who", nil).wantSuccess(t, "you are Bearer ******** in eu")

	token.Store("made-up-token-3")
	harness.call("plugin_far_who", nil).wantFailure(t, "401", "paddock secret")
	m.run("sh", "-c", `echo made-up-token-3 | "$0" secret far TOKEN`, binary(t))
	until(t, "the new token to be sent", func() bool { return !harness.call("plugin_far_who", nil).failed })

	teammate := newMachine(t)
	teammate.env = append(teammate.env, "A=made-up-token-3", "B=made/up+2")
	teammate.paddock("apply", teammate.write("set.json", exported), "--yes", "--secret-env", "far.TOKEN=A", "--secret-env", "far.URL_TOKEN=B")
	wantText(t, teammate.paddock("call", "plugin_far_who"), "in eu")

	m.paddock("revoke", "far", "net:"+server.Listener.Addr().String())
	until(t, "its tool to go", func() bool {
		_, err := harness.CallTool(t.Context(), &mcp.CallToolParams{Name: "plugin_far_who"})
		return err != nil
	})
}

func TestARemoteServerInAManifest(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(whoServer())
	t.Cleanup(server.Close)
	m := newMachine(t)
	m.write("~/own/plugin.toml", fmt.Sprintf(`name = "own"
allow = { agents = ["tools"], net = [%q] }
settings = [{ key = "region", default = "eu" }, { key = "token", type = "secret" }]
mcp = [{ name = "s", url = %q, headers = { X-Region = "${settings.region}", Authorization = "Bearer ${settings.token}" } }]
`, server.Listener.Addr(), server.URL))
	m.write("~/listed/server.json", toJSON(object{"name": "com.example/listed", "version": "1.0.0", "remotes": []object{
		{"type": "sse", "url": "https://example.invalid/sse"},
		{"type": "streamable-http", "url": server.URL + "/{zone}", "variables": object{"zone": object{"default": "a"}}, "headers": []object{{"name": "X-Region", "default": "eu"}}},
	}}))
	for _, name := range []string{"own", "listed"} {
		m.paddock("install", m.path("~/"+name))
		m.paddock("approve", name, "--all")
		wantText(t, m.paddock("call", "plugin_"+name+"_who"), "you are  in eu")
	}
}

const pythonOverHTTP = `import os
from mcp.server.fastmcp import FastMCP
server = FastMCP("sums", port=int(os.environ["PORT"]))
@server.tool(name="get-sum")
def get_sum(a: int, b: int) -> str:
    return f"The sum of {a} and {b} is {a + b}."
server.run("streamable-http")
`

func TestRealRemoteServers(t *testing.T) {
	slow(t)
	t.Parallel()
	everything, python := need(t, "mcp-server-everything"), need(t, "python3")
	offline(t, func() {
		m := newMachine(t)
		for name, address := range map[string]string{
			"http":   m.listenAt(8201, everything, "streamableHttp") + "/mcp",
			"sse":    m.listenAt(8202, everything, "sse") + "/sse",
			"python": m.listenAt(8203, python, "-c", pythonOverHTTP) + "/mcp",
		} {
			m.add(name, "--url", address)
			m.serve().call("plugin_"+name+"_get-sum", object{"a": 2, "b": 40}).wantSuccess(t, "is 42")
			for program, configure := range map[string]recipe{"claude": claudeCode, "codex": codex} {
				if *remoteInFull {
					adder := model{tool: regexp.MustCompile("plugin_" + name + "_get.sum$"), arguments: object{"a": 2, "b": 40}, answer: regexp.MustCompile(`The sum of [^"\\]*`)}
					wantText(t, m.run(need(t, program), configure(m, m.serveCommand(), adder.start(t))...), "RESULT: The sum of 2 and 40 is 42.")
				}
			}
		}
	})
}
