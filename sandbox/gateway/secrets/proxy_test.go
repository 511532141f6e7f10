package secrets

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	dns "golang.org/x/net/dns/dnsmessage"

	"paddock/capability/endpoint"
	"paddock/sandbox/egress"
	"paddock/sandbox/refusal"
)

// rig is a host on loopback, a proxy that binds a secret to it, and a child's client.
type rig struct {
	*Proxy
	host   *httptest.Server
	to     endpoint.Endpoint
	client *http.Client

	mu       sync.Mutex
	refusals []refusal.Refusal
	requests []Request
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newHost(t testing.TB, handler http.Handler, http2 bool) *httptest.Server {
	host := httptest.NewUnstartedServer(handler)
	host.EnableHTTP2, host.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
	host.StartTLS()
	t.Cleanup(host.Close)
	return host
}

func dialerTrusting(t testing.TB, host *httptest.Server) *egress.Dialer {
	file := t.TempDir() + "/authority.pem"
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: host.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	dialer := egress.New(func(name string) string { return map[string]string{egress.NodeVariable: file}[name] })
	dialer.Connect = func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", host.Listener.Addr().String())
	}
	dialer.Resolver = &net.Resolver{PreferGo: true, Dial: resolveAll}
	return dialer
}

// resolveAll gives every name one made-up address, which is never dialled.
func resolveAll(context.Context, string, string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	go func() {
		defer ours.Close()
		buffer := make([]byte, 512)
		size, _ := ours.Read(buffer)
		var message dns.Message
		if size < 2 || message.Unpack(buffer[2:size]) != nil {
			return
		}
		message.Response, message.RecursionAvailable, message.Additionals = true, true, nil
		if question := message.Questions[0]; question.Type == dns.TypeA {
			message.Answers = []dns.Resource{{Header: dns.ResourceHeader{Name: question.Name, Class: dns.ClassINET}, Body: &dns.AResource{A: [4]byte{203, 0, 113, 7}}}}
		}
		reply := must(message.Pack())
		_, _ = ours.Write(append([]byte{0, byte(len(reply))}, reply...))
	}()
	return theirs, nil
}

const site = "https://example.com" // a name in httptest's certificate

func newRig(t testing.TB, http2 bool, handler http.HandlerFunc, more ...Secret) *rig {
	r := &rig{host: newHost(t, handler, http2), to: endpoint.Endpoint{Host: "example.com", Port: 443}}
	r.Proxy = must(New(append(more, Secret{"TOKEN", value, standIn, []string{"example.com"}}), nil, dialerTrusting(t, r.host),
		func(refused refusal.Refusal) { r.locked(func() { r.refusals = append(r.refusals, refused) }) },
		func(request Request) { r.locked(func() { r.requests = append(r.requests[:0], request) }) }))
	t.Cleanup(r.Close)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go r.Serve(t.Context(), conn, r.to, true)
		}
	}()
	r.client = clientOf(t, listener, r.authority.certificate, http2)
	return r
}

func clientOf(t testing.TB, listener net.Listener, trusted *x509.Certificate, http2 bool) *http.Client {
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}, ForceAttemptHTTP2: http2,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", listener.Addr().String())
		},
	}
	transport.TLSClientConfig.RootCAs.AddCert(trusted)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (r *rig) locked(act func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	act()
}

// take returns the refusals since the last call.
func (r *rig) take() (refusals []refusal.Refusal) {
	r.locked(func() { refusals, r.refusals = r.refusals, nil })
	return refusals
}

// do returns all of a response as text.
func (r *rig) do(request *http.Request) string {
	response := must(r.client.Do(request))
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	return fmt.Sprint(response.Proto, " ", response.StatusCode, " ", response.Header, " ", string(body), " ", response.Trailer)
}

func request(path, body string, header ...string) *http.Request {
	request := must(http.NewRequest(http.MethodPost, site+path, strings.NewReader(body)))
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return request
}

func bothProtocols(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("HTTP/1.1", func(t *testing.T) { test(t, false) })
	t.Run("HTTP/2", func(t *testing.T) { test(t, true) })
}

