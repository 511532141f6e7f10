package acceptance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"

	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// kit has a tool for each thing that the page must show.
const kit = `
version = "1.0.0"
allow = { exec = ["sh", "cat"], agents = "tools", fs = "write:data" }
settings = [{ key = "key", type = "secret" }, { key = "folder", type = "path" }]
pages = [{ title = "Own", file = "own.html" }]
[[tools]]
name = "echo"
run = "cat"
[tools.parameters]
type = "object"
properties.note.anyOf = [{ type = "string" }, { type = "null" }]
properties.edits = { type = "array", items = { "$ref" = "#/$defs/edit" } }
"$defs".edit = { type = "object", properties = { line = { type = "integer" } } }
[[tools]]
name = "abort"
run = ["sh", "-c", "exit 134"]
[[tools]]
name = "wait"
run = "cat ${workspace}/pipe"
[[tools]]
name = "key"
run = ["sh", "-c", "printf %s \"$KEY\" | tr a-z A-Z"]
env.KEY = "${settings.key}"
`

// ownPage saves what it hears of a refused call, and each change of its theme.
const ownPage = `<script type="module">
let heard = "";
addEventListener("unhandledrejection", ({ reason }) => (heard = reason.message));
paddock.call("missing");
setInterval(() => parent.postMessage({ method: "resize", input: 200, heard, colour: getComputedStyle(document.body).color }, "*"), 100);
</script>`

func (m *machine) installKit() {
	m.reacting("kit", kit, "own.html", ownPage)
	check(m.t, syscall.Mkfifo(m.path("pipe"), 0o600))
}

func (m *machine) token(name string, flags ...string) string {
	return strings.TrimSpace(m.paddock(append([]string{"token", "create", name}, flags...)...))
}

func TestThePageKeepsWhatWasChosenAndActsOnce(t *testing.T) {
	slow(t)
	t.Parallel()
	m := newMachine(t)
	m.installKit()
	m.paddock("profile", "set", "reader", "--read-only")
	page := m.ui()
	b := m.browse(page.Link)

	b.press("Tokens")
	b.choose("profile", "reader")
	b.choose("scope", "call")
	m.paddock("profile", "set", "all")
	b.element(`//option[.="all"]`)
	b.holds("profile", "reader")
	m.paddock("profile", "delete", "reader")
	b.element(`//option[.="reader (no longer there)"]`)
	b.enter("name", "ci")
	b.sees(`profile "reader" does not exist; the Profiles page lists`)
	b.choose("profile", "all")
	b.press("Create")
	b.sees("Copy the token now")
	check(t, b.keys("\r"))
	b.until(`document.querySelector("dialog").open`)
	b.press("Close")

	m.run(need(t, "curl"), "-sS", "-H", "Authorization: Bearer "+m.token("script", "--scope", "call"), page.URL+"/api/v1/tools")
	b.press("Sessions")
	b.press("End")
	b.press("End it")
	b.until(`!document.body.innerText.includes("Token script")`)

	m.write("~/kit/plugin.toml", `name = "kit"`+strings.Replace(kit, "1.0.0", "2.0.0", 1))
	m.paddock("update", "kit", "--all")
	b.visit("/plugins/kit")
	b.doubleClick(`//main//button[.="Roll back"]`)
	b.sees("Roll kit back?")
	b.doubleClick(`//dialog//button[.="Roll back"]`)
	b.sees("Rolled kit back to 1.0.0")

	for _, name := range []string{"first", "second"} {
		m.paddock("trust", regexp.MustCompile(`RW\S{54}`).FindString(m.paddock("keygen", m.path("~/"+name+".key"))), "--name", name)
	}
	b.visit("/trust")
	b.doubleClick(`//div[@key="first"]//button`)
	b.doubleClick(`//dialog//button[.="Remove"]`)
	b.sees("Removed first")
	wantText(t, m.paddock("trust"), "second")
	if rollbacks := strings.Count(m.paddock("audit", "--outcome", "rolled back"), "rolled back"); rollbacks != 1 {
		t.Errorf("it was rolled back %d times", rollbacks)
	}

	b.visit("/plugins/kit/access")
	b.enter("capability", "fs:write:/")
	b.sees("can change everything under /", "your whole home folder")
	b.press("Cancel")
	wantNoText(t, m.paddock("show", "kit"), "fs:write:/")

	b.visit("/profiles")
	b.choose("with.kit", "some")
	b.typeInto(`//input[@name="tools.kit"][@value="echo"]`, " ")
	b.enter("name", "few")
	b.sees("kit (echo)")
}

