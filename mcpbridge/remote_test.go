package mcpbridge

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/overhttp"
)

// serveRemote serves a handler on loopback, and has a new rig serve that as plugin far.
func serveRemote(t *testing.T, handler http.Handler) (*rig, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	link, err := dialServer(t, server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { link.Close() })
	listed, err := link.lists(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, Options{})
	r.bridge.Update([]Server{{Plugin: "far", Peer: fixedPeer{link}, Definitions: listed}})
	r.initialize(lastHandshaking, `{"elicitation":{}}`)
	return r, server
}

func dialServer(t *testing.T, server *httptest.Server) (*Link, error) {
	address, _ := url.Parse(server.URL + "/mcp")
	return Dial(t.Context(), overhttp.Server{URL: address, HTTP: server.Client(), Disconnect: server.Client().CloseIdleConnections}, LinkOptions{})
}

func TestRemoteServersOfEveryTransport(t *testing.T) {
	streamable := func(options mcp.StreamableHTTPOptions) func(*mcp.Server) http.Handler {
		return func(s *mcp.Server) http.Handler {
			return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &options)
		}
	}
	for name, handler := range map[string]func(*mcp.Server) http.Handler{
		"sessions":  streamable(mcp.StreamableHTTPOptions{}),
		"stateless": streamable(mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}),
		"events": func(s *mcp.Server) http.Handler {
			return mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s }, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, cancelled := sdkServer(), make(chan bool)
			mcp.AddTool(server, &mcp.Tool{Name: "wait"}, func(ctx context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
				_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: 1})
				<-ctx.Done()
				close(cancelled)
				return nil, nil, ctx.Err()
			})
			r, _ := serveRemote(t, handler(server))
			r.send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"plugin_far_wait","arguments":{},"_meta":{"progressToken":"p"}}}`)
			r.expect(notifyProgress, `"p"`)
			r.call(2, "plugin_far_add", `{"a":2,"b":40}`)
			r.expect(`"id":2`, `{"sum":42}`)
			r.call(3, "plugin_far_confirm", `{}`)
			r.send(`{"jsonrpc":"2.0","id":%s,"result":{"action":"decline"}}`, member(r.expect("Plugin far asks: Sure?"), "id"))
			r.expect(`"id":3`, "decline")
			r.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
			<-cancelled
		})
	}
}

// A flaky server has sessions, and answers each call as the test says.
type flaky struct {
	mu       sync.Mutex
	sessions int
	heard    []string // the methods, but for lists
	onCall   func(w http.ResponseWriter, id string)
	onResume func(w http.ResponseWriter)
}

func (f *flaky) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	id, method := member(string(body), "id"), strings.Trim(member(string(body), "method"), `"`)
	answer := func(result string) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
	}
	switch {
	case method == methodInitialize:
		f.sessions++
		w.Header().Set("Mcp-Session-Id", fmt.Sprint(f.sessions))
		answer(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"resources":{"subscribe":true}},"serverInfo":{"name":"f","version":"1"}}`)
	case r.Header.Get("Mcp-Session-Id") != fmt.Sprint(f.sessions) || r.Header.Get("Mcp-Protocol-Version") != "2025-06-18":
		http.Error(w, "no such session", http.StatusNotFound)
		return
	case r.Header.Get("Last-Event-ID") == "7":
		f.onResume(w)
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case method == methodCallTool:
		f.onCall(w, id)
	case id == "":
		w.WriteHeader(http.StatusAccepted)
	default:
		answer(`{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}`)
	}
	if method != "" && !strings.HasSuffix(method, "/list") {
		f.heard = append(f.heard, method)
	}
}

// then changes the server, and returns what it has heard since the last change.
func (f *flaky) then(change func()) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	heard := strings.Join(f.heard, " ")
	f.heard = nil
	change()
	return heard
}

func respondWith(status int, kind, format string) func(http.ResponseWriter, string) {
	return func(w http.ResponseWriter, id string) {
		w.Header().Set("Content-Type", kind)
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.ReplaceAll(format, "ID", id))
	}
}

func TestARemoteFaultIsLogged(t *testing.T) {
	r, _ := serveRemote(t, &flaky{onCall: respondWith(503, "text/plain", "down for repairs")})
	logged := make(chan string, 1)
	r.bridge.options.Log = func(plugin, text string) { logged <- plugin + ": " + text }
	r.call(1, "plugin_far_t", "{}")
	r.expect("503")
	if len(logged) != 1 {
		t.Fatal("nothing was logged")
	} else if line := <-logged; !strings.HasPrefix(line, "far: ") || !strings.HasSuffix(line, "503 Service Unavailable: down for repairs") {
		t.Errorf("logged %q", line)
	}
}

func TestARemoteFaultCostsOneCallAndRepeatsNone(t *testing.T) {
	const exact, events = `{"content":[ ],"n":9007199254740993,"s":"\u003c<"}`, "text/event-stream"
	f := &flaky{}
	r, server := serveRemote(t, f)
	var lastID atomic.Value
	f.onResume = func(w http.ResponseWriter) {
		respondWith(200, events, `data: {"id":ID,"result":`+exact+"}\n\n")(w, lastID.Load().(string))
	}
	for _, c := range []struct {
		onCall func(http.ResponseWriter, string)
		want   []string
	}{
		{respondWith(429, "text/plain", "slow down"), []string{"plugin far: 127.0.0.1", "429 Too Many Requests: slow down", "Try again in 30s", `"isError":true`}},
		{respondWith(502, "text/html", "<html>"), []string{`502 Bad Gateway\nThe fault is at the server`, "may or may not"}},
		{respondWith(400, "application/json", `{"id":null,"error":{"code":-32602,"message":"no"}}`), []string{`"error":{"code":-32602,"message":"no"}`}},
		{respondWith(200, "text/html", "<html>"), []string{"which is not MCP"}},
		{respondWith(200, "application/json", `{"id":ID,"result":{`), []string{"not valid JSON"}},
		{respondWith(200, events, "data: junk\n\n"), []string{"ended before the answer", "may or may not"}},
		{func(http.ResponseWriter, string) { panic(http.ErrAbortHandler) }, []string{"ended before the answer"}},
		{respondWith(200, events, "id: 7\nretry: 1\ndata:\n\n"), []string{exact}},
		{respondWith(200, "application/json; charset=utf-8", `{"id":ID,"result":`+exact+"}\n"), []string{exact}},
	} {
		calls := 0
		f.then(func() {
			f.onCall = func(w http.ResponseWriter, id string) {
				calls++
				lastID.Store(id)
				c.onCall(w, id)
			}
		})
		r.call(1, "plugin_far_t", "{}")
		r.expect(c.want...)
		f.then(func() {
			if calls != 1 || f.sessions != 1 {
				t.Errorf("%q: %d calls in %d sessions", c.want, calls, f.sessions)
			}
		})
	}
	server.Close()
	r.call(1, "plugin_far_t", "{}")
	r.expect("plugin far: ", "127.0.0.1")
	if _, err := dialServer(t, server); err == nil || !strings.HasSuffix(err.Error(), "could not be reached: connect: connection refused") {
		t.Errorf("with no server: %v", err)
	}
}

func TestAForgottenSessionIsOpenedAgain(t *testing.T) {
	f := &flaky{onCall: respondWith(200, "application/json", `{"id":ID,"result":`+noContent+"}")}
	r, _ := serveRemote(t, f)
	r.send(`{"jsonrpc":"2.0","id":1,"method":"resources/subscribe","params":{"uri":"a://b"}}`)
	r.expect(`"id":1,"result"`)
	f.then(func() { f.sessions++ })
	for range 4 {
		r.call(2, "plugin_far_t", "{}")
	}
	for range 4 {
		r.expect(noContent)
	}
	want := "initialize notifications/initialized resources/subscribe" + strings.Repeat(" tools/call", 4)
	if heard := f.then(func() {}); heard != want {
		t.Errorf("the server heard %s", heard)
	}
}

func TestAnOlderServerMayFailAtDiscoverInAnyWay(t *testing.T) {
	for _, status := range []int{200, 202, 403, 500, 501} {
		f := &flaky{}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Mcp-Method") == methodDiscover {
				w.WriteHeader(status)
			} else {
				f.ServeHTTP(w, r)
			}
		}))
		if link, err := dialServer(t, server); err != nil {
			t.Errorf("after %d: %v", status, err)
		} else {
			link.Close()
		}
		server.Close()
	}
}
