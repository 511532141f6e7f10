package egress

import (
	"bufio"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"paddock/capability/endpoint"
)

// offline returns a dialer that resolves no name, and whose connections all lead to serve.
func offline(env map[string]string, serve func(address string, conn net.Conn)) *Dialer {
	d := New(func(name string) string { return env[name] })
	d.Resolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }}
	d.Connect = func(_ context.Context, _, address string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			defer theirs.Close()
			serve(address, theirs)
		}()
		return ours, nil
	}
	return d
}

func TestWhichProxy(t *testing.T) {
	d := offline(map[string]string{"http_proxy": "plain.test", "ALL_PROXY": "socks5://all.test", "NO_PROXY": " .corp.test, 10.0.0.0/8,a.test:8443"}, nil)
	for host, want := range map[string]string{
		"a.test:80": "http://plain.test:80", "a.test:443": "socks5://all.test:1080", "192.0.2.1:993": "socks5://all.test:1080",
		"a.test:8443": "", "wiki.corp.test:443": "", "10.1.2.3:443": "", "localhost:80": "", "app.localhost:80": "", "169.254.169.254:80": "", "all.test:1080": "",
	} {
		to, _ := endpoint.Parse(host)
		proxy, err := d.Proxy(t.Context(), to)
		if err != nil || (proxy == nil) != (want == "") || proxy != nil && proxy.String() != want {
			t.Errorf("%s: got %v, %v; want %q", host, proxy, err, want)
		}
	}
}

func TestABadProxyIsNotPassedOver(t *testing.T) {
	for _, text := range []string{"http://me:hunter2#x@proxy.test", "http://me:12/hunter2@proxy.test", "ftp://me:hunter2@proxy.test"} {
		_, err := offline(map[string]string{"HTTPS_PROXY": text}, nil).Dial(t.Context(), endpoint.Endpoint{Host: "a.test", Port: 443})
		if !errors.As(err, new(*ProxyError)) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestTunnels(t *testing.T) {
	serve := func(address string, conn net.Conn) {
		switch address {
		case "open.test:80":
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\ngreeting by proxy")
		case "strict.test:80":
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = io.WriteString(conn, "HTTP/1.1 403 Forbidden\r\n\r\n")
		case "socks.test:1080":
			for _, answer := range []string{"\x05\x00", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00greeting by SOCKS"} {
				_, _ = conn.Read(make([]byte, 64))
				_, _ = io.WriteString(conn, answer)
			}
		case "broken.test:1080":
		default:
			_, _ = io.WriteString(conn, "direct greeting")
		}
	}
	const refused = "your proxy strict.test:80 failed: it answered 403 Forbidden; to reach 192.0.2.1 directly, add it to NO_PROXY"
	for _, test := range []struct {
		variable, proxy string
		port            uint16
		want            string
	}{
		{"HTTPS_PROXY", "open.test", 8443, "greeting by proxy"}, {"HTTPS_PROXY", "socks5h://socks.test", 443, "greeting by SOCKS"},
		{"HTTPS_PROXY", "open.test", 5432, "direct greeting"}, {"ALL_PROXY", "open.test", 5432, "greeting by proxy"},
		{"HTTPS_PROXY", "strict.test", 443, refused}, {"HTTPS_PROXY", "strict.test", 8443, refused}, {"ALL_PROXY", "strict.test", 5432, refused},
		{"ALL_PROXY", "socks5://broken.test", 5432, "your proxy broken.test:1080 failed"},
	} {
		var got []byte
		conn, err := offline(map[string]string{test.variable: test.proxy}, serve).Dial(t.Context(), endpoint.Endpoint{Host: "192.0.2.1", Port: test.port})
		if err == nil {
			got, _ = io.ReadAll(conn)
		} else {
			got = []byte(err.Error())
		}
		if !strings.HasPrefix(string(got), test.want) {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestOnlyCertificatesAreTaken(t *testing.T) {
	folder := t.TempDir()
	for name, kinds := range map[string][]string{"a": {"PRIVATE KEY", "CERTIFICATE"}, "b": {"CERTIFICATE", "CERTIFICATE"}} {
		var text []byte
		for _, kind := range kinds {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(name + kind)})...)
		}
		if err := os.WriteFile(folder+"/"+name, text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	d := offline(map[string]string{NodeVariable: folder + "/a", "SSL_CERT_DIR": folder, "CURL_CA_BUNDLE": folder + "/gone"}, nil)
	if got := d.Authorities().Extra; !slices.EqualFunc(got, []string{"aCERTIFICATE", "bCERTIFICATE"}, func(a []byte, b string) bool { return string(a) == b }) {
		t.Errorf("got %q", got)
	}
}

func TestPlainRequestsGoToTheProxyWhole(t *testing.T) {
	for variable, want := range map[string]string{"HTTP_PROXY": "proxy.test:80 http://192.0.2.1:8080/a", "HTTPS_PROXY": "192.0.2.1:8080 /a"} {
		d := offline(map[string]string{variable: "proxy.test"}, func(address string, conn net.Conn) {
			if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\n"+address+" "+request.RequestURI)
			}
		})
		response, err := (&http.Client{Transport: d.Transport()}).Get("http://192.0.2.1:8080/a")
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(response.Body); response.Body.Close() != nil || string(got) != want {
			t.Errorf("%s: got %q", variable, got)
		}
	}
}

func TestACommandWithoutAProxyKeepsTheSavedOne(t *testing.T) {
	file := t.TempDir() + "/network.json"
	for _, step := range []struct{ given, want Saved }{
		{Saved{"https_proxy": "a.test", "NO_PROXY": "x", NodeVariable: "/a.pem"}, Saved{"https_proxy": "a.test", "NO_PROXY": "x", NodeVariable: "/a.pem"}},
		{Saved{"NO_PROXY": "y"}, Saved{"https_proxy": "a.test", "NO_PROXY": "x", NodeVariable: "/a.pem"}},
		{Saved{"HTTP_PROXY": "b.test"}, Saved{"HTTP_PROXY": "b.test", NodeVariable: "/a.pem"}},
	} {
		for _, name := range slices.Concat(proxyVariables, BundleVariables, []string{"NO_PROXY", "no_proxy", NodeVariable, "SSL_CERT_DIR"}) {
			t.Setenv(name, step.given[name])
		}
		err := Remember(file)
		if got, _ := Load(file); err != nil || !maps.Equal(got, step.want) {
			t.Errorf("after %v: got %v, %v", step.given, got, err)
		}
	}
}