func TestThePageSaysWhatIsTrue(t *testing.T) {
	slow(t)
	t.Parallel()
	m := newMachine(t)
	m.installKit()
	notes := filepath.Dir(m.write("~/notes/sub/a.txt", "a"))
	m.paddock("grant", "kit", "fs:read:"+notes)
	m.paddock("grant", "kit", "fs:read:"+filepath.Dir(notes))
	m.add("added", append([]string{"--"}, m.scripted("added", `LISTS = {"tools": []}`)...)...)
	workspace := m.workspace
	m.workspace = m.home // where it is started
	page := m.ui("--workspace", workspace)
	m.workspace = workspace
	b := m.browse(page.Link)

	for range 3 {
		_, _ = m.try(binary(t), "call", "plugin_kit_abort") // it always fails
	}
	b.sees("Calls fail", "1 needs you")
	wantText(t, m.paddock("list"), "calls fail")

	b.visit("/plugins/kit/access")
	b.sees("Its last 3 calls failed; kit's Log tab")
	b.press("Grant fs:read:" + notes)
	b.sees("It still has that access through fs:read:" + filepath.Dir(notes))
	b.press("Grant fs:write:data")
	b.sees("nothing that it stores there is kept")

	b.press("Settings")
	b.enter("folder", "docs")
	b.sees("Saved.")
	wantText(t, m.paddock("config", "kit", "folder"), m.path("docs"))
	b.press("key")
	b.paste(`//textarea[@name="value"]`, "first line\nsecond line\n")
	b.typeInto(`//textarea[@name="value"]`, "\r")
	b.sees("Saved key.")
	wantText(t, m.paddock("call", "plugin_kit_key"), "FIRST LINE\nSECOND LINE")
	b.press("Remove")
	b.sees("Remove key?")
	b.press("Cancel")
	b.until(`document.querySelector("[name=run_seconds]") && !document.querySelector("[name=wasm_run_ms], [name=start_seconds]")`)

	b.visit("/plugins/added/settings")
	b.enter("env", "LEVEL=debug")
	b.holds("env.LEVEL", "debug")
	b.press("Add a secret")
	b.typeInto(`//input[@name="key"]`, "API_TOKEN")
	b.typeInto(`//input[@name="hosts"]`, "api.example.test")
	b.enter("value", "made-up-0123456789abcdefghij")
	b.sees("Bound", "Granted net:api.example.test")
	b.paste(`//textarea[@name="args"]`, "\n"+notes+"\n")
	b.typeInto(`//input[@name="env"]`, "\r")
	b.sees("not in effect until you approve it; go to the review of added")

	b.visit("/files")
	b.enter("pattern", "*.sqlite")
	b.element(`//div[@key]//code[.="*.sqlite"]`)
	wantText(t, m.paddock("hide"), "*.sqlite")
	m.write("~/.local/share/paddock/data/"+regexp.MustCompile(`data/(kit-\w+)`).FindStringSubmatch(m.paddock("show", "kit"))[1]+"/kept", "kept")
	m.paddock("uninstall", "kit", "--keep-data", "--yes")
	b.press("Delete")
	b.sees("Delete the data of kit?")
	b.press("Delete")
	b.sees("No data is kept")
}

