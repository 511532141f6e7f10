package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"

	"paddock/capability/endpoint"
)

// A ProxyError is a failure of the person's proxy. It holds none of the proxy's credentials.
type ProxyError struct {
	Proxy string // its host and port, if they could be read
	Err   error
}

func (e *ProxyError) Error() string {
	return fmt.Sprintf("%s failed: %v", strings.TrimSpace("your proxy "+e.Proxy), e.Err)
}

// proxies are the person's proxies, as their variables give them.
type proxies struct {
	plain, secure, all string // for plain HTTP, for the rest of the web, and for other protocols
	applies            func(endpoint.Endpoint) bool
}

func readProxies(getenv func(string) string) proxies {
	either := func(name string) string {
		return strings.TrimSpace(cmp.Or(getenv(name), getenv(strings.ToLower(name))))
	}
	all := either("ALL_PROXY")
	// httpproxy only matches NO_PROXY here, since it takes a proxy that it cannot read for none.
	match := (&httpproxy.Config{HTTPProxy: "proxy", NoProxy: either("NO_PROXY")}).ProxyFunc()
	return proxies{cmp.Or(either("HTTP_PROXY"), all), cmp.Or(either("HTTPS_PROXY"), all), all, func(to endpoint.Endpoint) bool {
		proxy, _ := match(&url.URL{Scheme: "http", Host: to.String()})
		return proxy != nil && !to.IsLocal() && to.Sensitive() == ""
	}}
}

// otherProtocols are the usual ports of SSH, mail, directories, databases and message brokers.
// Their clients do not use a web proxy, and most web proxies refuse them.
var otherProtocols = []uint16{
	22, 25, 110, 143, 465, 587, 993, 995, 389, 636,
	1433, 1521, 3306, 5432, 5439, 6379, 6380, 6432, 6543, 7687, 9042, 11211, 26257, 27017, 27018, 27019,
	1883, 4222, 5671, 5672, 8883, 9092, 9093,
}

// forTunnel returns the variable's value that holds for a connection to an endpoint.
func (p proxies) forTunnel(to endpoint.Endpoint) string {
	switch {
	case to.Port == endpoint.HTTP:
		return p.plain
	case slices.Contains(otherProtocols, to.Port):
		return p.all
	}
	return p.secure
}

// HasProxy reports whether any connection goes through a proxy.
func (d *Dialer) HasProxy() bool { return d.proxies.plain != "" || d.proxies.secure != "" }

// Proxied reports whether the person has a proxy for some protocol that an endpoint may speak.
func (d *Dialer) Proxied(to endpoint.Endpoint) bool {
	p := d.proxies
	return (p.forTunnel(to) != "" || p.plain != "" && MayBePlainHTTP(to)) && p.applies(to)
}

// MayBePlainHTTP reports whether an endpoint's port is not known to be for another protocol.
func MayBePlainHTTP(to endpoint.Endpoint) bool {
	return to.Port != endpoint.HTTPS && !slices.Contains(otherProtocols, to.Port)
}

// Proxy returns the proxy that [Dialer.Dial] takes to an endpoint, or nil if there is none.
func (d *Dialer) Proxy(ctx context.Context, to endpoint.Endpoint) (*url.URL, error) {
	return d.proxyAt(ctx, d.proxies.forTunnel(to), to)
}

// proxyAt returns the proxy in a variable's value, with its port, or nil if an endpoint is reached directly.
func (d *Dialer) proxyAt(ctx context.Context, text string, to endpoint.Endpoint) (*url.URL, error) {
	if text == "" || !d.proxies.applies(to) {
		return nil, nil
	}
	proxy, err := parseProxy(text)
	if err != nil {
		return nil, &ProxyError{Err: err}
	}
	at, _ := endpoint.Parse(proxy.Host)
	if at == to { // an installer was told of the proxy, and was granted it
		return nil, nil
	}
	if at.IsLocal() {
		// A proxy on this machine could reach its ports by any name. Where only the proxy can resolve names, the lookup fails.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if addresses, err := d.resolve(ctx, to); errors.As(err, new(*RefusedError)) {
			return nil, err
		} else if err == nil && !IsElsewhere(addresses[0]) {
			return nil, nil
		}
	}
	return proxy, nil
}

func parseProxy(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Hostname() == "" || strings.Contains(proxy.Path+proxy.RawQuery+proxy.Fragment, "@") {
		return nil, errors.New("its variable is not a URL such as http://user:password@proxy.example:3128; write special characters in a password as %XX")
	}
	port, known := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[proxy.Scheme]
	if !known {
		return nil, fmt.Errorf("its scheme is %s; use http, https or socks5", proxy.Scheme)
	}
	proxy.Host = net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), port))
	return proxy, nil
}

func (d *Dialer) dialProxy(ctx context.Context, address string) (net.Conn, error) {
	conn, err := d.Connect(ctx, "tcp", address)
	if err != nil {
		const remedy = "if you no longer use it, run `paddock doctor --forget-network`, and restart the harness"
		return nil, &ProxyError{address, fmt.Errorf("%w; %s", err, remedy)}
	}
	return conn, nil
}

// tunnel has the proxy connect to an endpoint.
func (d *Dialer) tunnel(ctx context.Context, proxy *url.URL, to endpoint.Endpoint) (net.Conn, error) {
	conn, err := d.dialProxy(ctx, proxy.Host)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	stream := conn
	if proxy.Scheme == "https" {
		stream = tls.Client(conn, d.TLSConfig(proxy.Hostname()))
	}
	if strings.HasPrefix(proxy.Scheme, "socks") {
		err = connectSOCKS(stream, proxy, to)
	} else {
		err = connectHTTP(stream, proxy, to)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, &ProxyError{proxy.Host, err}
	}
	return stream, nil
}

func connectHTTP(conn net.Conn, proxy *url.URL, to endpoint.Endpoint) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: to.String()}, Header: http.Header{"User-Agent": {"paddock"}}}
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	const maxAnswer = 64 << 10
	response, err := http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, maxAnswer)}), request)
	if err != nil {
		return err
	}
	switch status := response.StatusCode; {
	case status/100 == 2:
		return nil
	case status == http.StatusProxyAuthRequired:
		return fmt.Errorf("it answered %d %s", status, http.StatusText(status))
	default:
		return fmt.Errorf("it answered %d %s; to reach %s directly, add it to NO_PROXY, run `paddock doctor`, and restart the harness", status, http.StatusText(status), to.Host)
	}
}

// byteReader keeps a buffer from taking the greeting of a server that speaks first.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }

func connectSOCKS(conn net.Conn, proxy *url.URL, to endpoint.Endpoint) error {
	dialer, err := socks.FromURL(proxy, dialled{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", to.String())
	}
	return err
}

// dialled is a dialer whose connection is already made.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(string, string) (net.Conn, error) { return d.conn, nil }
