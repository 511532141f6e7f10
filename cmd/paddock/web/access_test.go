package web

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

func (r route) example() string {
	return r.method + " " + regexp.MustCompile(`\{[^}]*\}`).ReplaceAllString(strings.TrimSuffix(r.path, "{$}"), "nothing")
}

func TestEveryRouteWithEveryScope(t *testing.T) {
	r := newRig(t)
	r.api("PUT /profiles/some", nil)
	tokens := map[string]string{}
	for _, scope := range ops.Scopes() {
		tokens[scope] = r.token(store.Token{Name: scope, Scope: scope})
	}
	tied := r.token(store.Token{Name: "tied", Scope: ops.ScopeCall, Profile: "some"})
	var open []string
	for _, route := range routes() {
		needed := slices.Index(ops.Scopes(), route.scope)
		if route.scope == public {
			open = append(open, route.method+" "+route.path)
			continue
		} else if needed < 0 {
			t.Errorf("%s declares no scope", route.example())
		}
		if route.scope == ops.ScopeRead && route.method != http.MethodGet && route.path != apiPath+"/sign-out" && route.path != apiPath+"/jobs/{name}" {
			t.Errorf("%s lets the scope read do more than GET", route.example())
		}
		r.want(r.send("", route.example(), ""), http.StatusUnauthorized, "there is no token")
		r.want(r.send("paddock_WRONG", route.example(), ""), http.StatusUnauthorized, "unknown")
		for held, scope := range ops.Scopes() {
			if got := r.send(tokens[scope], route.example(), ""); held < needed {
				r.want(got, http.StatusForbidden, `"scope":"`+route.scope+`"`)
			} else if got.status == http.StatusUnauthorized || got.status == http.StatusForbidden || got.status >= 500 {
				t.Errorf("%s with the scope %s: %d %s", route.example(), scope, got.status, got.body)
			}
		}
		if got := r.send(tied, route.example(), ""); (got.status != http.StatusForbidden) != route.profiled {
			t.Errorf("%s with a profile's token: %d %s", route.example(), got.status, got.body)
		}
	}
	if want := []string{"GET /{$}", "GET /page/{file...}", "GET /frames/probe/{step}", "GET /frames/{name}/{proof}/{file...}", "POST /api/v1/sign-in"}; !slices.Equal(open, want) {
		t.Errorf("the routes that need no token are %q, want %q", open, want)
	}
}

func TestARouteWithNoScopeIsRefusedToAll(t *testing.T) {
	r := newRig(t)
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set("Authorization", "Bearer "+r.admin)
	if err := r.dispatch(api("GET /x", "", "", (*call).me), httptest.NewRecorder(), request); err == nil {
		t.Error("an admin was let in")
	}
}

func TestForeignHostsAndOriginsAreRefused(t *testing.T) {
	r := newRig(t)
	own := strings.TrimPrefix(r.URL(), "http://")
	local := strings.Replace(own, "127.0.0.1", "localhost", 1)
	for _, target := range []string{"GET /", "GET /api/v1/plugins", "POST /mcp"} {
		for _, host := range []string{"example.com", strings.Replace(own, "127.0.0.1", "localhost.example.com", 1), "localhost:1"} {
			r.want(r.send(r.admin, target, "", "Host", host), http.StatusForbidden, "this server is not")
		}
		for _, origin := range []string{"null", "http://example.com", "http://127.0.0.1:1", "https://" + own} {
			r.want(r.send(r.admin, target, "", "Origin", origin), http.StatusForbidden, "origin")
		}
	}
	r.want(r.send(r.admin, "GET /api/v1/plugins", "", "Host", local, "Origin", "http://"+local), http.StatusOK, "[]")
}

func TestItListensOnLoopbackOnly(t *testing.T) {
	for text, want := range map[string]bool{
		"7464": true, ":0": true, "localhost:80": true, "[::1]:80": true, "127.0.0.2:80": true,
		"0.0.0.0:80": false, "[::]:80": false, "192.0.2.1:80": false, "example.com:80": false, "localhost": false, "70000": false,
	} {
		if address, err := ParseAddress(text); (err == nil) != want || want && !address.Addr().IsLoopback() {
			t.Errorf("%s: got %v, %v", text, address, err)
		}
	}
}