func TestThePageNeverFreezesOrDeadEnds(t *testing.T) {
	slow(t)
	t.Parallel()
	m := newMachine(t)
	m.installKit()
	m.paddock("keygen", m.path("~/catalog.key"))
	check(t, os.Mkdir(m.path("~/shelf"), 0o755))
	m.paddock("pack", m.path("~/kit"), "--output", m.path("~/shelf/kit.zip"))
	m.paddock("catalog", "build", m.path("~/shelf"), "--key", m.path("~/catalog.key"))
	var hangs atomic.Bool
	var hanging atomic.Int32
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !hangs.Load() {
			http.FileServer(http.Dir(m.path("~/shelf"))).ServeHTTP(w, r)
			return
		}
		defer hanging.Add(-1)
		hanging.Add(1)
		<-r.Context().Done()
	}))
	t.Cleanup(slow.Close)
	m.paddock("catalog", "add", "asleep", slow.URL)
	m.paddock("catalog", "add", "awake", m.path("~/shelf"))
	hangs.Store(true)
	page := m.ui()
	b := m.browse(page.Link)

	b.press("Install")
	b.typeInto(`//input[@type="search"]`, "   kit   ")
	b.sees("1.0.0 · awake", "Waiting for asleep")
	b.visit("/plugins/kit/tools")
	until(t, "the searches to be cancelled", func() bool { return hanging.Load() == 0 })

	b.press("wait")
	b.press("Run")
	b.until(`import("/page/api.mjs").then(({ post }) => Promise.allSettled([1, 2, 3, 4, 5, 6].map(() => post("/plugins/kit/call", { tool: "wait" }))))`)
	b.until(`document.querySelectorAll("#jobs button").length === 7`)
	b.press("Log")
	b.sees("Pause")
	b.press("Cancel")
	b.until(`document.querySelectorAll("#jobs button").length === 6`)
	b.until(`!document.querySelectorAll("#jobs button").forEach((button) => button.click())`)
	b.sees("it was cancelled", "call wait cancelled")
	b.until(`!document.querySelector("#jobs button")`)
	wantNoText(t, m.paddock("list"), "calls fail")
	wantNoText(t, m.paddock("audit"), "failed")

	b.press("Install")
	b.do("holding uploads", chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		_, err := cdp.Call(ctx, tab, fetch.Enable, fetch.EnableParams{Patterns: []*fetch.RequestPattern{{URLPattern: "*/uploads*"}}})
		return err
	}))
	b.do("uploading", chromedp.SetUploadFiles(b.element(`//input[@type="file"]`), []string{m.path("~/shelf/kit.zip")}))
	b.sees("Uploading…")
	b.press("Cancel")
	b.sees("It was cancelled")
	b.visit("/plugins/kit/tools")

	m.paddock("profile", "set", "few", "kit:echo")
	b.press("Sign out")
	b.enter("token", m.token("looker", "--scope", "read"))
	b.press("Overview")
	b.sees("Scope: read", "Audit trail")
	b.until(`!document.querySelector("a[href$=approve], input[type=file]")`)
	b.press("Settings")
	b.until(`document.querySelector("[name=folder]") && !document.querySelector("main :is(input, textarea):enabled")`)

	other := b.openTab(page.URL)
	other.sees("1 installed")
	other.until(`!sessionStorage.clear() && !localStorage.clear() && !location.reload()`)
	other.enter("token", "paddock_mistyped")
	other.sees("the token is unknown")
	other.until(`!document.querySelector("[name=token]").select()`)
	other.enter("token", m.token("editor", "--scope", "call", "--profile", "few"))
	other.press("plugin_kit_echo")
	other.press("Run")
	other.sees("tied to the profile few", "Done")
	b.press("Sessions")
	b.sees("Scope: read", "Token editor", "Profile few")
}

