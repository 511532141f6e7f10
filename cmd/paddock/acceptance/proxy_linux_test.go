package acceptance

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
)

// office puts a machine behind a proxy, which is its only way to example.com, and gives it the authority for that site.
// It returns the environment without those two, as a harness may pass it.
func (m *machine) office(site http.HandlerFunc) (bare []string) {
	server := httptest.NewTLSServer(site)
	m.t.Cleanup(server.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		upstream, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil || r.RequestURI != "example.com:443" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		defer upstream.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	m.t.Cleanup(proxy.Close)
	authority := m.write("~/office.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	bare = m.env
	m.env = append([]string{"https_proxy=" + proxy.URL, "NODE_EXTRA_CA_CERTS=" + authority}, bare...)
	return bare
}

const officePlugin = `name = "office"
allow = {exec = ["curl", "sh"], net = "example.com", agents = "tools"}
tools = [
  {name = "curl", description = "d", run = "curl -sS https://example.com", network = ["example.com"]},
  {name = "fetch", description = "d", run = "sh fetch.sh"},
]
sources = [{name = "feed", type = "websocket", url = "wss://example.com/feed"}]
on = [{name = "any", events = "source.feed", run = "sh -c true"}]
`

func TestTheProxyIsRememberedForABareHarness(t *testing.T) {
	t.Parallel()
	need(t, "curl")
	offline(t, func() {
		m := newMachine(t)
		var fed atomic.Bool
		bare := m.office(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/feed" {
				fmt.Fprint(w, "the intranet")
			} else if conn, err := websocket.Accept(w, r, nil); err == nil {
				fed.Store(true)
				_, _, _ = conn.Read(t.Context())
			}
		})
		m.write("~/office/plugin.toml", officePlugin)
		m.write("~/office/fetch.sh", `echo '{"jsonrpc":"2.0","id":1,"method":"net.fetch","params":{"url":"https://example.com"}}' >&3; read -r reply <&3; echo "$reply"`)
		m.paddock("install", m.path("~/office"))
		m.paddock("approve", "office", "--all")

		m.env = bare
		m.paddock("grant", "office", "net:example.org") // a command without the variables does not make Paddock forget
		wantText(t, m.paddock("doctor"), "passes no proxy, Paddock uses 127.0.0.1:")
		harness := m.serve()
		harness.call("plugin_office_curl", object{}).wantSuccess(t, "the intranet")
		harness.call("plugin_office_fetch", object{}).wantSuccess(t, "the intranet")
		until(t, "the source to connect", fed.Load)

		wantText(t, m.paddock("doctor", "--forget-network"), "ok    grants hold in this workspace", "ok    grants hold in Paddock's state")
		m.serve().call("plugin_office_curl", object{}).wantFailure(t)
	})
}

func TestPortsAndSockets(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	offline(t, func() {
		m := newMachine(t)
		socket := m.path("~/app.sock")
		application, err := net.Listen("unix", socket)
		check(t, err)
		defer application.Close()
		go func() {
			_ = http.Serve(application, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
		}()
		m.add("hooks", "--", "python3", m.write("~/hooks/server.py", strings.ReplaceAll(m.run("cat", example(t, "hooks/server.py")), "/tmp/app.sock", socket)))
		harness := m.serve()
		soon := func(s session, tool string, arguments object) (got result) {
			until(t, tool+" to work", func() bool { got = s.call(tool, arguments); return !got.failed })
			return got
		}

		harness.call("plugin_hooks_address", object{}).wantFailure(t, "needs the capability net:listen:9470")
		wantText(t, m.paddock("grant", "hooks", "net:listen:9470"), "can listen on port 9470")
		response, err := http.Post(soon(harness, "plugin_hooks_address", object{}).text+"/paid", "text/plain", strings.NewReader("order 7"))
		check(t, err)
		check(t, response.Body.Close())

		harness.call("plugin_hooks_replay", object{"number": 1}).wantFailure(t, "needs the capability net:unix:"+socket)
		m.paddock("grant", "hooks", "net:unix:~/app.sock")
		soon(harness, "plugin_hooks_replay", object{"number": 1}).wantSuccess(t, "200 order 7")

		second := m.serve()
		second.call("plugin_hooks_address", object{}).wantFailure(t, "needs the capability net:listen:any")
		m.paddock("grant", "hooks", "net:listen:any")
		if address := soon(second, "plugin_hooks_address", object{}).text; !regexp.MustCompile(`:\d{5}$`).MatchString(address) {
			t.Errorf("the second session listens at %s", address)
		}

		m.paddock("revoke", "hooks", "net:unix:"+socket)
		until(t, "the server to lose the socket", func() bool { return harness.call("plugin_hooks_replay", object{"number": 1}).failed })

		m.run("ln", "-s", "docker.sock", m.path("~/harmless"))
		m.write("~/docker.sock", "")
		wantText(t, m.paddock("grant", "hooks", "net:unix:~/harmless"), "control of this machine")
	})
}