func TestALinkSignsInOnce(t *testing.T) {
	r := newRig(t)
	_, code, _ := strings.Cut(r.Link(), "#code=")
	r.want(r.send(code, "GET /api/v1/me", ""), http.StatusUnauthorized, "")
	token := r.api("POST /sign-in", object{"code": code})["token"].(string)
	r.want(r.send("", "POST /api/v1/sign-in", `{"code":"`+code+`"}`), http.StatusUnauthorized, "has been used")
	r.want(r.send(token, "GET /api/v1/me", ""), http.StatusOK, `"scope":"admin"`)
	r.want(r.send(token, "POST /api/v1/sign-out", ""), http.StatusOK, "")
	r.want(r.send(token, "GET /api/v1/me", ""), http.StatusUnauthorized, "")

	_, code, _ = strings.Cut(r.Link(), "#code=")
	r.browsers.links.Range(func(hash, _ any) bool { r.browsers.links.Store(hash, time.Now()); return true })
	r.want(r.send("", "POST /api/v1/sign-in", `{"code":"`+code+`"}`), http.StatusUnauthorized, "expired")
}

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`

func TestAnOpenStreamEndsWithItsToken(t *testing.T) {
	r := newRig(t)
	revoked := r.token(store.Token{Name: "revoked", Scope: ops.ScopeCall})
	id := r.send(revoked, "POST /mcp", initialize, "Content-Type", "application/json").header.Get("Mcp-Session-Id")
	r.want(r.send(r.admin, "GET /mcp", "", "Mcp-Session-Id", id), http.StatusNotFound, "")

	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, r.URL()+"/mcp", nil))
	request.Header = http.Header{"Authorization": {"Bearer " + revoked}, "Mcp-Session-Id": {id}}
	stream := must(http.DefaultClient.Do(request))
	defer stream.Body.Close()
	r.api("DELETE /tokens/revoked", nil)
	if _, err := io.ReadAll(stream.Body); err != nil || stream.StatusCode != http.StatusOK {
		t.Errorf("the stream: %d, %v", stream.StatusCode, err)
	}
	r.want(r.send(revoked, "GET /api/v1/me", ""), http.StatusUnauthorized, "revoked")

	r.check(r.state.Store.UpdateQuietly(t.Context(), func(tx *store.Tx) error {
		hash := sha256.Sum256([]byte("old"))
		_, err := tx.AddToken(store.Token{Name: "old", Scope: ops.ScopeRead, Expires: time.Now()}, hash[:])
		return err
	}))
	r.want(r.send("old", "GET /api/v1/me", ""), http.StatusUnauthorized, "has expired")
}

type withToken string

func (token withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestAProfilesTokenOverMCPInBothEras(t *testing.T) {
	r := newRig(t)
	r.add("one")
	for _, version := range []string{"2025-03-26", "2025-11-25", "2026-07-28"} {
		r.api("PUT /profiles/some", object{"plugins": object{"one": []string{"echo"}}})
		token := r.token(store.Token{Name: "v" + version, Scope: ops.ScopeCall, Profile: "some"})
		changed, hear := context.WithCancel(t.Context())
		client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { hear() },
		})
		transport := &mcp.StreamableClientTransport{Endpoint: r.URL() + "/mcp", HTTPClient: &http.Client{Transport: withToken(token)}}
		connected := must(client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version}))
		if got := connected.InitializeResult().ProtocolVersion; got != version {
			t.Errorf("agreed on %s, want %s", got, version)
		}
		if tools := must(connected.ListTools(t.Context(), nil)).Tools; len(tools) != 1 {
			t.Errorf("%s: listed %d tools, want the profile's one", version, len(tools))
		}
		result := must(connected.CallTool(t.Context(), &mcp.CallToolParams{Name: "plugin_one_echo", Arguments: object{"a": "b"}}))
		if got := string(must(json.Marshal(result.StructuredContent))); got != `{"a":"b"}` {
			t.Errorf("%s: the tool returned %s", version, got)
		}
		if _, err := connected.CallTool(t.Context(), &mcp.CallToolParams{Name: "plugin_one_other"}); err == nil {
			t.Errorf("%s: a tool outside the profile was called", version)
		}
		r.want(r.send(token, "POST /api/v1/call", `{"tool":"plugin_one_other"}`), http.StatusUnprocessableEntity, "plugin_one_other")
		r.api("PUT /profiles/some", object{"everything": true})
		<-changed.Done()
		connected.Close()
	}
}
