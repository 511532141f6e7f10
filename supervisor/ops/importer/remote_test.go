package importer

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"paddock/manifest"
	"paddock/supervisor/state"
)

// userServer returns the first server of a file in the home folder, with two variables set. Nothing is started.
func userServer(t *testing.T, file, text string) *Server {
	st, workspace := newMachine(t, "npx", "mcp-remote", "github-mcp-server", "node")
	t.Setenv("TOKEN", "made-up")
	t.Setenv("BASE", "https://a.example/v1")
	check(t, write(filepath.Join(state.UserHome(), file), []byte(text)))
	plan, err := Find(t.Context(), st, Options{Workspace: workspace})
	if check(t, err); len(plan.Servers) == 0 {
		t.Fatalf("no server was found: %v", plan.Unread)
	}
	return plan.Servers[0]
}

func TestRemoteEntriesSendWhatTheyDid(t *testing.T) {
	const (
		claude, desktop, codex = ".claude.json", ".config/Claude/claude_desktop_config.json", ".codex/config.toml"
		bearer                 = "https://a.example/v1 map[Authorization:[Bearer made-up]]"
	)
	usual := func(entry string) string { return `{"mcpServers": {"s": ` + entry + `}}` }
	for name, test := range map[string]struct{ file, text, want string }{
		"Claude Code":    {claude, usual(`{"type": "http", "url": "${BASE}", "headers": {"Authorization": "Bearer ${TOKEN}"}}`), bearer},
		"Claude Desktop": {desktop, usual(`{"url": "https://a.example/v1", "headers": {"Authorization": "Bearer made-up"}}`), bearer},
		"Codex":          {codex, "[mcp_servers.s]\nurl = 'https://a.example/v1'\nbearer_token_env_var = 'TOKEN'\nheaders.Ignored = 'by Codex'", bearer},
		"Cursor":         {".cursor/mcp.json", usual(`{"url": "${env:BASE}", "headers": {"Authorization": "Bearer ${env:TOKEN}"}}`), bearer},
		"Gemini":         {".gemini/settings.json", usual(`{"url": "https://b.example", "httpUrl": "$BASE", "headers": {"Authorization": "Bearer $TOKEN"}}`), bearer},
		"Zed":            {".config/zed/settings.json", `{"context_servers": {"s": {"url": "https://a.example/v1", "headers": {"Authorization": "Bearer made-up"}}}}`, bearer},
		"opencode":       {".config/opencode/opencode.json", `{"mcp": {"s": {"type": "remote", "url": "{env:BASE}", "oauth": false, "headers": {"Authorization": "Bearer {env:TOKEN}"}}}}`, bearer},
		"VS Code": {".config/Code/User/settings.json", `{"mcp": {"inputs": [{"id": "t", "password": true, "default": "made-up"}],
			"servers": {"s": {"type": "sse", "url": "https://a.example/v1", "headers": {"Authorization": "Bearer ${input:t}"}}}}}`, bearer},

		"Codex's headers": {
			codex, "[mcp_servers.s]\nurl = 'https://a.example'\nhttp_headers.A = '${TOKEN}'\nenv_http_headers = {X-Key = 'TOKEN', B = 'UNSET'}",
			"https://a.example map[A:[${TOKEN}] X-Key:[made-up]]",
		},
		"a key in the query":       {claude, usual(`{"url": "https://a.example/?apiKey=made-up%2F1&b=${TOKEN}"}`), "https://a.example/?apiKey=made-up%2F1&b=made-up map[]"},
		"an address with no value": {claude, usual(`{"url": "${UNSET}/mcp"}`), "left: its address depends on UNSET"},
		"plain HTTP":               {claude, usual(`{"url": "http://a.example"}`), "left: over http"},
		"a helper":                 {claude, usual(`{"url": "https://a.example", "headersHelper": "x"}`), "left: it proves who you are by headersHelper"},

		"headers in a list":  {claude, usual(`{"url": "https://a.example", "headers": ["A: b"]}`), "left: its headers is not a table"},
		"a switch in quotes": {claude, usual(`{"url": "https://a.example", "disabled": "true"}`), "left: its disabled is neither"},
		"one tool as a text": {".gemini/settings.json", usual(`{"url": "https://a.example", "excludeTools": "drop"}`), "left: its excludeTools is not a list"},

		"mcp-remote":              {desktop, usual(`{"command": "npx", "args": ["-y", "mcp-remote@latest", "https://a.example/v1", "3334", "--header", "Authorization:${A}"], "env": {"A": "Bearer made-up"}}`), bearer},
		"mcp-remote, inheriting":  {desktop, usual(`{"command": "mcp-remote", "args": ["--header", "Authorization: Bearer ${TOKEN}", "https://a.example/v1", "--transport", "sse-only"]}`), bearer},
		"mcp-remote, as one line": {".cursor/mcp.json", usual(`{"command": "npx mcp-remote https://a.example"}`), "https://a.example map[]"},
		"mcp-remote's own flag":   {desktop, usual(`{"command": "mcp-remote", "args": ["https://a.example", "--resource", "b"]}`), "runs mcp-remote"},
		"another's mcp-remote":    {desktop, usual(`{"command": "npx", "args": ["mcp-remote@npm:other", "https://a.example"]}`), "runs npx"},
	} {
		t.Run(name, func(t *testing.T) {
			s := userServer(t, test.file, test.text)
			got := "left: " + s.Reason
			if s.Verdict != Left && s.Host() == "" {
				got = "runs " + s.Runs
			} else if s.Verdict != Left {
				address, header, err := manifest.Variables{Settings: s.draft.values, Declared: s.manifest.Settings}.ExpandRemote(s.manifest.Servers[0])
				check(t, err)
				got = fmt.Sprint(address, header)
			}
			if !strings.HasPrefix(got, test.want) || s.Verdict == NeedsInput {
				t.Errorf("got %s (%s), want %s", got, s.Verdict, test.want)
			}
			if s.Host() != "" && s.Verdict != Left && strings.Contains(fmt.Sprint(s.manifest.Servers), "made-up") {
				t.Errorf("the token is in %v", s.manifest.Servers)
			}
		})
	}
}

