package secrets

import (
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"

	"paddock/capability/endpoint"
	"paddock/sandbox/gateway/httpconn"
	"paddock/sandbox/refusal"
)

// handler serves a child's requests to one bound host.
func (p *Proxy) handler(scheme string, to endpoint.Endpoint) http.Handler {
	fail := func(w http.ResponseWriter, status int, why string) {
		p.report(refusal.Refusal{Access: refusal.Connecting, Target: to.String(), Protected: true, Reason: why})
		http.Error(w, "Paddock could not pass the request to "+to.String()+": "+why, status)
	}
	forward := httpconn.Forwarder(scheme, to, exchange{p, to}, func(w http.ResponseWriter, err error) {
		fail(w, http.StatusBadGateway, err.Error())
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := r.Host
		if strings.LastIndexByte(host, ':') <= strings.LastIndexByte(host, ']') {
			host += usualPort(scheme)
		}
		switch named, _ := endpoint.Parse(host); {
		case named != to:
			fail(w, http.StatusMisdirectedRequest, "the request's Host header names another host")
		case r.Method == http.MethodConnect || r.Header.Get("Upgrade") != "" && !isWebSocket(r.Header) && r.Header.Get("Upgrade") != "h2c":
			fail(w, http.StatusNotImplemented, "a host that a secret is bound to is reached only by HTTP and WebSocket")
		default:
			if r.Header.Get("Upgrade") == "h2c" { // an offer, which a server may ignore
				r.Header.Del("Upgrade")
			}
			p.requested(Request{to.String(), knownMethod(r.Method)})
			forward.ServeHTTP(w, r)
		}
	})
}

func isWebSocket(header http.Header) bool {
	return strings.EqualFold(header.Get("Upgrade"), "websocket")
}

// knownMethod keeps a child's own words out of the audit trail.
func knownMethod(method string) string {
	if httpconn.IsUsualMethod(method) {
		return method
	}
	return "OTHER"
}

// exchange is the transport to one bound host. Only requests and responses inside it hold real values.
type exchange struct {
	proxy *Proxy
	to    endpoint.Endpoint
}

// RoundTrip may change the request, which is the forwarder's own copy.
func (e exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	s := e.proxy.current.Load()
	for _, secret := range s.secrets {
		e.swap(request, secret)
	}
	if request.Body != nil {
		const why = "the server put its stand-in in a request's body, where it is not swapped"
		request.Body = readCloser{e.proxy.watch(s, request.Body, e.to, why), request.Body}
	}
	askForReadableResponse(request)
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, header textproto.MIMEHeader) error { // called before the forwarder's own
			s.values.header(http.Header(header))
			return nil
		},
	}))
	response, err := e.proxy.mock.Before(e.proxy.transport()).RoundTrip(request)
	if err == nil {
		err = maskResponse(response, s.values)
	}
	if err != nil {
		return nil, errors.New(s.values.text(err.Error()))
	}
	return response, nil
}

// swap puts a secret's value in place of its stand-in, where that is safe, and reports the other places.
func (e exchange) swap(request *http.Request, secret bound) {
	ownHost := covers(secret.hosts, e.to)
	swapped := func(kind, name, text string, replace func(string) string) string {
		if !secret.standIn.finds([]byte(text)) {
			return text
		} else if ownHost && isCredential(name) {
			return replace(text)
		}
		e.proxy.misplaced(secret, e.to, "the server put its stand-in in "+kind+", where it is not swapped")
		return text
	}
	for name, values := range request.Header {
		for i, value := range values {
			values[i] = swapped("a header that is not named like a credential", name, value, secret.inHeader)
		}
	}
	swapped("a request's path", "", request.URL.Path, nil)
	const where = "a query parameter that is not named like a credential"
	parameters := strings.Split(request.URL.RawQuery, "&")
	for i, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, "=")
		// Some servers take a semicolon for the start of another parameter.
		plain, err := url.QueryUnescape(value)
		if err != nil || strings.Contains(parameter, ";") || !strings.Contains(plain, secret.StandIn) {
			swapped(where, "", parameter, nil)
		} else if changed := swapped(where, name, plain, secret.inText); changed != plain {
			parameters[i] = name + "=" + url.QueryEscape(changed)
		}
	}
	request.URL.RawQuery = strings.Join(parameters, "&")
}

func (b bound) inText(text string) string { return strings.ReplaceAll(text, b.StandIn, b.Value) }

func (b bound) inHeader(value string) string {
	if scheme, encoded, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Basic") {
		if plain, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded)); err == nil && strings.Contains(string(plain), b.StandIn) {
			return scheme + " " + base64.StdEncoding.EncodeToString([]byte(b.inText(string(plain))))
		}
	}
	return b.inText(value)
}

// isCredential reports whether a header or query parameter is named like one that carries a token.
// In another, such as the text of a message, the host could store the value or show it to someone.
func isCredential(name string) bool {
	name = notCredentials.Replace(strings.ToLower(name))
	for _, word := range []string{"auth", "key", "token", "secret", "pass", "credential", "cookie", "session", "jwt", "appid", "app_id", "sec-websocket-protocol"} {
		if strings.Contains(name, word) {
			return true
		}
	}
	return false
}

// notCredentials removes the words that only contain a credential's name. Hosts store their values, or repeat them altered.
var notCredentials = strings.NewReplacer("authoriz", "auth", "authoris", "auth", "author", " ", "keyword", " ", "passage", " ",
	"idempotency-key", " ", "idempotency_key", " ", "pagetoken", " ", "page_token", " ")

type readCloser struct {
	io.Reader
	io.Closer
}
