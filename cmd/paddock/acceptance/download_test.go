package acceptance

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// proxied makes https://host exist for a machine, but only through the proxy on loopback that it is given.
func (m *machine) proxied(host string, handler http.Handler) {
	public, private, err := ed25519.GenerateKey(nil)
	check(m.t, err)
	template := &x509.Certificate{DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(m.t, err)
	site := httptest.NewUnstartedServer(handler)
	site.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	site.StartTLS()
	m.t.Cleanup(site.Close)

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", site.Listener.Addr().String())
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	m.t.Cleanup(proxy.Close)
	trusted := m.write("~/site.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	m.env = append(m.env, "HTTPS_PROXY="+proxy.URL, "SSL_CERT_FILE="+trusted)
}

func TestServerJSONFetchesItsBundleThroughTheProxy(t *testing.T) {
	t.Parallel()
	need(t, "node")
	m := newMachine(t)
	m.proxied("bundles.test", http.FileServer(http.Dir(m.workspace)))
	m.write("bundle/manifest.json", `{"manifest_version": "0.3", "name": "hi", "server": {"type": "node", "entry_point": "index.js"}}`)
	m.write("bundle/index.js", nodeGreeter)
	m.paddock("pack", "bundle", "-o", "hi.mcpb")
	pointTo := func(content string) {
		m.write("server.json", fmt.Sprintf(`{"name": "test.bundles/hi", "packages": [{"registryType": "mcpb",
			"identifier": "https://bundles.test/hi.mcpb", "fileSha256": "%x"}]}`, sha256.Sum256([]byte(content))))
	}

	pointTo("another bundle")
	if output, err := m.try(binary(t), "install", "https://bundles.test/server.json"); err == nil || !strings.Contains(output, "not the file that was meant") {
		t.Errorf("a bundle with another digest gave %v:\n%s", err, output)
	}
	pointTo(m.run("cat", "hi.mcpb"))
	m.paddock("install", "https://bundles.test/server.json")
	m.paddock("approve", "hi", "--all")
	wantText(t, m.paddock("call", "plugin_hi_greet"), "GREETING")
	wantText(t, m.paddock("update", "hi"), "up to date")
}