func TestThePageIsReadable(t *testing.T) {
	slow(t)
	t.Parallel()
	m := newMachine(t)
	m.installKit()
	const picture = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
	m.add("artist", append([]string{"--"}, m.scripted("artist", `LISTS = {"tools": [{"name": "draw", "inputSchema": {"type": "object"}}]}
def call(name, arguments): return {"content": [{"type": "image", "mimeType": "image/png", "data": "`+picture+`"}]}`)...)...)
	b := m.browse(m.ui().Link)

	const joined = "👩\u200d💻 می\u200cخواهم"
	b.visit("/plugins/kit/tools")
	b.press("echo")
	b.sees(`Like [{"line": 0}]`)
	// An open tool starts no redraws of its own: between two loads of the view, it is drawn once.
	b.until(`(window.seen = "", document.createElement = (tag) => (seen += tag === "h1" ? "D" : "", Document.prototype.createElement.call(document, tag)),
		window.fetch = ((fetch) => (url, options) => (seen += url.includes("/status") ? "L" : "", fetch(url, options)))(fetch.bind(window)))`)
	b.until(`seen.includes("LDL")`)
	b.paste(`//*[@name=".note"]`, joined+" a\u200db")
	b.typeInto(`//*[@name=".edits"]`, `[{"line":9007199254740993}]`)
	b.press("Write JSON")
	b.press("Use the form")
	b.press("Run")
	b.sees(joined+` a\u{200d}b`, `{"line":9007199254740993}`, "Structured content")
	b.press("Log")
	b.sees("call echo ok")
	b.press("Tools")
	b.holds(".edits", `[{"line":9007199254740993}]`)
	b.sees("Structured content")

	b.visit("/plugins/artist/tools")
	b.press("draw")
	b.press("Run")
	b.until(`document.querySelector(".output img")?.getBoundingClientRect().width === 1`)

	b.visit("/audit")
	b.typeInto(`//input[@type="search"]`, "Plugin_Kit_ECHO ")
	b.sees("In all: 1 call (0 failed), 0 refusals, 0 changes")
	b.visit("/audit?outcome=approved&from=2020-01-01")
	b.sees("In all: 0 calls (0 failed), 0 refusals, 2 changes")
	b.visit("/audit?to=2020-01-01")
	b.sees("Nothing of that kind")

	b.visit("/graph/file:hello.txt")
	b.typeInto(`//input[@type="search"]`, "hello")
	b.element(`//div[@key="found"]//a`)
	b.press("hello.txt")
	b.element(`//section[@key="node"]`)
	b.until(`!history.back()`)
	b.until(`document.querySelector("[key=found] a") && document.querySelector("[type=search]").value === "hello"`)

	b.until(`!addEventListener("message", ({ data }) => data.colour && (window.own = data))`)
	b.press("Own")
	b.sees("A request of kit's page failed")
	b.until(`window.own?.heard.includes("serves no tool") && own.colour === "rgb(0, 0, 0)"`)
	b.press("Switch between light and dark")
	b.until(`own.colour === "rgb(255, 255, 255)"`)
}

func TestThePageInstallsFromNPMAndOverHTTPS(t *testing.T) {
	slow(t)
	t.Parallel()
	need(t, "npm")
	m, r := newMachine(t), newRegistry(t, "made-up")
	m.write("~/.npmrc", "registry="+r.URL+"/\n"+strings.TrimPrefix(r.URL, "http:")+"/:_authToken=made-up\n")
	r.publishNPM("1.0.0", nodeGreeter, "true")
	b := m.browse(m.ui().Link)
	b.press("Install")
	b.enter("source", "npm:greeter")
	b.press("Build it")
	b.approveAll("greeter")
	wantText(t, m.paddock("call", "plugin_greeter_greet"), "GREETING")

	m.proxied("plugins.test", http.FileServer(http.Dir(m.workspace)))
	m.paddock("pack", gadgetFolder(t), "--output", "gadget.zip")
	page := m.ui()
	b.do("opening the page with a proxy", chromedp.Navigate(page.Link))
	b.press("Install")
	b.enter("source", "https://plugins.test/gadget.zip")
	b.sees("Approve gadget", "https://plugins.test/gadget.zip")
	b.openTab(page.URL + "/#/plugins/gadget/approve").sees("What it asks for")
	b.approveAll("gadget")
}