func TestWhereAStandInIsSwapped(t *testing.T) {
	other := Secret{"OTHER", "other-real-value", "other-fake-value", []string{"other.test"}}
	bothProtocols(t, func(t *testing.T, http2 bool) {
		r := newRig(t, http2, func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			all := fmt.Sprint(r.URL.Path, r.URL.Query(), r.Header, password, string(must(io.ReadAll(r.Body))))
			fmt.Fprint(w, "swapped=", strings.Contains(all, value) || strings.Contains(all, other.Value))
		}, other)
		basic := request("/", "")
		basic.SetBasicAuth("me", standIn)
		for _, test := range []struct {
			request *http.Request
			why     string // of the refusal, if it is not swapped
		}{
			{request("/", "", "Authorization", "Bearer "+standIn), ""}, {request("/", "", "X-Api-Key", standIn), ""}, {basic, ""},
			{request("/?a=b&access_token="+url.QueryEscape(standIn), ""), ""},
			{request("/", "token="+standIn), "body"}, {request("/bot"+standIn, ""), "path"},
			{request("/?text="+url.QueryEscape(standIn), ""), "query parameter"}, {request("/?author="+url.QueryEscape(standIn), ""), "query parameter"},
			{request("/?keywords="+url.QueryEscape(standIn), ""), "query parameter"}, {request("/?"+url.QueryEscape(standIn), ""), "query parameter"},
			{request("/?key=a;text="+url.QueryEscape(standIn), ""), "query parameter"}, {request("/", "", "Idempotency-Key", standIn), "header"},
			{request("/", "", "Access-Control-Request-Headers", standIn), "header"},
			{request("/", "", "Authorization", other.StandIn), "only for other.test"},
		} {
			got, refusals := r.do(test.request), r.take()
			if !strings.Contains(got, fmt.Sprint("swapped=", test.why == "")) || strings.HasPrefix(got, "HTTP/2") != http2 {
				t.Errorf("%v %v: %s", test.request.URL, test.request.Header, got)
			}
			if test.why == "" && len(refusals) > 0 || test.why != "" &&
				(len(refusals) != 1 || !strings.Contains(refusals[0].Reason, test.why) || refusals[0].Alarm != strings.HasPrefix(refusals[0].Target, "OTHER")) {
				t.Errorf("%v %v: refusals %+v", test.request.URL, test.request.Header, refusals)
			}
		}
		r.locked(func() {
			if r.requests[0] != (Request{"example.com:443", "POST"}) {
				t.Errorf("told of %+v", r.requests)
			}
		})

		fronted := request("/", "", "Authorization", standIn)
		fronted.Host = "other.test"
		if got := r.do(fronted); !strings.Contains(got, " 421 ") || strings.Contains(got, "swapped") {
			t.Errorf("with another Host: %s", got)
		}
	})
}

func TestResponsesAreMasked(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		r := newRig(t, http2, func(w http.ResponseWriter, r *http.Request) {
			echo := r.Header.Get("Authorization")
			w.Header().Set("Location", "https://other.test/?key="+echo)
			switch r.URL.Path {
			case "/early":
				w.WriteHeader(http.StatusEarlyHints)
			case "/gzip":
				w.Header().Set("Content-Encoding", "gzip")
				compressor := gzip.NewWriter(w)
				defer compressor.Close()
				fmt.Fprint(compressor, "<", echo, ">")
				return
			case "/brotli":
				w.Header().Set("Content-Encoding", "br")
			case "/trailer":
				w.Header().Set("Trailer", "Echo")
				defer w.Header().Set("Echo", echo)
			}
			fmt.Fprint(w, "<", echo, ">")
		})
		for _, replacement := range []string{value, value + "Longer"} {
			if err := r.Replace([]Secret{{"TOKEN", replacement, standIn, []string{"example.com"}}}); err != nil {
				t.Fatal(err)
			}
			for _, path := range []string{"/", "/early", "/gzip", "/trailer"} {
				var early string
				asked := request(path, "", "Authorization", standIn)
				got := r.do(asked.WithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
					Got1xxResponse: func(_ int, header textproto.MIMEHeader) error { early = fmt.Sprint(header); return nil },
				})))
				if strings.Contains(got+early, value) || !strings.Contains(got, "<"+standIn+">") || (path == "/early") != strings.Contains(early, standIn) {
					t.Errorf("%s: %s %s", path, early, got)
				}
			}
		}
		if got := r.do(request("/brotli", "", "Authorization", standIn)); !strings.Contains(got, " 502 ") || strings.Contains(got, value) {
			t.Errorf("a response that cannot be read: %s", got)
		}
	})
}

