package acceptance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRemoteEntriesAreImportedAndRestored(t *testing.T) {
	t.Parallel()
	server, m := httptest.NewServer(whoServer()), newMachine(t)
	t.Cleanup(server.Close)
	m.env = append(m.env, "TOKEN=made-up-2")
	before := toJSON(object{"mcpServers": object{
		"far":     object{"type": "http", "url": server.URL, "headers": object{"Authorization": "Bearer made-up-1", "X-Region": "eu"}},
		"proxied": object{"command": "npx", "args": []string{"mcp-remote", server.URL, "--header", "Authorization: Bearer ${TOKEN}"}},
		"open":    object{"url": server.URL, "oauth": object{"scopes": "read"}},
		"boxed":   object{"command": "docker", "args": []string{"run", "-i", "image"}},
	}})
	m.write("~/.claude.json", before)
	m.write(".mcp.json", toJSON(object{"mcpServers": object{"cloned": object{"url": server.URL + "/?key=${TOKEN}"}}}))

	output := m.paddock("import", "--yes")
	wantText(t, output, "answers as far, with 1 tool", "answers as proxied", "it needs a sign-in", "may be a stranger's", "Still outside Paddock: boxed, open, cloned")
	wantNoText(t, output+m.read("~/.claude.json")+m.paddock("export"), "made-up")
	wantText(t, m.paddock("call", "plugin_far_who"), "you are Bearer ******** in eu")
	wantText(t, m.paddock("call", "plugin_proxied_who"), "you are Bearer ********")

	m.paddock("import", "--undo", "--yes")
	if after := m.read("~/.claude.json"); after != before {
		t.Errorf("after undoing, it is %s", after)
	}
	wantText(t, m.paddock("list"), "Nothing is installed")
}

func TestAnEntryStaysUntilItsSignInHasWorked(t *testing.T) {
	t.Parallel()
	need(t, "mcp-remote")
	offline(t, func() {
		m := newMachine(t)
		address := m.guardedServer().URL + "/mcp"
		m.write("~/.claude.json", toJSON(object{"mcpServers": object{"far": object{"type": "http", "url": address}}}))
		m.write("~/.codex/config.toml", fmt.Sprintf("[mcp_servers.far]\nurl = %q\n", address))
		wantText(t, m.paddock("import", "--yes"), "it needs a sign-in; run `paddock import --only far`")
		wantText(t, m.read("~/.claude.json"), address)

		if output := m.agreeAndSignIn("import", "--only", "far"); strings.Count(output, "Sign in now?") != 1 {
			t.Errorf("two harnesses did not share one sign-in:\n%s", output)
		}
		wantNoText(t, m.read("~/.claude.json")+m.read("~/.codex/config.toml"), address)
		wantText(t, m.paddock("call", "plugin_far_who"), "you are Bearer ********")
	})
}

func TestAnEntryStaysIfOnlyItsCallsMayNeedASignIn(t *testing.T) {
	t.Parallel()
	routes, m := http.NewServeMux(), newMachine(t)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	routes.Handle("/mcp", whoServer())
	routes.HandleFunc("/.well-known/oauth-protected-resource", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, toJSON(object{"resource": server.URL, "authorization_servers": []string{server.URL}}))
	})
	m.write("~/.claude.json", toJSON(object{"mcpServers": object{
		"far":   object{"url": server.URL + "/mcp"},
		"keyed": object{"url": server.URL + "/mcp", "headers": object{"X-Api-Key": "made-up-key-1"}},
	}}))
	wantText(t, m.paddock("import", "--yes"), "answers as keyed", "its calls may need a sign-in")
	wantText(t, m.read("~/.claude.json"), server.URL)

	cmd := m.command(binary(t), "import", "--only", "far")
	terminal, output, chunk := startOnTerminal(t, cmd), "", make([]byte, 4096)
	for n, err := terminal.Read(chunk); err == nil; n, err = terminal.Read(chunk) {
		if output += string(chunk[:n]); strings.HasSuffix(output, "(m: move it without one) [y/N] ") {
			fmt.Fprintln(terminal, "m")
		} else if strings.HasSuffix(output, "[y/N] ") {
			fmt.Fprintln(terminal, "y")
		}
	}
	check(t, cmd.Wait())
	wantNoText(t, m.read("~/.claude.json"), server.URL)
	wantText(t, m.paddock("call", "plugin_far_who"), "you are")
}