func TestASignInKeepsItsClientAndScopes(t *testing.T) {
	for file, text := range map[string]string{
		".claude.json":                   `{"mcpServers": {"s": {"url": "https://a.example", "oauth": {"clientId": "c", "callbackPort": 8, "scopes": "a b"}}}}`,
		".cursor/mcp.json":               `{"mcpServers": {"s": {"url": "https://a.example", "auth": {"CLIENT_ID": "c", "scopes": ["a", "b"]}}}}`,
		".config/opencode/opencode.json": `{"mcp": {"s": {"url": "https://a.example", "oauth": {"clientId": "c", "scope": "a b"}}}}`,
		".codex/config.toml":             "[mcp_servers.s]\nurl = 'https://a.example'\nscopes = ['a', 'b']\noauth.client_id = 'c'",
	} {
		t.Run(file, func(t *testing.T) {
			login := userServer(t, file, text).draft.login
			if login.Client.ID != "c" || fmt.Sprint(login.Scopes) != "[a b]" || (login.Client.Redirect == "http://localhost:8/callback") != (file == ".claude.json") {
				t.Errorf("got %+v", login)
			}
		})
	}
}

func TestANameThatSaysNothingIsReplaced(t *testing.T) {
	for entry, want := range map[string]string{
		`{"command": "github-mcp-server", "args": ["stdio"]}`: "github", `{"command": "npx", "args": ["-y", "@upstash/context7-mcp@2"]}`: "context7",
		`{"command": "node", "args": ["weather.js"]}`: "weather", `{"url": "https://mcp.linear.app/mcp"}`: "linear", `{"url": "http://127.0.0.1:1"}`: "server",
	} {
		t.Run(want, func(t *testing.T) {
			if s := userServer(t, ".claude.json", `{"mcpServers": {"mcp-server": `+entry+`}}`); s.Plugin != want {
				t.Errorf("got %q: %s", s.Plugin, s.Reason)
			}
		})
	}
}

func TestAnEntrysProxyIsNotDropped(t *testing.T) {
	st, workspace := newMachine(t, "server")
	check(t, write(filepath.Join(workspace, ".mcp.json"), []byte(`{"mcpServers": {"s": {"command": "server", "env": {"https_proxy": "http://me:made-up@proxy:3128"}}}}`)))
	for own, want := range map[string]Verdict{"": Left, "http://other:3128": Left, "me:made-up@proxy:3128/": Ready} {
		t.Setenv("HTTPS_PROXY", own)
		plan, err := Find(t.Context(), st, Options{Workspace: workspace})
		check(t, err)
		if s := plan.Servers[0]; s.Verdict != want || strings.Contains(fmt.Sprint(s.Reason, s.manifest), "made-up") {
			t.Errorf("with %q it is %s: %s", own, s.Verdict, s.Reason)
		}
	}
}
