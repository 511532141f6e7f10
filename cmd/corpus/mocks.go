//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// key is part of every credential in servers.toml.
const key = "madeup"

// mocks answers for the services of one server.
func mocks(s server, log io.Writer) http.Handler {
	remote := remoteServer()
	needsKey := strings.Contains(fmt.Sprint(s.Command, s.Env, s.Setup), key)
	prefixes := slices.Sorted(maps.Keys(s.Mocks))
	slices.Reverse(prefixes) // the longest match comes first
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address := strings.TrimSuffix(r.Host, ":443") + r.URL.Path
		i := slices.IndexFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(address, prefix) })
		fmt.Fprintf(log, "mock: %s %s (known: %t)\n", r.Method, address, i >= 0)
		request, _ := httputil.DumpRequest(r, true)
		user, password, _ := r.BasicAuth()
		if i < 0 {
			http.NotFound(w, r)
			return
		}
		switch reply, public := strings.CutPrefix(s.Mocks[prefixes[i]], "public "); {
		case needsKey && !public && !strings.Contains(string(request)+user+password, key):
			http.Error(w, "the key is missing", http.StatusUnauthorized)
		case reply == "mcp":
			remote.ServeHTTP(w, r)
		default:
			if strings.HasPrefix(reply, "{") || strings.HasPrefix(reply, "[") {
				w.Header().Set("Content-Type", "application/json")
			} else if strings.HasPrefix(reply, "data:") {
				w.Header().Set("Content-Type", "text/event-stream")
			}
			_, _ = io.WriteString(w, reply)
		}
	})
}

// remoteServer is an MCP server over HTTP whose one tool, whoami, answers "Quokka".
func remoteServer() http.Handler {
	remote := mcp.NewServer(&mcp.Implementation{Name: "remote", Version: "1"}, nil)
	mcp.AddTool(remote, &mcp.Tool{Name: "whoami"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Quokka"}}}, nil, nil
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return remote }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
}

// addresses returns where a server's mocks are: the hosted ones' names and ports, and the local ones.
func (s server) addresses() (hosts, ports, local []string) {
	ports = []string{"443"} // without a socket, the hosted services' namespace would end
	for prefix := range s.Mocks {
		address, _, _ := strings.Cut(prefix, "/")
		if host, port, _ := strings.Cut(address, ":"); host == "localhost" {
			local = append(local, address)
		} else {
			hosts, ports = append(hosts, host), append(ports, cmp.Or(port, "443"))
		}
	}
	distinct := func(all []string) []string { return slices.Compact(slices.Sorted(slices.Values(all))) }
	return distinct(hosts), distinct(ports), distinct(local)
}

// newCertificate returns one for all the hosts, and its authority's as PEM.
func newCertificate(hosts []string) (tls.Certificate, string, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, "", err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "corpus"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	root, err := x509.CreateCertificate(rand.Reader, authority, authority, private.Public(), private)
	if err != nil {
		return tls.Certificate{}, "", err
	}
	site := &x509.Certificate{Subject: pkix.Name{CommonName: "hosted"}, DNSNames: hosts, NotBefore: from, NotAfter: until}
	leaf, err := x509.CreateCertificate(rand.Reader, site, authority, private.Public(), private)
	return tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: private}, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root})), err
}
