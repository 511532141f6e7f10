package host

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"

	"paddock/capability"
)

// Web makes HTTP requests. It checks each redirect with [Reach].
type Web interface {
	Fetch(context.Context, FetchParams) (FetchResult, error)
}

// FetchParams are a request.
type FetchParams struct {
	URL     string            `json:"url"`
	Method  string            `json:"method,omitzero" jsonschema:"GET unless given"`
	Headers map[string]string `json:"headers,omitzero" jsonschema:"a value may hold ${settings.KEY}, for a secret that lists this host in its hosts"`
	Content
}

// subject leaves out the path and query, which often hold tokens.
func (p FetchParams) subject() string {
	address, _ := url.Parse(p.URL) // check has seen it
	return cmp.Or(p.Method, "GET") + " " + address.Host
}

func (p FetchParams) check() error {
	if address, err := url.Parse(p.URL); err != nil || address.Hostname() == "" {
		return errors.New("the url is not one such as https://example.com/path")
	}
	if !slices.Contains([]string{"", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}, p.Method) {
		return errors.New("the method is not GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS")
	}
	return errors.Join(atMost("url", len(p.URL), maxURL), atMost("headers", len(p.Headers), maxHeaders), p.Content.check())
}

func (p FetchParams) refusal(grants capability.Set) *Refusal {
	address, _ := url.Parse(p.URL) // check has seen it
	return Reach(grants, address)
}

// Endpoint returns the host and port that an HTTP or HTTPS address leads to.
func Endpoint(address *url.URL) string {
	usual := "443"
	if address.Scheme == "http" {
		usual = "80"
	}
	return net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), usual))
}

// Reach returns nil if grants let net.fetch ask for an address.
func Reach(grants capability.Set, address *url.URL) *Refusal {
	endpoint, err := capability.ParseHost(Endpoint(address))
	switch {
	case err != nil || strings.Contains(endpoint, "*"):
		return &Refusal{Target: address.Host, Why: "no capability can name that host"}
	case address.Scheme != "https" && (address.Scheme != "http" || !strings.HasPrefix(endpoint, "localhost:")):
		return &Refusal{Target: address.Scheme + "://" + address.Host, Why: "it speaks HTTPS, and HTTP only to localhost"}
	case grants.CoversHost(endpoint):
		return nil
	}
	if short, err := capability.ParseHost(strings.TrimSuffix(endpoint, ":443")); err == nil {
		endpoint = short
	}
	return &Refusal{Target: endpoint, Needs: capability.Net(endpoint)}
}

// A FetchResult is a response, whatever its status.
type FetchResult struct {
	Status  int               `json:"status"`
	URL     string            `json:"url" jsonschema:"after redirects"`
	Headers map[string]string `json:"headers" jsonschema:"by lowercase name"`
	Content
}
