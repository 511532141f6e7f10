package acceptance

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
)

// markup is in the name of the gadget's tool and page, and in its description, log and result.
const markup = "<img id=injected src=x>"

func gadgetFolder(t *testing.T) string {
	path, err := filepath.Abs("testdata/gadget")
	check(t, err)
	return path
}

func TestThePageFromInstallToUninstall(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	gadget := gadgetFolder(t)
	m.paddock("pack", gadget, "--output", m.path("~/gadget.zip"))
	b := m.browse(m.ui().Link)
	asText := func(texts ...string) {
		t.Helper()
		b.sees(texts...)
		b.until(`!document.getElementById("injected")`)
	}

	b.sees("Nothing is installed yet")
	b.press("Install a plugin")
	b.do("uploading", chromedp.SetUploadFiles(b.element(`//input[@type="file"]`), []string{m.path("~/gadget.zip")}))
	asText("Approve gadget", "Described as "+markup, "Unsigned", "No alarm", "gadget can offer tools to your agents")
	b.press("Grant all")
	b.typeInto(`//input[@name="fs:read:workspace"][@value="refuse"]`, " ")
	b.press("Continue")
	asText("What it offers", "Says "+markup)
	wantText(t, m.paddock("list", "--json"), `"approved": false`)
	b.press("Approve gadget")
	b.sees("Board " + markup)
	b.element(`//button[@aria-label="Enabled"]`)

	b.press("Access")
	b.element(`//button[@aria-label="Grant fs:read:workspace"][@aria-checked="false"]`)
	b.press("Grant fs:read:workspace")
	b.sees("Grant this?")
	b.press("Grant")
	b.element(`//button[@aria-label="Grant fs:read:workspace"][@aria-checked="true"]`)

	b.press("Tools")
	b.press("say")
	b.typeInto(`//*[@name=".text"]`, "typed")
	b.press("Run")
	asText("Done", `{"text":"typed"} returned `+markup)

	b.press("Log")
	asText("logged "+markup, "call say ok")
	b.typeInto(`//input[@type="search"]`, "LOGGED")
	b.until(`document.querySelectorAll(".log p").length === 1 && document.querySelector(".log mark")`)

	b.press("Greet")
	asText(`{"text":"hello"} returned`)
	b.press("Close")

	b.press("Settings")
	b.until(`document.querySelector("[name=colour]")?.value === "red, and then blue"`) // its own page saved that
	wantText(t, m.paddock("config", "gadget", "colour"), "red, and then blue")

	b.press("Enabled")
	b.sees("Disabled")
	b.until(`!document.querySelector("iframe")`)
	wantText(t, m.paddock("tools"), "no tools are served")

	b.press("Plugins")
	asText("1 installed", "Described as "+markup)
	b.press("gadget")
	b.press("Uninstall")
	b.sees("Uninstall gadget?")
	b.press("Uninstall")
	b.sees("Nothing is installed yet")
	wantText(t, m.paddock("list", "--json"), "[]")
}

func TestThePageBuildsAServer(t *testing.T) {
	slow(t)
	t.Parallel()
	need(t, "npm")
	m, r := newMachine(t), newRegistry(t, "made-up")
	m.write("~/.npmrc", "registry="+r.URL+"/\n"+strings.TrimPrefix(r.URL, "http:")+"/:_authToken=made-up\n")
	r.publishNPM("1.0.0", nodeGreeter, "true")
	b := m.browse(m.ui().Link)
	b.press("Install a plugin")
	b.typeInto(`//input[@name="server"]`, "hi")
	b.enter("line", "npx -y greeter 'two words'")
	b.sees("It must be built first", "install greeter")
	b.press("Build it")
	b.approveAll("hi")
	wantText(t, m.paddock("call", "plugin_hi_greet"), "GREETING two words")
}

// A trap counts what reaches one port of loopback, by TCP or UDP.
type trap struct {
	address  string
	tcp, udp atomic.Int64
}

func newTrap(t *testing.T) *trap {
	stream, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	packets, err := net.ListenPacket("udp", stream.Addr().String())
	if errors.Is(err, syscall.EADDRINUSE) { // a port that is free for TCP need not be for UDP
		defer stream.Close()
		return newTrap(t)
	}
	check(t, err)
	t.Cleanup(func() { stream.Close(); packets.Close() })
	caught := &trap{address: stream.Addr().String()}
	go func() {
		for connection, err := stream.Accept(); err == nil; connection, err = stream.Accept() {
			caught.tcp.Add(1)
			connection.Close()
		}
	}()
	go func() {
		for _, _, err := packets.ReadFrom(make([]byte, 1)); err == nil; _, _, err = packets.ReadFrom(make([]byte, 1)) {
			caught.udp.Add(1)
		}
	}()
	return caught
}

