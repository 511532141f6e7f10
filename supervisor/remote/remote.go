// Package remote reaches an MCP server at a URL with the person's credentials:
// the headers that they gave, or the tokens of a sign-in.
//
// Start with [Server.Open], which adds them to each request. [Server.Login] signs
// in, and tokens.go renews the tokens once for all of Paddock's processes.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"paddock/mcpbridge/mask"
	"paddock/mcpbridge/overhttp"
	"paddock/sandbox/egress"
)

const (
	userAgent    = "paddock"
	maxRedirects = 5
	// maxAttempts bounds the repeats of a request whose token was refused, and which therefore did not run.
	maxAttempts = 4
)

// ErrSignIn is wrapped by the error of a request that needs a sign-in, or a wider one.
var ErrSignIn = errors.New("needs a sign-in")

// A Server is one remote server of one plugin. Its fields are fixed at its first use.
type Server struct {
	Name   string // as `paddock login` takes it
	URL    *url.URL
	Header http.Header
	// TokenFile holds the sign-in. Its folder is made when needed.
	TokenFile string
	Dialer    *egress.Dialer
	// Masker is told of each token before that is sent.
	Masker *mask.Masker

	cached   atomic.Pointer[cachedSignIn]
	updating sync.Mutex
}

// Open returns the way to the server. Its HTTP client sends nothing to any other origin.
func (s *Server) Open() overhttp.Server {
	connected, disconnect := context.WithCancel(context.Background())
	base := s.Dialer.Until(connected).Transport()
	base.MaxIdleConns, base.MaxIdleConnsPerHost = 32, 32
	base.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second} // or after a change of network, calls would wait on a dead connection
	client := &http.Client{Transport: &authorizer{s, base}, CheckRedirect: s.checkRedirect}
	return overhttp.Server{URL: s.URL, HTTP: client, Disconnect: func() {
		disconnect()
		s.updating.Lock() // waits for a renewal, whose tokens would be lost if the process ended now
		defer s.updating.Unlock()
	}}
}

func (s *Server) checkRedirect(next *http.Request, via []*http.Request) error {
	if !overhttp.SameOrigin(next.URL, s.URL) || next.Method != via[0].Method || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// An authorizer adds the credentials to requests.
type authorizer struct {
	server *Server
	base   *http.Transport
}

func (a *authorizer) RoundTrip(request *http.Request) (*http.Response, error) {
	s := a.server
	if !overhttp.SameOrigin(request.URL, s.URL) {
		return nil, fmt.Errorf("%s is not the server's origin", request.URL.Host)
	}
	// DELETE ends a session, often just before the harness kills Paddock. A renewal begun now might never be saved.
	if request.Method == http.MethodDelete {
		in, err := s.current()
		if err != nil {
			return nil, err
		}
		return a.base.RoundTrip(s.withCredentials(request, in.AccessToken))
	}
	token, renewed, err := s.accessToken(request.Context(), "")
	for attempt := 1; err == nil; attempt++ {
		response, sendErr := a.base.RoundTrip(s.withCredentials(request, token))
		if sendErr != nil || !refusesCredentials(response) {
			return response, sendErr
		}
		_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection can be used again
		response.Body.Close()
		if token == "" || response.StatusCode == http.StatusForbidden || renewed && attempt > 1 && !s.replaced(token) || attempt == maxAttempts {
			err = s.refusal(request, response)
		} else {
			token, renewed, err = s.accessToken(request.Context(), token)
		}
	}
	return nil, overhttp.Explained{Err: err}
}

func (s *Server) withCredentials(request *http.Request, token string) *http.Request {
	sent := *request
	sent.Header = make(http.Header, len(s.Header)+len(request.Header)+2)
	sent.Header["User-Agent"] = []string{userAgent}
	maps.Copy(sent.Header, s.Header)
	maps.Copy(sent.Header, request.Header)
	if token != "" {
		s.Masker.Add(token)
		sent.Header["Authorization"] = []string{"Bearer " + token}
	}
	if request.GetBody != nil {
		sent.Body, _ = request.GetBody() // it is in memory
	}
	return &sent
}

func refusesCredentials(response *http.Response) bool {
	return response.StatusCode == http.StatusUnauthorized ||
		response.StatusCode == http.StatusForbidden && challengeIn(response.Header)["error"] == "insufficient_scope"
}

// challengeIn returns the parameters of an answer's Bearer challenge, or nil.
func challengeIn(header http.Header) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(header.Values("WWW-Authenticate")) // a malformed one says nothing
	if i := slices.IndexFunc(challenges, func(c oauthex.Challenge) bool { return c.Scheme == "bearer" }); i >= 0 {
		return challenges[i].Params
	}
	return nil
}

// refusal words the server's refusal of the credentials, and notes what it asks for, for the next sign-in.
func (s *Server) refusal(request *http.Request, response *http.Response) error {
	challenge := challengeIn(response.Header)
	if s.hasOwnToken() || len(s.Header) > 0 && challenge["resource_metadata"] == "" && !s.SignedIn() {
		return fmt.Errorf("%s answered %s to the headers that it was sent\nThe person can give new values with `paddock secret`; `paddock show %s` names them",
			s.URL.Host, response.Status, strings.Split(s.Name, ".")[0])
	}
	if challenge["scope"]+challenge["resource_metadata"] != "" {
		_ = s.update(request.Context(), func(in *signIn) error { // the sign-in works without, if less well
			in.Metadata = cmp.Or(challenge["resource_metadata"], in.Metadata)
			in.Wanted = union(strings.Fields(challenge["scope"]), in.Wanted)
			return nil
		})
	}
	if response.StatusCode != http.StatusForbidden {
		return s.needsSignIn("")
	}
	err := s.needsSignIn(fmt.Sprintf(" that allows more (%.200q)", challenge["scope"]))
	if in, _ := s.read(); in.Chosen.Scopes != nil {
		return fmt.Errorf("%w, and must name all its scopes with --scope, since they have limited it to %q", err, strings.Join(in.Chosen.Scopes, " "))
	}
	return err
}

// hasOwnToken reports whether the person has given an Authorization header, which takes the place of a sign-in.
func (s *Server) hasOwnToken() bool { return s.Header.Get("Authorization") != "" }

func (s *Server) needsSignIn(why string) error {
	return fmt.Errorf("%s %w%s\nThe person can sign in with `paddock login %s`", s.URL.Host, ErrSignIn, why, s.Name)
}

// maxScopes bounds what a server can have remembered.
const maxScopes = 100

// union returns the scopes in any of the lists, in their order.
func union(lists ...[]string) (all []string) {
	for _, scope := range slices.Concat(lists...) {
		if len(all) < maxScopes && !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}
