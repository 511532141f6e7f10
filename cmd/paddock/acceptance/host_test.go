package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestHostFiles(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write(".gitignore", "*.log\n")
	m.write("src/a.go", "package a\n")
	m.write("src/build.log", "\xff\xfe")
	m.write("keys/account", "a made-up token")
	check(t, os.Symlink(m.path("keys"), m.path("~/.aws")))
	check(t, os.Symlink("keys", m.path("alias")))
	check(t, os.Symlink("../.ssh/id_ed25519", m.path("out")))
	check(t, syscall.Mkfifo(m.path("pipe"), 0o600))
	r := m.relay("", "fs:read:workspace", "fs:write:data")

	r.ok("fs.read", object{"path": "hello.txt"}, `"text":"hello paddock\n"`)
	r.ok("fs.read", object{"path": m.path("hello.txt"), "offset": 6, "length": 3}, `"pad"`)
	r.ok("fs.read", object{"path": "src/build.log"}, `"base64":"//4="`)
	r.ok("fs.stat", object{"path": "src"}, `"kind":"folder"`)
	r.ok("fs.files", object{"glob": "src/**"}, `{"files":["src/a.go"]}`)
	wantNoText(t, string(r.ok("fs.list", object{}, "hello.txt").Result)+string(r.ok("fs.files", object{}).Result), "keys")
	for _, path := range []string{"../.ssh/id_ed25519", m.path("~/.ssh/id_ed25519"), "out"} {
		r.fails("fs.read", object{"path": path}, "leads out")
	}
	r.fails("fs.read", object{"path": "keys/account"}, "protected")
	r.fails("fs.read", object{"path": "alias/account"}, "protected")
	r.fails("fs.read", object{"path": "pipe"}, "not a file")
	r.fails("fs.read", object{"file": "x"}, `no parameter "file"`)

	r.ok("fs.writeData", object{"path": "a/b", "text": "kept"})
	r.ok("fs.read", object{"path": "a/b", "data": true}, "kept")
	r.fails("fs.writeData", object{"path": "../b", "text": "x"}, "leads out")
	elsewhere := &relay{session: m.serve("--workspace", m.path("src")), name: "relay"}
	elsewhere.fails("fs.read", object{"path": "a/b", "data": true}, "no such file")

	r.refusesWithoutGrants()
	wantText(t, m.paddock("logs", "relay"), "main: fs.writeData a/b", "refused calling fs.stat", "paddock grant relay fs:read:workspace")
	until(t, "show", func() bool { return strings.Contains(m.paddock("show", "relay"), "calling fs.stat") })
}

func TestHostGraph(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("src/cart.go", "package cart\n")
	r := m.relay("", "graph:read", "graph:write")

	first := r.ok("graph.create", object{"name": "Taxes", "tags": []string{"Money"}, "links": []object{{"to": "file:src/cart.go", "label": "about"}}})
	tax := first.id()
	rate := r.ok("graph.create", object{"name": "Rates", "parent": tax}).id()
	r.ok("graph.patch", object{"id": "file:src/cart.go", "description": "Adds up money"})
	r.ok("graph.node", object{"id": tax}, `"createdBy":"relay"`)
	r.ok("graph.children", object{}, "file:hello.txt", "Taxes")
	r.ok("graph.neighbors", object{"id": "file:src/cart.go"}, "Taxes", `"direction":"in"`)
	r.ok("graph.search", object{"query": "MONEY"}, "Taxes", "cart.go")
	r.ok("graph.search", object{"query": "hello"}, "file:hello.txt")
	r.fails("graph.move", object{"id": tax, "parent": rate}, "under itself")
	r.fails("graph.patch", object{"id": "file:hello.txt", "name": "other"}, "never changes files")
	r.fails("graph.remove", object{"id": "file:hello.txt"}, "never changes files")
	r.ok("graph.move", object{"id": rate, "parent": "file:src"})
	elsewhere := &relay{session: m.serve("--workspace", m.path("src")), name: "relay"}
	elsewhere.fails("graph.remove", object{"id": tax}, "has no node")

	wantText(t, m.paddock("graph", "file:src"), "Rates", "by relay", "Adds up money")
	wantText(t, m.paddock("graph", "--search", "tax"), "#Money")
	wantText(t, m.paddock("graph", "--export"), `"to": "file:src/cart.go"`, `"id": "file:src"`)
	r.ok("graph.remove", object{"id": tax})
	r.ok("graph.neighbors", object{"id": "file:src/cart.go"}, `"neighbors":[]`)

	r.refusesWithoutGrants()
	if now := r.try("graph.node", object{}); now.ID != first.ID {
		t.Errorf("the revoke did not hold for the process that was running: %d became %d", first.ID, now.ID)
	}
}

