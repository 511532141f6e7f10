package acceptance

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// oidcProvider rotates refresh tokens, and ends a sign-in whose token is used twice. /count says how many it has renewed.
const oidcProvider = `const { default: Provider } = await import(process.argv[1]);
const provider = new Provider("http://127.0.0.1:" + process.env.PORT, {
  clients: [{ client_id: "server", client_secret: "made-up", grant_types: [], response_types: [], redirect_uris: [] }],
  scopes: ["openid", "offline_access", "tools"], rotateRefreshToken: true,
  features: {
    registration: { enabled: true }, introspection: { enabled: true, allowedPolicy: () => true },
    resourceIndicators: { getResourceServerInfo: () => ({ scope: "tools", accessTokenFormat: "opaque" }) },
  },
});
let renewals = 0;
provider.on("refresh_token.consumed", () => renewals++);
provider.use((ctx, next) => (ctx.path === "/count" ? (ctx.body = String(renewals)) : next()));
provider.listen(process.env.PORT, "127.0.0.1");`

// A guardedServer takes a token if the provider does, and until the test has it expire.
type guardedServer struct {
	*httptest.Server
	provider string

	mu     sync.Mutex
	tokens map[string]bool // whether each that it has seen is still good
}

func (m *machine) guardedServer() *guardedServer {
	neighbour, err := filepath.EvalSymlinks(need(m.t, "mcp-remote"))
	check(m.t, err)
	library := filepath.Join(neighbour, "../../../oidc-provider/lib/index.js")
	if _, err := os.Stat(library); err != nil {
		lacking(m.t, "oidc-provider is missing; .ci/install installs it")
	}
	g, who := &guardedServer{tokens: map[string]bool{}}, whoServer()
	g.provider = m.listenAt(8210, need(m.t, "node"), "--input-type=module", "-e", oidcProvider, library)
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/.well-known/"):
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, toJSON(object{"resource": g.URL + "/mcp", "authorization_servers": []string{g.provider}, "scopes_supported": []string{"tools"}}))
		case g.takes(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
			who.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	m.t.Cleanup(g.Close)
	return g
}

func (g *guardedServer) takes(token string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, seen := g.tokens[token]; !seen {
		var verdict struct {
			Active bool
			Aud    string
		}
		response, err := http.PostForm(strings.Replace(g.provider, "//", "//server:made-up@", 1)+"/token/introspection", url.Values{"token": {token}})
		if err == nil {
			_ = json.NewDecoder(response.Body).Decode(&verdict) // anything else is a no
			response.Body.Close()
		}
		g.tokens[token] = verdict.Active && verdict.Aud == g.URL+"/mcp"
	}
	return g.tokens[token]
}

func (g *guardedServer) expire() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for token := range g.tokens {
		g.tokens[token] = false
	}
}

// agreeAndSignIn runs paddock at a terminal, answers yes to all, and follows the link of one sign-in.
func (m *machine) agreeAndSignIn(args ...string) string {
	t, cmd := m.t, m.command(binary(m.t), args...)
	terminal, output, chunk, link := startOnTerminal(t, cmd), "", make([]byte, 4096), ""
	for n, err := terminal.Read(chunk); err == nil; n, err = terminal.Read(chunk) {
		if output += string(chunk[:n]); strings.HasSuffix(output, "[y/N] ") {
			fmt.Fprintln(terminal, "y")
		} else if link == "" && strings.Contains(output, "Paste that page's address") {
			link = regexp.MustCompile(`http://\S+/auth\?\S+`).FindString(output)
			wantText(t, approveInBrowser(link), "Paddock is signed in")
		}
	}
	check(t, cmd.Wait())
	return output
}

func TestSigningInAtATerminalAndOnThePage(t *testing.T) {
	t.Parallel()
	need(t, "mcp-remote")
	need(t, "chromium")
	offline(t, func() {
		m := newMachine(t)
		output := m.agreeAndSignIn("add", "far", "--url", m.guardedServer().URL+"/mcp")
		wantText(t, output, "Signed in to", "Approved far")

		b := m.browse(m.ui().Link)
		b.press("far")
		b.press("Forget the sign-in")
		b.press("Sign in")
		b.element(`//dialog//a`)
		link, err := b.evaluate(`document.querySelector("dialog a").href`)
		check(t, err)
		wantText(t, approveInBrowser(link), "Paddock is signed in")
		b.press("Close")
		b.sees("Sign in again")
		wantText(t, m.paddock("call", "plugin_far_who"), "you are Bearer ********")
	})
}