func TestStreamsAreNotDelayed(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		r := newRig(t, http2, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "data: %s\n\n", r.Header.Get("Authorization"))
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		response := must(r.client.Do(request("/", "", "Authorization", standIn)))
		defer response.Body.Close()
		if line := must(bufio.NewReader(response.Body).ReadString('\n')); line != "data: "+standIn+"\n" {
			t.Errorf("got %q", line)
		}
		r.Close()
		if _, err := io.ReadAll(response.Body); err == nil {
			t.Error("a stream that was cut off looks complete")
		}
	})
}

func TestWebSocket(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		r := newRig(t, http2, func(w http.ResponseWriter, r *http.Request) {
			conn := must(websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover}))
			conn.SetReadLimit(-1)
			for kind, message, err := conn.Read(t.Context()); err == nil; kind, message, err = conn.Read(t.Context()) {
				_ = conn.Write(t.Context(), kind, fmt.Append(message, r.URL.Query().Get("token") == value, value))
			}
		})
		conn, _, err := websocket.Dial(t.Context(), site+"?token="+url.QueryEscape(standIn), &websocket.DialOptions{HTTPClient: r.client, CompressionMode: websocket.CompressionContextTakeover})
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close(websocket.StatusNormalClosure, "")
		conn.SetReadLimit(-1)
		for _, size := range []int{1, 1000, 64<<10 - 20, 1 << 20} {
			message := strings.Repeat("x", size)
			_ = conn.Write(t.Context(), websocket.MessageText, []byte(message))
			if _, got, err := conn.Read(t.Context()); err != nil || string(got) != message+"true"+standIn {
				t.Fatalf("%d bytes: got %d, %v", size, len(got), err)
			}
		}
	})
}

func TestTheHostIsVerified(t *testing.T) {
	r := newRig(t, false, func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") })
	r.transport().TLSClientConfig.RootCAs = x509.NewCertPool()
	if got := r.do(request("/", "", "Authorization", standIn)); !strings.Contains(got, " 502 ") || !strings.Contains(r.take()[0].Reason, "certificate") {
		t.Errorf("got %s", got)
	}
}

func TestTheAuthorityIsLimitedToTheBoundHosts(t *testing.T) {
	a := must(newAuthority([]endpoint.Endpoint{{Host: "api.test"}, {Host: "*.wild.test"}}))
	roots := x509.NewCertPool()
	roots.AddCert(a.certificate)
	for host, want := range map[string]bool{"api.test": true, "a.wild.test": true, "wild.test": false, "other.test": false, "192.0.2.1": false} {
		signed := must(a.serverConfig(endpoint.Endpoint{Host: host}).GetCertificate(&tls.ClientHelloInfo{}))
		if _, err := must(x509.ParseCertificate(signed.Certificate[0])).Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); (err == nil) != want {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestAHostMayAnswerWhileItReads(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		r := newRig(t, http2, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); {
				fmt.Fprintln(w, lines.Text())
				_ = http.NewResponseController(w).Flush()
			}
		})
		body, send := io.Pipe()
		defer send.Close()
		go func() { fmt.Fprintln(send, "first") }()
		response := must(r.client.Do(must(http.NewRequest(http.MethodPost, site, body))))
		defer response.Body.Close()
		go func() { fmt.Fprintln(send, "second"); _ = send.Close() }()
		if got, err := io.ReadAll(response.Body); string(got) != "first\nsecond\n" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
