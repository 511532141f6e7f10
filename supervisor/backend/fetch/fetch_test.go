package fetch

import (
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"paddock/capability"
	"paddock/capability/host"
	"paddock/sandbox/reserved"
	"paddock/supervisor/plugin"
)

func clientFor(server *httptest.Server) *Client {
	p := &plugin.Plugin{Grants: capability.Set{capability.Net(server.Listener.Addr().String())}}
	return New(func() *plugin.Plugin { return p }, strings.Clone, nil)
}

func TestHTTPS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fmt.Fprint(w, "hello"); r.URL.Path == "/large" {
			_, _ = w.Write(make([]byte, host.MaxContent))
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	client := clientFor(server)
	if _, err := client.Fetch(t.Context(), host.FetchParams{URL: server.URL}); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Fatalf("an unknown certificate gave %v", err)
	}
	client.transport().(*http.Transport).TLSClientConfig.RootCAs = x509.NewCertPool()
	client.transport().(*http.Transport).TLSClientConfig.RootCAs.AddCert(server.Certificate())
	if result, err := client.Fetch(t.Context(), host.FetchParams{URL: server.URL}); err != nil || string(result.Bytes()) != "hello" {
		t.Errorf("got %+v, %v", result, err)
	}
	if _, err := client.Fetch(t.Context(), host.FetchParams{URL: server.URL + "/large"}); err == nil || !strings.Contains(err.Error(), "16 MiB") {
		t.Errorf("a large response gave %v", err)
	}
}

func TestAReservedPortIsRefused(t *testing.T) {
	listener, err := reserved.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client := clientFor(&httptest.Server{Listener: listener})
	if _, err := client.Fetch(t.Context(), host.FetchParams{URL: "http://" + listener.Addr().String()}); host.Code(err) != host.CodeRefused {
		t.Errorf("got %v", err)
	}
}