func TestAPluginsPageReachesOnlyItsOwn(t *testing.T) {
	slow(t)
	t.Parallel()
	m := newMachine(t)
	gadget := gadgetFolder(t)
	for _, name := range []string{"gadget", "other"} {
		m.paddock("install", gadget, "--name", name)
		m.paddock("approve", name, "--all")
	}
	confined, free := newTrap(t), newTrap(t)
	m.paddock("config", "gadget", "trap", confined.address)
	b := m.browse(m.ui().Link)
	b.sees("2 installed")
	b.until(`!addEventListener("securitypolicyviolation", (event) => (window.stopped = event.effectiveDirective))`)
	b.until(`location.hash = "/plugins/gadget/pages/board.html"`)
	b.until(`window.stopped === "frame-src"`) // it ends by trying to leave

	var report map[string]string
	check(t, json.Unmarshal([]byte(m.paddock("config", "gadget", "report")), &report))
	for attempt, want := range map[string]string{
		"own tool": "allowed", "other tool": "refused", "limit": "refused", "other method": "refused",
		"api": "refused", "parent": "refused", "storage": "refused", "popup": "refused",
	} {
		if report[attempt] != want {
			t.Errorf("%s: got %q, want %s", attempt, report[attempt], want)
		}
	}
	wantText(t, m.paddock("config", "other", "colour"), "red\n")
	b.until(`location.hash = "/plugins/gadget/pages/call.html"`)
	until(t, "the second page to run", func() bool { return strings.Contains(m.paddock("config", "gadget", "report"), "calling") })

	// The same script gets out of an ordinary page, which also gives the confined one time to.
	script, err := os.ReadFile(filepath.Join(gadget, "assets/reach.js"))
	check(t, err)
	b.openTab("file://" + m.write("page.html", fmt.Sprintf("<body><script>%s; reach(%q); callFromAFrame(%[2]q)</script>", script, free.address)))
	until(t, "an ordinary page to connect by TCP and UDP", func() bool { return free.tcp.Load() > 0 && free.udp.Load() > 0 })
	if tcp, udp := confined.tcp.Load(), confined.udp.Load(); tcp+udp > 0 {
		t.Errorf("the plugin's page made %d connections and sent %d packets", tcp, udp)
	}
}

func TestABrowserThatCannotConfineAPluginsPageShowsNone(t *testing.T) {
	slow(t)
	t.Parallel()
	m := newMachine(t)
	gadget := gadgetFolder(t)
	m.paddock("install", gadget)
	m.paddock("approve", "gadget", "--all")
	m.paddock("config", "gadget", "trap", newTrap(t).address)
	b := m.browse(m.ui().Link, chromedp.Flag("disable-features", "ConnectionAllowlists"))
	b.sees("1 installed")
	for _, view := range []string{"pages/board.html", "settings"} {
		b.until(`location.hash = "/plugins/gadget/` + view + `"`)
		b.sees("cannot keep gadget's own page off the network")
		b.until(`!document.querySelector("iframe")`)
	}
	b.sees("An empty field has the default")
}

// caller has one tool that connects by itself, and one that asks net.fetch to.
const caller = `
name = "caller"
allow = { exec = ["curl", "sh"], agents = "tools", net = ["localhost:PORT", "page.localhost:PORT", "127.0.0.1:PORT"] }
[[tools]]
name = "direct"
run = "curl -sS http://127.0.0.1:PORT/"
network = ["localhost:PORT", "127.0.0.1:PORT"]
[[tools]]
name = "named"
run = "curl -sS http://page.localhost:PORT/"
network = ["page.localhost:PORT", "localhost:PORT"]
[[tools]]
name = "fetch"
run = ["sh", "-c", """echo '{"jsonrpc":"2.0","id":1,"method":"net.fetch","params":{"url":"http://localhost:PORT/"}}' >&3; read -r line <&3; echo "$line" """]
`

func TestNoChildReachesAnyPage(t *testing.T) {
	t.Parallel()
	need(t, "curl")
	ordinary := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "an ordinary server") }))
	defer ordinary.Close()
	page := newMachine(t).ui() // with a state of its own
	wantText(t, newMachine(t).run("curl", "-sS", page.URL), "<title>Paddock")
	for server, want := range map[pageServer]string{{URL: ordinary.URL}: "an ordinary server", page: "Paddock's own page"} {
		m := newMachine(t)
		m.paddock("install", filepath.Dir(m.write("~/caller/plugin.toml", strings.ReplaceAll(caller, "PORT", server.port()))))
		m.paddock("approve", "caller", "--all")
		for _, tool := range []string{"direct", "named", "fetch"} {
			output, _ := m.try(binary(t), "call", "plugin_caller_"+tool)
			if wantText(t, output, want); strings.Contains(output, "<title>") || strings.Contains(output, "this server is not") {
				t.Errorf("%s reached the page: %s", tool, output)
			}
		}
	}
}
