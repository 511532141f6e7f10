package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"paddock/capability/endpoint"
	"paddock/mcpbridge/overhttp"
)

const (
	wellKnown = "/.well-known/oauth-protected-resource"
	greeting  = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"paddock","version":"1"}}}`
)

// A resource is what a server says about signing in to it.
type resource struct {
	oauthex.ProtectedResourceMetadata
	metadataURL string   // empty if it has no metadata, as before 2025-06-18
	issuer      string   // its provider
	scopes      []string // those that it asks for
	open        bool     // it has no metadata, and is not known to have refused a request
	reach       reach
}

// OffersSignIn reports whether the server publishes a way to sign in. If that cannot be found out, it may have one.
func (s *Server) OffersSignIn(ctx context.Context) bool {
	r, err := s.discover(ctx, signIn{})
	if err != nil || r.metadataURL != "" {
		return true
	}
	provider, _ := s.providerOf(ctx, r) // many servers answer any path with something
	return provider != nil
}

// discover greets the server with no token, and reads the metadata that its refusal points at.
func (s *Server) discover(ctx context.Context, last signIn) (r resource, err error) {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	response, err := s.greet(ctx, &r.reach)
	if err != nil {
		return r, fmt.Errorf("%s could not be reached: %w", s.URL.Host, err)
	}
	response.Body.Close()
	challenge := challengeIn(response.Header)
	r.Resource, r.issuer = s.origin()+s.URL.EscapedPath(), s.origin()
	places := []string{cmp.Or(challenge["resource_metadata"], last.Metadata), s.origin() + wellKnown + strings.TrimSuffix(s.URL.EscapedPath(), "/"), s.origin() + wellKnown}
	for _, place := range places {
		if found, err := s.readMetadata(ctx, place, &r); err != nil {
			return r, err
		} else if found {
			break
		}
	}
	r.open = r.metadataURL == "" && response.StatusCode < http.StatusMultipleChoices && last.Wanted == nil
	if r.scopes = union(strings.Fields(challenge["scope"]), last.Wanted); r.scopes == nil {
		r.scopes = r.ScopesSupported
	}
	return r, nil
}

// greet also finds the server's reach, from the address that answered. A second
// lookup of its name could be given another answer.
func (s *Server) greet(ctx context.Context, found *reach) (*http.Response, error) {
	to, err := endpoint.OfURL(s.URL)
	if err != nil {
		return nil, err
	}
	if address, ok := to.Address(); ok {
		*found = reachOf(address)
	} else if s.URL.Scheme == "http" && s.Dialer.Proxied(to) {
		*found = private // only a name of the person's own network may have plain HTTP
	} else if !s.Dialer.Proxied(to) {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			at, _ := netip.ParseAddrPort(info.Conn.RemoteAddr().String()) // it is TCP
			*found = reachOf(at.Addr())
		}})
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL.String(), strings.NewReader(greeting))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	base := s.Dialer.Transport()
	base.DisableKeepAlives = true
	response, err := (&http.Client{Transport: base, CheckRedirect: s.checkRedirect}).Do(s.withCredentials(request, ""))
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the URL, which may hold a key
	}
	return response, err
}

// fetch reads a document that the server has led to, if there is one at that place.
func (s *Server) fetch(ctx context.Context, r reach, place string, into any) (found bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, place, nil)
	if place == "" || err != nil {
		return false, nil
	}
	response, err := s.providerClient(r).Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(into) == nil, nil
}

// readMetadata fills r from a document, if there is one at that place.
func (s *Server) readMetadata(ctx context.Context, place string, r *resource) (found bool, err error) {
	var metadata oauthex.ProtectedResourceMetadata
	if found, err := s.fetch(ctx, r.reach, place, &metadata); !found || len(metadata.AuthorizationServers) == 0 {
		return false, err
	} else if !covers(metadata.Resource, s.URL) {
		return false, fmt.Errorf("%s asks for a token that is meant for %.200q, which it could then use there", s.URL.Host, metadata.Resource)
	}
	r.ProtectedResourceMetadata, r.metadataURL, r.issuer = metadata, place, metadata.AuthorizationServers[0]
	return true, nil
}

// providerOf returns the metadata of the server's provider, or nil if there is none.
func (s *Server) providerOf(ctx context.Context, r resource) (provider *oauthex.AuthServerMeta, err error) {
	if r.metadataURL == "" { // in 2025-03-26 the server was its own provider, whatever issuer it named
		if found, err := s.fetch(ctx, r.reach, r.issuer+"/.well-known/oauth-authorization-server", &provider); err != nil {
			return nil, err
		} else if found && provider != nil && sameOrigin(provider.Issuer, s.URL) {
			return provider, nil
		}
	}
	return auth.GetAuthServerMetadata(ctx, r.issuer, s.providerClient(r.reach))
}

// fixedEndpoints are where 2025-03-26 has those of a provider with no metadata.
func fixedEndpoints(issuer string) *oauthex.AuthServerMeta {
	base := strings.TrimSuffix(issuer, "/")
	return &oauthex.AuthServerMeta{Issuer: issuer, AuthorizationEndpoint: base + "/authorize", TokenEndpoint: base + "/token", RegistrationEndpoint: base + "/register"}
}

func sameOrigin(address string, server *url.URL) bool {
	parsed, err := url.Parse(address)
	return err == nil && overhttp.SameOrigin(parsed, server)
}

// covers reports whether a resource's name is the server's URL or lies above it. Many servers name only their origin.
func covers(name string, server *url.URL) bool {
	named, err := url.Parse(name)
	return err == nil && overhttp.SameOrigin(named, server) && strings.HasPrefix(server.Path+"/", strings.TrimSuffix(named.Path, "/")+"/")
}