func TestHostExec(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	r := m.relay("", "exec:sh", "fs:write:workspace")
	sh := func(line string) object { return object{"program": "sh", "args": []string{"-c", line}, "stdin": "in"} }

	r.ok("exec.run", sh("cat hello.txt -; echo oops >&2; exit 3"), `"stdout":"hello paddock\nin"`, `"stderr":"oops\n"`, `"code":3`)
	r.ok("exec.run", sh("env -u PWD -u SHLVL -u _ | cut -d= -f1 | sort | xargs"), `"CHROME_EXTRA_FLAGS HOME JAVA_TOOL_OPTIONS LANG PATH TERM TMPDIR\n"`)
	r.ok("exec.run", sh(`printf 'caf\351'`), `"stdoutBase64":"Y2Fm6Q=="`)
	r.ok("exec.run", sh(`echo '${workspace}'`), "${workspace}")
	for _, line := range []string{"touch new", "cat ../.ssh/id_ed25519"} {
		r.ok("exec.run", sh(line), "Permission denied")
		m.run("sh", "-c", line+" && rm -f new")
	}
	r.ok("exec.run", sh(`yes $(printf %0999d 0) >&2`), "more than 8 MiB")
	r.ok("exec.run", object{"program": "sh", "args": []string{"-c", "sleep 600"}, "seconds": 1}, "more than 1s")
	r.fails("exec.run", object{"program": "cat"}, "needs the capability exec:cat")
	r.refusesWithoutGrants()
}

func TestHostFetch(t *testing.T) {
	t.Parallel()
	const token = "a-made-up-token"
	listen := func() (url, name string) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if to := request.URL.Query().Get("to"); to != "" {
				http.Redirect(w, request, to, http.StatusFound)
				return
			}
			body, _ := io.ReadAll(request.Body)
			given := request.Header.Get("X-Key")
			fmt.Fprintf(w, "%s %s right=%v key=%s.", request.Method, body, given == "Key "+token, given)
		}))
		t.Cleanup(server.Close)
		name = strings.Replace(server.URL, "http://127.0.0.1", "localhost", 1)
		return "http://" + name, name
	}
	api, apiName := listen()
	mirror, mirrorName := listen()
	stranger, strangerName := listen()
	m := newMachine(t)
	m.installRelay("relay", fmt.Sprintf("settings = [{key = 'token', type = 'secret', hosts = [%q]}]", apiName), "net:"+apiName, "net:"+mirrorName, "net:any")
	m.installRelay("bare", "")
	secret := m.command(binary(t), "secret", "relay", "token")
	secret.Stdin = strings.NewReader(token)
	check(t, secret.Run())
	r := &relay{session: m.serve(), m: m, name: "relay", grants: []string{"net:" + apiName, "net:" + mirrorName}}
	key := object{"X-Key": "Key ${settings.token}"}

	r.ok("net.fetch", object{"url": api, "method": "POST", "text": "body"}, `"status":200`, "POST body")
	wantNoText(t, string(r.ok("net.fetch", object{"url": api, "headers": key}, "right=true").Result), token)
	r.ok("net.fetch", object{"url": api + "?to=" + mirror, "headers": key}, "right=false key=.")
	r.fails("net.fetch", object{"url": mirror, "headers": key}, "no secret setting token lists that host")
	r.fails("net.fetch", object{"url": stranger}, "needs the capability net:"+strangerName)
	r.fails("net.fetch", object{"url": api + "?to=" + stranger}, "needs the capability net:"+strangerName)
	r.refusesWithoutGrants()
}

func TestHostSetup(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("~/.claude.json", toJSON(object{
		"mcpServers": object{"github": object{"command": "SECRET", "args": []string{"--key=SECRET"}, "env": object{"SECRET": "SECRET"}}},
		"projects":   object{m.workspace: object{"mcpServers": object{"linear": object{"url": "https://example.com/SECRET?key=SECRET"}}}},
	}))
	m.write("~/.claude/settings.json", "\ufeff"+`{"env": {"A": "SECRET"}, "hooks": {"Stop": [{"hooks": [{"command": "SECRET"}]}]}} // mine`)
	m.write("~/.codex/config.toml", "SECRET = = SECRET")
	m.write(".claude/skills/deploy/SKILL.md", "SECRET")
	m.write("AGENTS.md", "SECRET")
	m.write("GEMINI.md", "SECRET")
	m.write(".claude/rules/api/errors.md", "SECRET")
	m.write("~/.agents/skills/review/SKILL.md", "SECRET")
	m.write(".codex/config.toml", "[[hooks.PreToolUse]]\nmatcher = 'SECRET'\n[hooks.state]\nSECRET = 1\n")
	r := m.relay("", "setup:read")

	all := r.ok("setup.read", object{}, `"server","name":"github"`, `"hook","name":"Stop"`, `"skill","name":"deploy"`, `"instructions","name":"AGENTS.md"`, `"broken":true`)
	wantNoText(t, string(all.Result), "SECRET")
	r.fails("setup.read", object{"harness": "emacs"}, "is not a harness")
	r.ok("setup.read", object{"harness": "claude"}, `"name":"errors.md"`)
	codex := r.ok("setup.layer", object{"harness": "codex", "layer": "project"}, `"hook","name":"PreToolUse"`)
	if count := strings.Count(string(codex.Result), `"name":"config.toml"`); count != 1 {
		t.Errorf("config.toml is listed %d times", count)
	}
	wantNoText(t, string(r.ok("setup.read", object{"harness": "zed"}, "AGENTS.md", `"skill","name":"review"`).Result), "GEMINI.md")
	wantNoText(t, string(r.ok("setup.layer", object{"layer": "local"}, "linear", `"remote":true`).Result), "github")
	r.refusesWithoutGrants()
}