func TestEightSessionsShareOneSignIn(t *testing.T) {
	t.Parallel()
	need(t, "mcp-remote")
	offline(t, func() {
		m := newMachine(t)
		server, expiries := m.guardedServer(), 10
		if *remoteInFull {
			expiries = 200
		}
		login := func() {
			if output, err := m.login("far", ""); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
		}
		refused, _ := m.try(binary(t), "add", "far", "--yes", "--url", server.URL+"/mcp")
		wantText(t, refused, "needs a sign-in", "paddock login far")
		login()
		wantText(t, m.paddock("audit", "far"), "signed in")
		m.paddock("approve", "far", "--all")
		sessions := make([]session, 8)
		for i := range sessions {
			sessions[i] = m.serve()
		}
		// round has the tokens expire and all sessions call at once. It returns the failure of one that was not killed.
		round := func(kill int, after time.Duration) (failure string) {
			server.expire()
			var calls sync.WaitGroup
			results := make([]*mcp.CallToolResult, len(sessions))
			for i, s := range sessions {
				calls.Go(func() { results[i], _ = s.CallTool(t.Context(), &mcp.CallToolParams{Name: "plugin_far_who"}) })
			}
			if time.Sleep(after); kill >= 0 {
				check(t, sessions[kill].server.Kill())
				sessions[kill] = m.serve()
			}
			calls.Wait()
			for i, result := range results {
				if text := toJSON(result); i != kill && !strings.Contains(text, "you are Bearer ********") {
					failure = text
				}
			}
			return failure
		}
		for i := range expiries {
			if failure := round(-1, 0); failure != "" {
				t.Fatalf("at expiry %d: %s", i, failure)
			}
		}
		if renewals := approveInBrowser(server.provider + "/count"); renewals != fmt.Sprint(expiries) {
			t.Errorf("%s renewals for %d expiries", renewals, expiries)
		}
		wantNoText(t, m.paddock("export"), "refresh")

		// A kill may cost the sign-in only if the provider has spent a token whose successor was not saved.
		random, lost := rand.New(rand.NewPCG(1, 2)), 0
		for range expiries {
			saved := m.run("sh", "-c", `cat "$HOME"/.local/share/paddock/secrets/*/sign-in-server-????????????????`)
			renewals := approveInBrowser(server.provider + "/count")
			failure := round(random.IntN(len(sessions)), time.Duration(random.IntN(8000))*time.Microsecond)
			if failure == "" {
				continue
			}
			lost++
			wantText(t, failure, "invalid_grant", "paddock login far")
			wantText(t, m.run("sh", "-c", `cat "$HOME"/.local/share/paddock/secrets/*/sign-in-server-????????????????`), saved)
			if approveInBrowser(server.provider+"/count") == renewals {
				t.Fatal("the sign-in was lost with no token spent")
			}
			login()
		}
		t.Logf("%d of %d kills cost a sign-in", lost, expiries)
		wantText(t, m.paddock("logout", "far")+m.paddock("audit", "far"), "Signed out", "signed out")
		m.serve().call("plugin_far_who", nil).wantFailure(t, "needs a sign-in")
	})
}

// pythonWithSignIn is the Python SDK as its own provider. Its first access token is dead, so Paddock must renew that.
const pythonWithSignIn = `import os, secrets, time
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.fastmcp import FastMCP
from mcp.shared.auth import OAuthToken

kept = {}

class Provider:
    async def register_client(self, client): kept[client.client_id] = client
    async def get_client(self, id): return kept.get(id)
    async def load_access_token(self, token): return kept.get(token)
    async def load_refresh_token(self, client, token): return kept.pop(token, None)
    load_authorization_code = load_refresh_token

    async def authorize(self, client, asked):
        kept["code"] = AuthorizationCode(code="code", scopes=[], expires_at=time.time() + 600, client_id=client.client_id,
            code_challenge=asked.code_challenge, redirect_uri=asked.redirect_uri, redirect_uri_provided_explicitly=True)
        return construct_redirect_uri(str(asked.redirect_uri), code="code", state=asked.state)

    async def exchange_authorization_code(self, client, spent, *scopes):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        if isinstance(spent, RefreshToken):
            kept[access] = AccessToken(token=access, client_id=client.client_id, scopes=[])
        kept[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh)
    exchange_refresh_token = exchange_authorization_code

origin = "http://127.0.0.1:" + os.environ["PORT"]
server = FastMCP("sums", port=int(os.environ["PORT"]), auth_server_provider=Provider(), auth=AuthSettings(
    issuer_url=origin, resource_server_url=origin + "/mcp", client_registration_options=ClientRegistrationOptions(enabled=True)))
server.tool(name="hello")(lambda: "hello there")
server.run("streamable-http")
`

func TestSigningInToThePythonSDK(t *testing.T) {
	t.Parallel()
	python := need(t, "python3")
	offline(t, func() {
		m := newMachine(t)
		m.paddock("add", "far", "--url", m.listenAt(8211, python, "-c", pythonWithSignIn)+"/mcp")
		if output, err := m.login("far", ""); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		m.paddock("approve", "far", "--all")
		wantText(t, m.paddock("call", "plugin_far_hello"), "hello there")
	})
}