func TestThePageShowsFailedMessagesAndMail(t *testing.T) {
	slow(t)
	t.Parallel()
	m, broker, mail := newMachine(t), startMosquitto(t), startDovecot(t)
	m.reacting("deaf", fmt.Sprintf(`main = ["python3", "main.py"]
allow = { exec = "python3", net = ["localhost:%d", "localhost:%d"] }
settings = [{ key = "password", type = "secret" }]
sources = [{ name = "bus", type = "mqtt", url = "mqtt://127.0.0.1:%[1]d", topics = "jobs/#" },
  { name = "mail", type = "imap", url = "imap://127.0.0.1:%[2]d", username = "ops", password = "${settings.password}" }]
on = [{ events = "source" }]`, broker.port, mail.port), "main.py", fmt.Sprintf(scriptedServer, "")) // it takes no events, so none is retried
	m.secret("deaf", "password", mailPassword)
	b := m.browse(m.ui().Link)
	m.awaitListening(2)
	mail.deliver("1", "Subject: Backup failed\n\nNo space is left.")
	broker.publish("jobs/disk", "full")
	m.awaitQueue("both have failed", func(q store.QueueStatus) bool { return q.Failed == 2 })
	// Twenty later failures push those two off the first page.
	s, err := state.Open(t.Context(), m.path("~/.local/share/paddock"))
	check(t, err)
	defer s.Close()
	check(t, s.Store.UpdateQuietly(t.Context(), func(tx *store.Tx) error {
		id, err := tx.OpenQueue("deaf", m.workspace, 0)
		return errors.Join(err, tx.Queue(id).Add(slices.Repeat([]store.Event{{Kind: "timer", State: store.EventFailed, Time: time.Now()}}, 20)))
	}))
	b.sees("Events failed")
	b.press("deaf")
	b.press("deaf's Events tab")
	b.sees("Replay all 22")
	b.press("Show more")
	b.sees("source.bus jobs/disk")
	b.press("source.mail")
	b.sees("No space is left.", "does not take the request")
}

func TestThePageHasRequestsThePolicyAndNewerVersions(t *testing.T) {
	slow(t)
	t.Parallel()
	need(t, "chromium")
	offline(t, func() {
		ownEtc(t)
		m := newMachine(t)
		m.installKit()
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a page") }))
		defer site.Close()
		m.add("reader", append([]string{"--"}, m.scripted("reader", readerBody)...)...)
		b := m.browse(m.ui().Link)
		b.visit("/plugins/reader/tools")
		b.press("get")
		b.press("Write JSON")
		b.until(`!document.querySelector("[name=json]:enabled").select()`)
		b.paste(`//*[@name="json"]`, toJSON(object{"url": site.URL}))
		b.press("Run")
		b.sees("Requests that wait", "reader wants to reach localhost")
		b.press("Allow")
		b.sees("Granted net:localhost")
		b.press("Run")
		b.sees("a page")

		m.write("~/kit/plugin.toml", `name = "kit"`+strings.Replace(kit, "1.0.0", "2.0.0", 1))
		b.visit("/")
		b.press("Check for updates")
		b.sees("→ 2.0.0")
		b.press("Fetch and review")
		b.sees("Update kit")

		m.setPolicy(`deny = ["fs:write:data"]`)
		b.visit("/trust")
		b.sees("The machine's policy", "fs:write:data")
		b.visit("/plugins/kit/access")
		b.sees("Denied by the policy")
	})
}

func TestARealHarnessCallsOverHTTP(t *testing.T) {
	slow(t)
	t.Parallel()
	claude := need(t, "claude")
	offline(t, func() {
		m := newMachine(t)
		m.installKit()
		caller := model{tool: regexp.MustCompile(`plugin_kit_echo$`), arguments: object{"note": "over HTTP"}, answer: regexp.MustCompile(`over HTTP`)}
		args := claudeCode(m, m.serveCommand(), caller.start(t))
		m.write("~/mcp.json", toJSON(object{"mcpServers": object{"pad": object{
			"type": "http", "url": m.ui().URL + "/mcp", "headers": object{"Authorization": "Bearer " + m.token("claude", "--scope", "call")},
		}}}))
		wantText(t, m.run(claude, args...), "RESULT: over HTTP")
		until(t, "the call to be in the audit trail", func() bool { return strings.Contains(m.paddock("audit", "--kind", "call"), "echo") })
	})
}
