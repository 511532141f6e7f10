package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"paddock/mcpbridge/mask"
	"paddock/sandbox/egress"
)

// A provider is a server and its sign-in in one. Its refresh tokens work once, and a second use ends the sign-in.
type provider struct {
	*httptest.Server
	t         *testing.T
	tokenFile string

	mu         sync.Mutex
	generation int // of the tokens that are valid
	expired    bool
	revoked    bool
	outage     bool
	scope      string // granted
	needs      string
	resource   string
}

func newProvider(t *testing.T) *provider {
	p := &provider{t: t, tokenFile: filepath.Join(t.TempDir(), "secrets", "sign-in"), needs: "read"}
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	return p
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	send := func(status int, body map[string]any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
	switch access := fmt.Sprint("access-token-", p.generation); r.URL.Path {
	case wellKnown + "/mcp":
		send(200, map[string]any{"resource": cmp.Or(p.resource, p.URL+"/"), "authorization_servers": []string{p.URL}})
	case "/.well-known/oauth-authorization-server":
		send(200, map[string]any{
			"issuer": p.URL, "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token",
			"registration_endpoint": p.URL + "/register", "code_challenge_methods_supported": []string{"S256"},
		})
	case "/register":
		send(201, map[string]any{"client_id": "registered", "token_endpoint_auth_method": "none"})
	case "/authorize":
		p.scope, p.revoked = r.FormValue("scope"), false
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+r.FormValue("state"), http.StatusFound)
	case "/token":
		p.revoked = p.revoked || !p.outage && r.FormValue("grant_type") == "refresh_token" && r.FormValue("refresh_token") != fmt.Sprint("refresh-", p.generation)
		switch {
		case p.outage:
			send(503, nil)
		case p.revoked || r.FormValue("resource") != p.URL+"/" || r.Header.Get("X-Tenant") != "":
			send(400, map[string]any{"error": "invalid_grant"})
		default:
			p.generation, p.expired, p.scope = p.generation+1, false, cmp.Or(r.FormValue("scope"), p.scope)
			send(200, map[string]any{"access_token": fmt.Sprint("access-token-", p.generation), "refresh_token": fmt.Sprint("refresh-", p.generation), "expires_in": 3600})
		}
	case "/mcp":
		switch {
		case r.Header.Get("Authorization") != "Bearer "+access || p.expired || p.revoked:
			w.Header().Set("WWW-Authenticate", `Bearer scope="read"`)
			send(401, nil)
		case !strings.Contains(p.scope, p.needs):
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+p.needs+`"`)
			send(403, nil)
		default:
			_, _ = io.Copy(w, r.Body)
		}
	default:
		http.NotFound(w, r)
	}
}

