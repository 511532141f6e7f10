// Package fetch stands behind net.fetch.
//
// Start with [New]. Every request, the first or a redirect, passes
// [Client.RoundTrip], and every connection is made by package egress.
package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"paddock/capability/endpoint"
	"paddock/capability/host"
	"paddock/manifest"
	"paddock/manifest/bounded"
	"paddock/sandbox"
	"paddock/sandbox/egress"
	"paddock/supervisor/plugin"
)

const timeout = 60 * time.Second

// A Client makes one plugin's requests. It implements [host.Web].
type Client struct {
	plugin    func() *plugin.Plugin
	mask      func(string) string
	transport func() http.RoundTripper
}

// New returns a client for a plugin as it stands at each request. mask hides its secrets in a text.
// mock is nil outside a plugin's tests.
func New(current func() *plugin.Plugin, mask func(string) string, mock *sandbox.Mock) *Client {
	granted := func(to endpoint.Endpoint) bool { return current().Grants.CoversHost(to.String()) }
	return &Client{current, mask, sync.OnceValue(func() http.RoundTripper { return mock.Before(egress.Default().WithGrants(granted).Transport()) })}
}

// Fetch makes a request, and follows up to nine redirects.
func (c *Client) Fetch(ctx context.Context, p host.FetchParams) (none host.FetchResult, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("there was no whole answer within %v", timeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, p.Method, p.URL, bytes.NewReader(p.Bytes()))
	if err != nil {
		return none, err
	}
	request.Header.Set("User-Agent", "paddock")
	masked := false
	for name, value := range p.Headers {
		for key, standIn := range c.plugin().Bound { // a child may have one in its environment
			value = strings.ReplaceAll(value, standIn, manifest.SettingVariable(key))
		}
		request.Header.Set(name, value)
		masked = masked || len(manifest.SettingsUsed(value)) > 0
	}
	request.Header.Del("Accept-Encoding") // a compressed body could not be masked
	response, err := (&http.Client{Transport: c}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if _, refused := errors.AsType[*host.Refusal](err); refused {
			return none, err
		}
		return none, errors.New(c.mask(failure.Err.Error()))
	}
	defer response.Body.Close()
	body, err := bounded.Read(response.Body, host.MaxContent)
	if errors.Is(err, bounded.ErrTooLarge) {
		return none, fmt.Errorf("the response is larger than the limit of %d MiB; ask for less", host.MaxContent>>20)
	} else if err != nil {
		return none, err
	}
	return c.result(response, body, masked), nil
}

// result keeps a secret from the plugin even where the server repeats it.
func (c *Client) result(response *http.Response, body []byte, masked bool) host.FetchResult {
	mask := func(text string) string { return text }
	if masked {
		mask = c.mask
	}
	headers := map[string]string{}
	for name, values := range response.Header {
		headers[strings.ToLower(name)] = mask(strings.Join(values, ", "))
	}
	return host.FetchResult{
		Status: response.StatusCode, URL: mask(response.Request.URL.String()), Headers: headers,
		Content: host.ContentOf([]byte(mask(string(body)))),
	}
}

// RoundTrip checks one request against the grants as they stand, and fills in its secrets.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	plugin := c.plugin()
	if refusal := host.Reach(plugin.Grants, request.URL); refusal != nil {
		return nil, refusal
	}
	filled := request.Clone(request.Context())
	if redirected := request.Response != nil; redirected {
		filled.Header.Del("Referer") // it would tell the next host the last one's query
	}
	for name := range filled.Header {
		value, err := fill(plugin, filled.Header.Get(name), host.Endpoint(request.URL))
		switch {
		case err == nil:
			filled.Header.Set(name, value)
		case request.Response != nil:
			filled.Header.Del(name) // a redirect goes on without what is not for its host
		default:
			return nil, err
		}
	}
	response, err := c.transport().RoundTrip(filled)
	if refused, ok := errors.AsType[*egress.RefusedError](err); ok {
		err = &host.Refusal{Target: host.Endpoint(request.URL), Why: refused.Reason}
	}
	return response, err
}

// fill replaces each ${settings.KEY} in a header's value, if that secret may go to address.
func fill(p *plugin.Plugin, value, address string) (string, error) {
	var pairs []string
	for _, key := range manifest.SettingsUsed(value) {
		secret, set := p.SecretValues[key]
		if !p.Setting(key).Lists(address) {
			return "", &host.Refusal{Target: address, Why: fmt.Sprintf("no secret setting %.100s lists that host in its hosts", key)}
		} else if !set || p.SecretFiles[key] {
			return "", fmt.Errorf("the secret %s has no value that a header can take; run `paddock secret %s %[1]s`", key, p.Name)
		}
		pairs = append(pairs, "${settings."+key+"}", secret.Text)
	}
	return strings.NewReplacer(pairs...).Replace(value), nil
}
