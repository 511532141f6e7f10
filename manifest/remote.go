package manifest

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"paddock/capability"
	"paddock/capability/endpoint"
)

// IsRemote reports whether the server is at a URL, and has no command.
func (s Server) IsRemote() bool { return s.URL != "" }

// Needs returns the capability without which the server cannot be started.
func (s Server) Needs() capability.Capability {
	if !s.IsRemote() {
		return capability.Exec(s.Command)
	}
	to, _ := remoteEndpoint(s.URL) // a valid manifest has a valid one
	return capability.Net(to.String())
}

// CheckURL says what is wrong with a remote server's URL.
func CheckURL(address string) error {
	_, err := remoteEndpoint(address)
	return err
}

// remoteEndpoint returns the host and port of a URL. Its errors do not quote the URL, which may hold a key.
func remoteEndpoint(address string) (endpoint.Endpoint, error) {
	u, err := url.Parse(address)
	_, rest, _ := strings.Cut(address, "://")
	switch authority, _, _ := strings.Cut(rest, "/"); {
	case err == nil && u.User != nil, err != nil && strings.Contains(authority, "@"): // a setting may have taken the password's place
		return endpoint.Endpoint{}, errors.New("the URL holds a user or password; send them in an Authorization header instead")
	case err != nil && strings.Contains(address, "{"):
		return endpoint.Endpoint{}, errors.New("the URL's host must be written out, since approval says where calls go; only its path and query can hold settings")
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "":
		return endpoint.Endpoint{}, errors.New("a server's URL must be written like https://mcp.example.com/mcp")
	}
	to, err := endpoint.OfURL(u)
	switch {
	case err != nil:
		return to, fmt.Errorf("the URL's host: %w", err)
	case strings.Contains(to.Host, "*"):
		return to, errors.New("the URL's host has a wildcard; name one host")
	case u.Scheme == "http" && !isNearby(to):
		return to, fmt.Errorf("over http, anyone on the way to %s could read your calls and tokens; use https", to.Host)
	}
	return to, nil
}

// isNearby reports whether a host is this machine or, by its address or name, on a private network.
func isNearby(to endpoint.Endpoint) bool {
	if address, ok := to.Address(); ok {
		return to.IsLocal() || endpoint.IsPrivate(address)
	}
	return to.IsLocal() || !strings.Contains(to.Host, ".") ||
		slices.ContainsFunc([]string{".local", ".internal", ".lan", ".home.arpa", ".ts.net"}, func(suffix string) bool { return strings.HasSuffix(to.Host, suffix) })
}

// ownHeaders are those that HTTP and MCP set.
var ownHeaders = []string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Mcp-Session-Id"}

func (c checker) remote(at string, s Server) {
	if err := CheckURL(s.URL); err != nil {
		c.report(at+".url", "%v", err)
	} else if host, _ := s.Needs().Host(); !c.Allow.Has(s.Needs()) {
		c.report(at+".url", "the host %q is not allowed; add just that to net under [allow]", host)
	}
	if s.Command != "" || len(s.Args)+len(s.Env)+len(s.Network.Hosts) > 0 || s.Network.Any || s.SharedHome {
		c.report(at+".url", "server %q has a url, so nothing is run for it; remove its command, args, env, network and home", s.Name)
	}
	c.words(at+".url", s.URL)
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) || slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)) {
			c.report(at+".headers", "%q cannot name a header; remove it", name)
		} else if !httpguts.ValidHeaderFieldValue(s.Headers[name]) {
			c.report(at+".headers", "the header %s holds a line break or control character; remove that", name)
		}
		c.words(at+".headers."+name, s.Headers[name])
	}
}

// ExpandRemote returns a remote server's URL and headers. A header is left out while a setting that it uses is empty.
func (v Variables) ExpandRemote(s Server) (*url.URL, http.Header, error) {
	header := http.Header{}
	for name, text := range s.Headers {
		if slices.ContainsFunc(SettingsUsed(text), func(key string) bool { return v.Expand(SettingVariable(key)) == "" }) {
			continue
		}
		if header.Set(name, withOneScheme(strings.TrimSpace(v.Expand(text)))); !httpguts.ValidHeaderFieldValue(header.Get(name)) {
			return nil, nil, fmt.Errorf("the value for its header %s holds a line break or control character", name)
		}
	}
	escaped := Variables{Declared: v.Declared, Settings: map[string]string{}}
	for key, value := range v.Settings {
		escaped.Settings[key] = strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	}
	address, err := url.Parse(escaped.Expand(s.URL))
	if err != nil {
		return nil, nil, errors.New("its URL is not valid once its settings are filled in")
	}
	return address, header, nil
}

// withOneScheme mends "Bearer Bearer x", which comes of typing a token with the scheme that its header already has.
func withOneScheme(value string) string {
	if words := strings.Fields(value); len(words) == 3 && strings.EqualFold(words[0], words[1]) {
		return words[0] + " " + words[2]
	}
	return value
}

// readRemote reads one of the remotes of a server.json.
func (p *Plugin) readRemote(t *table) {
	s := Server{Name: foreignServer, URL: p.registryTemplate(t, t.text("url")), NoWorkspace: true}
	for _, header := range t.tables("headers") {
		if s.Headers == nil {
			s.Headers = map[string]string{}
		}
		name := header.text("name")
		s.Headers[name] = p.registryValue(header, name)
	}
	if err := CheckURL(s.URL); err != nil {
		t.problem("url", "%v. With the whole URL, use `paddock add NAME --url URL`", err)
		return
	}
	p.allow(s.Needs())
	p.Servers, p.AskHosts = append(p.Servers, s), false
}