func (p *provider) then(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// process returns the server as one more process of Paddock has it.
func (p *provider) process() *Server {
	address, _ := url.Parse(p.URL + "/mcp")
	return &Server{Name: "far", URL: address, TokenFile: p.tokenFile, Dialer: egress.New(func(string) string { return "" }), Masker: new(mask.Masker)}
}

// login signs in with a browser that approves at once.
func (p *provider) login(s *Server) {
	p.t.Helper()
	page := make(chan string, 1)
	err := s.Login(p.t.Context(), LoginOptions{Show: func(address string) {
		go func() { page <- get(http.DefaultClient, address) }()
	}})
	if err != nil {
		p.t.Fatal(err)
	} else if text := <-page; !strings.Contains(text, "is signed in") {
		p.t.Fatalf("the browser shows %s", text)
	}
}

func get(client *http.Client, address string) string { return textOf(client.Get(address)) }

func textOf(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (p *provider) wantCall(s *Server, want string) {
	p.t.Helper()
	way := s.Open()
	defer way.Disconnect()
	if got := textOf(way.HTTP.Post(s.URL.String(), "text/plain", strings.NewReader("works"))); !strings.Contains(got, want) {
		p.t.Errorf("got %q, want %q", got, want)
	}
}

func TestASignInFromBeginningToEnd(t *testing.T) {
	p := newProvider(t)
	session := p.process()
	p.wantCall(session, "needs a sign-in\nThe person can sign in with `paddock login far`")
	p.login(p.process())
	p.wantCall(session, "works")
	if info, err := os.Stat(p.tokenFile); err != nil || info.Mode() != 0o600 || session.Masker.Text("access-token-1") != mask.Masked {
		t.Errorf("the token is not kept as a secret: %v, %v", info, err)
	}

	p.then(func() { p.expired, p.outage = true, true })
	p.wantCall(session, "is kept: the provider answered 503")
	p.then(func() { p.outage = false })
	p.wantCall(session, "works")

	p.then(func() { p.needs = "write" })
	p.wantCall(session, `needs a sign-in that allows more ("write")`)
	p.login(p.process())
	if p.wantCall(session, "works"); p.scope != "read write" {
		t.Errorf("the second sign-in asked for %q", p.scope)
	}

	p.then(func() { p.revoked = true })
	p.wantCall(session, "needs a sign-in, since the provider answered invalid_grant")
	p.login(p.process())
	if was, err := p.process().Logout(t.Context()); !was || err != nil {
		t.Errorf("logout: %v, %v", was, err)
	}
	p.wantCall(session, "needs a sign-in\n")
}

func TestTokensAreRenewedOnceForAllProcesses(t *testing.T) {
	p := newProvider(t)
	p.login(p.process())
	sessions := []*Server{p.process(), p.process(), p.process(), p.process()}
	const expiries = 10
	for range expiries {
		p.then(func() { p.expired = true })
		var calls sync.WaitGroup
		for _, session := range append(sessions, sessions...) {
			calls.Go(func() { p.wantCall(session, "works") })
		}
		calls.Wait()
	}
	if p.generation != 1+expiries {
		t.Errorf("%d renewals for %d expiries", p.generation-1, expiries)
	}
}

func TestATokenIsNotSpentUnlessItsSuccessorCanBeSaved(t *testing.T) {
	p := newProvider(t)
	p.login(p.process())
	if err := os.MkdirAll(p.tokenFile+".new/in-the-way", 0o700); err != nil {
		t.Fatal(err)
	}
	p.then(func() { p.expired = true })
	p.wantCall(p.process(), "cannot be saved")
	os.RemoveAll(p.tokenFile + ".new")
	p.wantCall(p.process(), "works")
}

func TestSigningInWithNoBrowserHere(t *testing.T) {
	p, pasted := newProvider(t), make(chan string, 1)
	elsewhere := &http.Client{CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if got := get(http.DefaultClient, strings.Replace(next.URL.String(), "state=", "state=x", 1)); !strings.Contains(got, "not the sign-in") {
			t.Errorf("with another state: %s", got)
		}
		pasted <- " " + next.URL.String() + "\r\n"
		return http.ErrUseLastResponse
	}}
	if err := p.process().Login(t.Context(), LoginOptions{Pasted: pasted, Show: func(address string) { go get(elsewhere, address) }}); err != nil {
		t.Fatal(err)
	}
	p.wantCall(p.process(), "works")
}

func TestAClientThatSignsInAsItself(t *testing.T) {
	p := newProvider(t)
	s := p.process()
	s.Header = http.Header{"X-Tenant": {"only for the server"}}
	if err := s.Login(t.Context(), LoginOptions{Choices: Choices{Client: Client{ID: "ci", Secret: "s", Unattended: true}}}); err != nil {
		t.Fatal(err)
	}
	p.then(func() { p.expired = true })
	p.wantCall(s, "works")
	if _, err := s.Logout(t.Context()); err != nil {
		t.Fatal(err)
	}
	p.wantCall(p.process(), "needs a sign-in")
	if in, _ := s.read(); in.Secret+in.Chosen.Client.Secret != "" {
		t.Error("its secret outlasts the sign-in")
	}
}

func TestChosenScopesAndClientsAreKept(t *testing.T) {
	p := newProvider(t)
	s := p.process()
	if err := s.Choose(t.Context(), Choices{Client{ID: "mine"}, []string{"list"}}); err != nil {
		t.Fatal(err)
	}
	for _, when := range []string{"at first", "after a refusal", "after signing out"} {
		if when == "after signing out" {
			if was, err := s.Logout(t.Context()); !was || err != nil || s.SignedIn() {
				t.Fatal(was, err)
			}
		}
		p.login(s)
		if in, _ := s.read(); p.scope != "list" || in.ClientID != "mine" {
			t.Errorf("%s, the client %s asked for %q", when, in.ClientID, p.scope)
		}
		p.wantCall(s, `with --scope, since they have limited it to "list"`)
	}
}

func TestEndingASessionSpendsNoToken(t *testing.T) {
	p := newProvider(t)
	s := p.process()
	p.login(s)
	p.then(func() { p.expired = true })
	way := s.Open()
	defer way.Disconnect()
	request, _ := http.NewRequest(http.MethodDelete, s.URL.String(), nil)
	if textOf(way.HTTP.Do(request)); p.generation != 1 {
		t.Error("the token was renewed")
	}
}

func TestWhichRefusalsEndASignIn(t *testing.T) {
	for refusal, want := range map[providerRefusal]bool{
		{400, "invalid_grant", ""}: true, {401, "", ""}: true, {200, "bad_refresh_token", ""}: true, {403, "invalid_grant", ""}: true,
		{403, "", ""}: false, {404, "", ""}: false, {408, "", ""}: false, {429, "slow_down", ""}: false, {500, "server_error", ""}: false, {400, "temporarily_unavailable", ""}: false,
	} {
		if refusal.isFinal() != want {
			t.Errorf("%d %q: want %v", refusal.status, refusal.code, want)
		}
	}
}

func TestAServerThatGreetsAnyone(t *testing.T) {
	for hidden, offers := range map[string]bool{"/nothing": true, wellKnown: true, "/.well-known": false} {
		p := &provider{tokenFile: filepath.Join(t.TempDir(), "sign-in")}
		p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, hidden) {
				http.NotFound(w, r)
			} else if r.URL.Path != "/mcp" {
				p.ServeHTTP(w, r)
			}
		}))
		t.Cleanup(p.Close)
		if p.process().OffersSignIn(t.Context()) != offers {
			t.Errorf("without %s: want %v", hidden, offers)
		}
		ctx, stop := context.WithCancel(t.Context())
		err := p.process().Login(ctx, LoginOptions{Show: func(string) { stop() }})
		if stop(); errors.Is(err, context.Canceled) != offers || !offers && !strings.Contains(err.Error(), "asks for no sign-in") {
			t.Errorf("without %s: %v", hidden, err)
		}
	}
}

