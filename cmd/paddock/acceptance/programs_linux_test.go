package acceptance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// A site is a page on loopback that counts its visits.
type site struct {
	host   string // localhost:PORT
	visits atomic.Int64
}

func newSite(t *testing.T) *site {
	s := &site{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.visits.Add(1)
		fmt.Fprint(w, "<!doctype html><title>Shop</title><h1>Hello paddock</h1>")
	}))
	t.Cleanup(server.Close)
	s.host = strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	return s
}

func TestChromiumReachesOnlyTheGrantedPort(t *testing.T) {
	t.Parallel()
	playwright, chromium := need(t, "playwright-mcp"), need(t, "chromium")
	offline(t, func() {
		m, granted, other := newMachine(t), newSite(t), newSite(t)
		browser := []string{playwright, "--headless", "--isolated", "--executable-path", chromium, "--output-dir"}
		m.add("browser", slices.Concat([]string{"--allow", "net:" + granted.host, "--"}, browser, []string{"${data}/out"})...)

		confined := m.serve()
		confined.call("plugin_browser_browser_navigate", object{"url": "http://" + granted.host}).wantSuccess(t, "Page Title: Shop")
		confined.call("plugin_browser_browser_snapshot", object{}).wantSuccess(t, `heading "Hello paddock"`)
		confined.call("plugin_browser_browser_navigate", object{"url": "http://" + other.host}).wantFailure(t, "net:"+other.host)
		if visits := other.visits.Load(); visits != 0 {
			t.Errorf("the port that was not granted had %d visits", visits)
		}

		unconfined := m.connect(append(browser, m.path("~/out"), "--no-sandbox"))
		unconfined.call("browser_navigate", object{"url": "http://" + other.host}).wantSuccess(t, "Page Title: Shop")
	})
}

func TestOrdinaryProgramsRunUndisturbed(t *testing.T) {
	t.Parallel()
	git, java := need(t, "git"), need(t, "java")
	m := newMachine(t)
	m.write("Hello.java", `class Hello { public static void main(String[] a) { System.out.println("hello"); } }`)
	m.run(git, "init")
	m.run(git, "add", "hello.txt")
	m.run(git, "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-m", "Greet")
	m.add("probe", append([]string{"--allow", "exec:git", "--allow", "exec:java", "--"}, m.pythonProbe()...)...)
	probe := m.serve()

	// Each child's exit signals the shell while it expands the next pattern.
	const globs = `n=0 i=0
		while [ $((i += 1)) -le 2000 ]; do
			: &
			for f in *.txt; do [ "$f" = hello.txt ] && n=$((n + 1)); done
		done
		wait; echo $n`
	const commits = `cd && git clone -q "$OLDPWD" copy && cd copy &&
		git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Again && git log --format=%s`
	for _, run := range []struct {
		command []string
		want    string
	}{
		{[]string{"git", "status", "--short"}, "?? Hello.java\n"},
		{[]string{"sh", "-c", commits}, "Again\nGreet\n"},
		{[]string{"env", "-u", "JAVA_TOOL_OPTIONS", java, "Hello.java"}, "hello\n"},
		{[]string{need(t, "dash"), "-c", globs}, "2000\n"},
		{[]string{need(t, "bash"), "-c", globs}, "2000\n"},
	} {
		if got := probe.call("plugin_probe_run", object{"command": run.command}); got.text != run.want+"exit 0" {
			t.Errorf("%q:\n got %q\nwant %q", run.command, got.text, run.want+"exit 0")
		}
	}
}

// installServers copies the node_modules that holds the npm servers to a folder of the machine.
func (m *machine) installServers(to string) {
	m.t.Helper()
	repomix, err := filepath.EvalSymlinks(need(m.t, "repomix"))
	check(m.t, err)
	installed, _, _ := strings.Cut(repomix, "/repomix/bin/")
	m.run("cp", "-R", installed, m.path(to))
}

func TestRepomixUnderNpx(t *testing.T) {
	slow(t)
	t.Parallel()
	need(t, "npx")
	offline(t, func() {
		m := newMachine(t)
		m.write("package.json", `{"name": "shop", "private": true}`)
		m.write("src/cart.js", "export const total = 42;\n")
		m.installServers("node_modules")
		m.run(need(t, "git"), "init")
		m.add("resolved", "--", "npx", "-y", "repomix", "--mcp")
		// Given a flag of its own, npx itself runs, and the server is its descendant.
		m.add("launched", "--", "npx", "--prefix", m.workspace, "repomix", "--mcp")

		s := m.serve()
		for _, tool := range []string{"plugin_resolved_pack_codebase", "plugin_launched_pack_codebase"} {
			s.call(tool, object{"directory": m.workspace}).wantSuccess(t, "Successfully packed codebase!", "cart.js")
		}
	})
}

func TestNpxRunsTheCopyThatIsInstalled(t *testing.T) {
	slow(t)
	t.Parallel()
	need(t, "npx")
	offline(t, func() {
		const name = "@modelcontextprotocol/server-filesystem"
		m := newMachine(t)
		// What `npm install -g` leaves under a prefix of the user's own.
		m.run("mkdir", "-p", m.path("~/npm/bin"), m.path("~/npm/lib"))
		m.installServers("~/npm/lib/node_modules")
		m.run("ln", "-s", "../lib/node_modules/"+name+"/dist/index.js", m.path("~/npm/bin/mcp-server-filesystem"))
		m.env = append(m.env, "PATH="+m.path("~/npm/bin")+":"+os.Getenv("PATH"))
		m.add("files", "--", "npx", "-y", name, ".")
		wantText(t, m.paddock("call", "plugin_files_list_directory", `{"path": "."}`), "hello.txt")
	})
}
