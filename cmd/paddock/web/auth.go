package web

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

const (
	linkLifetime = 10 * time.Minute
	// recheckInterval leaves time to end a token's requests and sessions within a second of the token.
	recheckInterval = 250 * time.Millisecond
)

// browsers are those that have signed in, and the links with which more can. They end with the process.
// The page sends its token in a header, never as a cookie, which every other port of this machine would get too.
type browsers struct {
	links  sync.Map // when each ends, by the hash of its code
	tokens sync.Map // by hash
}

// Link returns an address that signs one browser in, once and for ten minutes.
func (s *Server) Link() string {
	code := rand.Text()
	s.browsers.links.Store(sha256.Sum256([]byte(code)), time.Now().Add(linkLifetime))
	return s.URL() + "/#code=" + code
}

type signIn struct {
	Code string `json:"code" jsonschema:"from the link that paddock ui printed"`
}

type bearer struct {
	Token string `json:"token"`
}

func (c *call) signIn(in signIn) (bearer, error) {
	ends, issued := c.browsers.links.LoadAndDelete(sha256.Sum256([]byte(in.Code)))
	if !issued || time.Now().After(ends.(time.Time)) {
		return bearer{}, failf(http.StatusUnauthorized, "this link has been used, or has expired")
	}
	text := rand.Text()
	c.browsers.tokens.Store(sha256.Sum256([]byte(text)), nil)
	return bearer{text}, nil
}

func (c *call) signOut(none) (none, error) {
	c.browsers.tokens.Delete(sha256.Sum256([]byte(bearerOf(c.request))))
	return none{}, nil
}

func bearerOf(r *http.Request) string {
	if scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(text)
	}
	return ""
}

func (s *Server) authenticate(ctx context.Context, text string) (*store.Token, error) {
	if text == "" {
		return nil, failf(http.StatusUnauthorized, "there is no token; send `Authorization: Bearer TOKEN`, with one from `paddock token create`")
	}
	if _, signedIn := s.browsers.tokens.Load(sha256.Sum256([]byte(text))); signedIn {
		return &store.Token{Scope: ops.ScopeAdmin}, nil
	}
	return ops.Authenticate(ctx, s.state, text)
}

// authorize returns the request's token, if that is enough for the route.
func (s *Server) authorize(r route, request *http.Request) (*store.Token, error) {
	token, err := s.authenticate(request.Context(), bearerOf(request))
	switch {
	case err != nil:
		return nil, err
	case !ops.ScopeAllows(token.Scope, r.scope):
		refused := failf(http.StatusForbidden, "this needs a token with the scope %s, and yours has %s", r.scope, token.Scope)
		refused.Scope = r.scope
		return nil, refused
	case token.Profile != "" && !r.profiled:
		return nil, failf(http.StatusForbidden, "your token is tied to the profile %s, so it can only list and call that profile's tools", token.Profile)
	}
	return token, nil
}

// whileValid returns a context that ends when the token is revoked or expires.
func (s *Server) whileValid(ctx context.Context, text string) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(recheckInterval):
			}
			// A session serves nothing while the store cannot be read, so that need not end it.
			if _, err := s.authenticate(ctx, text); errors.Is(err, ops.ErrBadToken) {
				cancel(err)
			}
		}
	}()
	return ctx, cancel
}

// An identity says who is asking, and what they are looking at.
type identity struct {
	Token     string `json:"token,omitempty" jsonschema:"its name; a browser that signed in has none"`
	Scope     string `json:"scope"`
	Profile   string `json:"profile,omitempty"`
	Workspace string `json:"workspace"`
	Version   string `json:"version"`
}

func (c *call) me(none) (identity, error) {
	return identity{c.token.Name, c.token.Scope, c.token.Profile, c.workspace, c.options.Version}, nil
}

type newToken struct {
	Name    string    `json:"name"`
	Scope   string    `json:"scope" jsonschema:"read, call or admin"`
	Profile string    `json:"profile,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

func (c *call) createToken(in newToken) (bearer, error) {
	text, err := ops.CreateToken(c.ctx, c.state, store.Token{Name: in.Name, Scope: in.Scope, Profile: in.Profile, Expires: in.Expires})
	return bearer{text}, err
}

func (c *call) listTokens(none) ([]store.Token, error) { return ops.Tokens(c.ctx, c.state) }

func (c *call) revokeToken(none) (none, error) {
	return none{}, ops.RevokeToken(c.ctx, c.state, c.name())
}