// With a proxy set, plain HTTP has pools of its own, which a transport does not count among its idle connections.
func TestDisconnectingClosesEveryConnection(t *testing.T) {
	closed := make(chan bool, 1)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			closed <- true
		}
	}
	server.Start()
	defer server.Close()
	s := newProvider(t).process()
	s.URL, _ = url.Parse(server.URL)
	s.Dialer = egress.New(func(name string) string { return map[string]string{"HTTPS_PROXY": server.URL}[name] })
	way := s.Open()
	get(way.HTTP, server.URL)
	way.Disconnect()
	select {
	case <-closed:
	case <-time.After(20 * time.Second): // a pool would close it after 30
		t.Error("the connection is still open")
	}
}

func TestCredentialsGoOnlyToTheirOrigin(t *testing.T) {
	p := newProvider(t)
	p.login(p.process())
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "got ", r.Header.Get("Authorization"), ".")
	}))
	defer other.Close()
	moved := p.process()
	moved.URL, _ = url.Parse(other.URL)
	p.wantCall(moved, "got .")

	redirecting := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	s := p.process()
	s.URL, _ = url.Parse(redirecting.URL)
	s.Header = http.Header{"Authorization": {"Bearer key"}}
	if got := get(s.Open().HTTP, redirecting.URL); strings.Contains(got, "got ") {
		t.Errorf("the redirect was followed: %s", got)
	}

	p.then(func() { p.resource = other.URL })
	if err := p.process().Login(t.Context(), LoginOptions{}); err == nil || !strings.Contains(err.Error(), "could then use there") {
		t.Errorf("a sign-in for another resource: %v", err)
	}
}

func TestWhatAServerMayName(t *testing.T) {
	for address, least := range map[string]reach{
		"https://login.example.com/x": public,
		"http://login.example.com/x":  private,
		"https://10.1.2.3/":           private,
		"https://100.64.0.1/":         private,
		"https://[fd00::1]/":          private,
		"https://[::ffff:10.0.0.1]/":  private,
		"https://localhost/":          thisMachine,
		"http://127.0.0.1:8080/":      thisMachine,
		"http://169.254.169.254/":     thisMachine + 1,
		"https://[fe80::1]/":          thisMachine + 1,
		"file:///etc/passwd":          thisMachine + 1,
		"vscode://open/x":             thisMachine + 1,
	} {
		parsed, _ := url.Parse(address)
		for r := public; r <= thisMachine; r++ {
			if err := r.allows(parsed); (err == nil) != (r >= least) {
				t.Errorf("%s for reach %d: %v", address, r, err)
			}
		}
	}
}

func TestAPublicServersNameCannotLeadToThisMachine(t *testing.T) {
	s, connected := newProvider(t).process(), false
	s.Dialer.Connect = func(context.Context, string, string) (net.Conn, error) {
		connected = true
		return nil, errors.ErrUnsupported
	}
	for _, r := range []reach{public, thisMachine} {
		dial := s.providerClient(r).Transport.(guard).base.(*http.Transport).DialContext
		if _, err := dial(t.Context(), "tcp", s.URL.Host); connected != (r == thisMachine) {
			t.Errorf("for reach %d: %v", r, err)
		}
	}
}
