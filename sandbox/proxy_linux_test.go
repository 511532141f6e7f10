package sandbox

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// startProxy starts a proxy that wants a password, and notes in requests where it was asked to go.
func (n *internet) startProxy(t *testing.T, requests *[]string) (address string) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6cEBzcw==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		n.note(requests, r.Method+" "+r.RequestURI)
		if r.Method != http.MethodConnect {
			fmt.Fprintln(w, "hello", r.Host)
			return
		} else if !strings.HasSuffix(r.RequestURI, ":443") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server := must(net.Dial("tcp", n.secure.Addr().String()))
		defer server.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))
	t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String()
}

func TestThePersonsProxy(t *testing.T) {
	n, curl := newInternet(t), tool(t, "curl")
	var requests []string
	proxy := n.startProxy(t, &requests)
	n.setEnvironment(map[string]string{"https_proxy": "http://me:p%40ss@" + proxy, "HTTP_PROXY": "me:p%40ss@" + proxy, "no_proxy": "direct.example.test"})
	named := Network{Hosts: []string{"api.granted.test", "api.granted.test:80", "api.granted.test:8080", "*.example.test"}}

	n.fetch(t, named, curl, "-sS", "https://api.granted.test").want(t, "hello api.granted.test\n")
	n.fetch(t, named, curl, "-sS", "-HHost: other.test", "http://api.granted.test/a%2Fb?c;d").want(t, "hello api.granted.test\n")
	n.fetch(t, named, curl, "-sS", "http://api.granted.test:8080").want(t, "hello api.granted.test:8080\n")
	n.fetch(t, named, curl, "-sS", "https://direct.example.test").want(t, "hello direct.example.test\n")
	n.fetch(t, Network{Any: true}, curl, "-sS", "https://other.test").want(t, "hello other.test\n")
	for _, args := range [][]string{{"https://api.granted.test:8080"}, {"https://other.test"}, {"https://loopback.example.test"}, {"--proxy", proxy, "https://other.test"}} {
		if result := n.fetch(t, named, append([]string{curl}, args...)...); result.exit.Code == 0 || len(result.refusals) != 1 {
			t.Errorf("%v: %+v", args, result)
		}
	}
	want := []string{
		"CONNECT api.granted.test:443", "GET http://api.granted.test/a%2Fb?c;d", "GET http://api.granted.test:8080/",
		"CONNECT other.test:443", "CONNECT api.granted.test:8080",
	}
	if got := n.seen(&requests); !slices.Equal(got, want) {
		t.Errorf("the proxy got %q, want %q", got, want)
	}
	if direct := slices.DeleteFunc(n.seen(&n.dialled), func(address string) bool { return address == proxy }); len(direct) != 1 {
		t.Errorf("dialled %q, and only one host is in NO_PROXY", direct)
	}

	n.setEnvironment(map[string]string{"HTTPS_PROXY": "http://me:wrong@" + proxy})
	result := n.fetch(t, named, curl, "https://api.granted.test")
	if len(result.refusals) != 1 || result.refusals[0].Reason != "your proxy "+proxy+" failed: it answered 407 Proxy Authentication Required" {
		t.Errorf("with a wrong password: %+v", result)
	}
}

// The other clients are in TestNamedHosts, whose servers only the person's variable vouches for.
func TestThePersonsAuthorities(t *testing.T) {
	n := newInternet(t)
	network := Network{Hosts: []string{"api.granted.test"}}
	source := tempDir(t) + "/Get.java"
	writeFile(t, source, `class Get { public static void main(String[] a) throws Exception {
		java.net.URI.create(a[0]).toURL().openStream().transferTo(System.out); } }`)
	n.run(t, job{Policy: Policy{Read: []string{source}, Network: network}, quiet: true, args: []string{tool(t, "java"), source, "https://api.granted.test"}}).
		want(t, "hello api.granted.test\n")

	n.setEnvironment(map[string]string{"SSL_CERT_FILE": ""})
	if result := n.fetch(t, network, tool(t, "curl"), "https://api.granted.test"); !strings.Contains(result.output, "certificate") {
		t.Errorf("without the variable: %+v", result)
	}
}
