package sandbox

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"paddock/sandbox/egress"
)

// internet is a resolver and servers of the test's own. Every name leads to one
// made-up address, and dialling that leads to the servers, on loopback.
type internet struct {
	machine
	authority     string // a file with the servers' certificate
	plain, secure net.Listener

	handler atomic.Value // the secure server's http.HandlerFunc

	mu             sync.Mutex
	asked, dialled []string
}

var madeUp = map[string][4]byte{"": {203, 0, 113, 7}, "loopback.example.test": {127, 0, 0, 1}, "link.example.test": {169, 254, 7, 7}}

func newInternet(t *testing.T) *internet {
	n := &internet{machine: here(t), authority: tempDir(t) + "/authority.pem", plain: listenLocally(t)}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, DNSNames: []string{"api.granted.test", "*.example.test", "other.test"},
		NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now().Add(-time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))
	writeFile(t, n.authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	n.handler.Store(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "hello", r.Host) }))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { n.handler.Load().(http.HandlerFunc)(w, r) }))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)

	n.secure = server.Listener
	n.setEnvironment(nil)
	return n
}

// setEnvironment gives the machine a dialer for a person with these variables, who trusts the servers.
func (n *internet) setEnvironment(variables map[string]string) {
	n.dialer = egress.New(func(name string) string {
		if value, set := variables[name]; set || name != "SSL_CERT_FILE" {
			return value
		}
		return n.authority
	})
	n.dialer.Resolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go n.answer(ours)
		return theirs, nil
	}}
	n.dialer.Connect = func(_ context.Context, _, address string) (net.Conn, error) {
		n.note(&n.dialled, address)
		if strings.HasSuffix(address, ":443") {
			address = n.secure.Addr().String()
		} else if !strings.HasPrefix(address, "127.0.0.1:") {
			address = n.plain.Addr().String()
		}
		return net.Dial("tcp", address)
	}
}

func listenLocally(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func asLocalhost(listener net.Listener) string {
	return strings.Replace(listener.Addr().String(), "127.0.0.1", "localhost", 1)
}

func (n *internet) note(list *[]string, item string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	*list = append(*list, item)
}

func (n *internet) seen(list *[]string) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(*list)
}

func (n *internet) answer(connection net.Conn) {
	defer connection.Close()
	buffer := make([]byte, 1024)
	size, _ := connection.Read(buffer)
	var message dns.Message
	if size < 2 || message.Unpack(buffer[2:size]) != nil {
		return
	}
	question := message.Questions[0]
	name := strings.TrimSuffix(question.Name.String(), ".")
	n.note(&n.asked, name)
	message.Response, message.RecursionAvailable, message.Additionals = true, true, nil
	address, special := madeUp[name]
	if !special {
		address = madeUp[""]
	}
	if record, known := map[dns.Type]dns.ResourceBody{
		dns.TypeA: &dns.AResource{A: address}, dns.TypeTXT: &dns.TXTResource{TXT: []string{"replicaSet=a"}},
		dns.TypeSRV: &dns.SRVResource{Port: 27017, Target: dns.MustNewName("n1.example.test.")},
	}[question.Type]; known {
		message.Answers = []dns.Resource{{Header: dns.ResourceHeader{Name: question.Name, Class: dns.ClassINET}, Body: record}}
	}
	reply := must(message.Pack())
	_, _ = connection.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
}

func (n *internet) fetch(t *testing.T, network Network, args ...string) outcome {
	t.Helper()
	prefix := filepath.Dir(filepath.Dir(must(filepath.EvalSymlinks(args[0]))))
	return n.run(t, job{Policy: Policy{Read: []string{prefix}, Network: network, Brief: true}, args: args})
}

func TestNamedHosts(t *testing.T) {
	n := newInternet(t)
	local := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "hello", r.Host) }))
	defer local.Close()
	network := Network{Hosts: []string{"API.granted.test", "*.example.test", asLocalhost(local.Listener)}}
	for name, client := range map[string]func(t *testing.T) []string{
		"Go":   func(*testing.T) []string { return helper("fetch") },
		"curl": func(t *testing.T) []string { return []string{tool(t, "curl"), "-sS"} },
		"Node": func(t *testing.T) []string {
			return []string{tool(t, "node"), "-e", "fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t))"}
		},
		"Python": func(t *testing.T) []string {
			return []string{tool(t, "python3"), "-c", "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode(), end='')"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, url := range []string{"https://api.granted.test", "https://a.example.test", "http://" + asLocalhost(local.Listener)} {
				_, host, _ := strings.Cut(url, "//")
				n.fetch(t, network, append(client(t), url)...).want(t, "hello "+host+"\n")
			}
			if result := n.fetch(t, network, append(client(t), "https://other.test")...); result.exit.Code == 0 ||
				!slices.Equal(result.refusals, []Refusal{{Access: Connecting, Target: "other.test:443"}}) {
				t.Errorf("%+v", result)
			}
		})
	}
	if asked := n.seen(&n.asked); slices.Contains(asked, "other.test") || !slices.Contains(asked, "a.example.test") {
		t.Errorf("the resolver was asked for %q", asked)
	}
}

func TestHostsThatAreRefused(t *testing.T) {
	n := newInternet(t)
	network := Network{Hosts: []string{"api.granted.test", "*.example.test"}}
	curl := tool(t, "curl")
	for _, test := range []struct {
		args []string
		want Refusal
	}{
		{[]string{"http://api.granted.test"}, Refusal{Target: "api.granted.test:80"}},
		{[]string{"https://example.test"}, Refusal{Target: "example.test:443"}},
		{[]string{"https://two.labels.example.test"}, Refusal{Target: "two.labels.example.test:443"}},
		{[]string{"--connect-to", "::api.granted.test:", "https://other.test"}, Refusal{Target: "other.test:443"}},
		{[]string{"http://api.granted.test:443"}, Refusal{Target: "api.granted.test:443", Protected: true, Reason: "port 443 is only for TLS with a server name"}},
		{[]string{"https://loopback.example.test"}, Refusal{Target: "loopback.example.test:443", Protected: true, Reason: "it resolves to this machine, so it also needs the capability net:localhost:443"}},
		{[]string{"https://link.example.test"}, Refusal{Target: "link.example.test:443", Protected: true, Reason: "it resolves to a link-local address"}},
		{[]string{"http://" + n.plain.Addr().String()}, Refusal{Target: asLocalhost(n.plain)}},
	} {
		test.want.Access = Connecting
		if result := n.fetch(t, network, append([]string{curl}, test.args...)...); result.exit.Code == 0 || !slices.Equal(result.refusals, []Refusal{test.want}) {
			t.Errorf("%v: %+v", test.args, result)
		}
	}
	if dialled := n.seen(&n.dialled); len(dialled) > 0 {
		t.Errorf("dialled %v", dialled)
	}
	network.Hosts = append(network.Hosts, "other.test")
	n.fetch(t, network, curl, "-sS", "--connect-to", "::api.granted.test:", "https://other.test").want(t, "hello other.test\n")
}

func TestANameThatLeadsToAGrantedPortOfThisMachine(t *testing.T) {
	n := newInternet(t)
	local := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer local.Close()
	host := strings.Replace(local.Listener.Addr().String(), "127.0.0.1", "loopback.example.test", 1)
	c := n.spawn(t, acts(t, Network{Hosts: []string{host, asLocalhost(local.Listener)}}))
	c.does(t, "hello", `get("http://%s")`, host)
	const ask = `(held.request("GET", "/"), held.getresponse().read().decode())[1]`
	c.does(t, "hello", `(globals().update(held=__import__("http.client").client.HTTPConnection(%q)), `+ask+`)[1]`, host)
	check(t, c.SetNetwork(Network{Hosts: []string{host}}))
	c.does(t, "ECONNRESET", ask)
}

// inOwnNetwork reports whether the test is in a new network namespace. If it is not, it is run again in one.
func inOwnNetwork(t *testing.T) bool {
	if !slices.ContainsFunc(must(net.Interfaces()), func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		return true
	}
	here(t)
	if os.Getuid() != 0 || exec.Command(tool(t, "unshare"), "--net", "true").Run() != nil {
		t.Skip("needs to make a network namespace")
	}
	tool(t, "ip")
	rerun(t, "^"+t.Name()+"$", nil, func(command *exec.Cmd) {
		command.Env = append(command.Env, "PATH="+os.Getenv("PATH"))
		command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	})
	return false
}

func TestAnyHost(t *testing.T) {
	if !inOwnNetwork(t) { // the made-up address is dialled directly
		return
	}
	// A local route answers for an address that no interface has, as another host would.
	for _, command := range []string{"link set lo up", "route add local 203.0.113.7 dev lo", "address add 198.51.100.1 dev lo", "route add local 169.254.7.7 dev lo"} {
		check(t, exec.Command(tool(t, "ip"), strings.Fields(command)...).Run())
	}
	n := newInternet(t)
	listener := must(net.Listen("tcp", ":8080"))
	defer listener.Close()
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	}()
	for _, client := range [][]string{helper("fetch"), {tool(t, "curl"), "-sS"}} {
		n.fetch(t, Network{Any: true}, append(client, "http://whatever.test:8080")...).want(t, "hello")
	}
	for host, reported := range map[string]string{
		"127.0.0.1": "localhost", "0.0.0.0": "localhost", "[::1]": "localhost", "127.0.0.2": "127.0.0.2",
		"198.51.100.1": "198.51.100.1", "169.254.7.7": "169.254.7.7",
	} {
		connection, err := net.Dial("tcp", host+":8080")
		check(t, err, connection.Close())
		want := Refusal{Access: Connecting, Target: reported + ":8080"}
		if host == "169.254.7.7" {
			want.Protected, want.Reason = true, "that is a link-local address"
		}
		if result := n.fetch(t, Network{Any: true}, helper("fetch", "http://"+host+":8080")...); result.exit.Code == 0 || !slices.Equal(result.refusals, []Refusal{want}) {
			t.Errorf("%s: %+v", host, result)
		}
	}
}

// holdConnection connects for each line of input, and keeps the connections.
// With "hidden" it keeps them only inside a message to itself.
func holdConnection(args []string) error {
	pair := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0))
	for line := make([]byte, 1); ; {
		if _, err := os.Stdin.Read(line); err != nil {
			return nil
		}
		connection, err := net.Dial("tcp", args[0])
		if err == nil {
			_ = must(connection.(*net.TCPConn).SyscallConn()).Control(func(fd uintptr) {
				if args[1] == "hidden" {
					_ = unix.Sendmsg(pair[0], line, unix.UnixRights(int(fd)), nil, 0)
				} else {
					must(unix.Dup(int(fd)))
				}
			})
			_ = connection.Close()
		}
		fmt.Println(err == nil)
	}
}

func TestRevokingAndGrantingWhileRunning(t *testing.T) {
	n := newInternet(t)
	for _, test := range []struct{ host, manner string }{{asLocalhost(n.plain), "open"}, {"db.granted.test:5432", "open"}, {asLocalhost(n.plain), "hidden"}} {
		c := n.spawn(t, job{args: helper("hold", test.host, test.manner)})
		connects := func(want bool) {
			t.Helper()
			if must(c.stdin.WriteString("\n")); c.line(t) != fmt.Sprint(want) {
				t.Fatalf("%v: connecting should be %v", test, want)
			}
		}
		connects(false)
		check(t, c.SetNetwork(Network{Hosts: []string{test.host, "unrelated.test"}}))
		connects(true)
		connection := must(n.plain.Accept())
		check(t, c.SetNetwork(Network{Hosts: []string{test.host}}), connection.SetDeadline(time.Now().Add(20*time.Millisecond)))
		if _, err := connection.Read(make([]byte, 1)); !os.IsTimeout(err) {
			t.Errorf("%v: a connection that is still granted got %v", test, err)
		}

		if err := c.SetNetwork(Network{}); (err != nil) != (test.manner == "hidden") {
			t.Errorf("%v: %v", test, err)
		} else if err == nil {
			connects(false)
		}
		wantClosed(t, connection)
	}
}

// redial connects again and again. Between two attempts it answers each line of input.
func redial(args []string) error {
	for {
		if connection, err := net.Dial("tcp", args[0]); err == nil {
			_, _ = connection.(*net.TCPConn).SetLinger(0), connection.Close() // so that no port is left waiting
		}
		if asked, _ := unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, 0); asked > 0 {
			if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
				return nil
			}
			fmt.Println("free")
		}
	}
}

func TestRevokingLeavesNoDialWaiting(t *testing.T) {
	listener := listenLocally(t)
	accepted := make(chan struct{})
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			_ = connection.Close()
			select {
			case accepted <- struct{}{}:
			default:
			}
		}
	}()
	c := here(t).spawn(t, job{args: helper("redial", listener.Addr().String())})
	for range 200 {
		check(t, c.SetNetwork(Network{Hosts: []string{asLocalhost(listener)}}))
		select {
		case <-accepted:
		case <-c.done:
		}
		check(t, c.SetNetwork(Network{}))
		must(c.stdin.WriteString("\n"))
		check(t, c.stdout.SetDeadline(time.Now().Add(30*time.Second)))
		if _, err := io.ReadFull(c.stdout, make([]byte, len("free\n"))); err != nil {
			t.Fatalf("the child is still in Dial after the revocation: %v", err)
		}
	}
}

func wantClosed(t *testing.T, connection net.Conn) {
	t.Helper()
	defer connection.Close()
	check(t, connection.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := connection.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
		t.Errorf("the revoked connection got %v", err)
	}
}

// node returns a job that runs a script, which may await, with Node.
func node(t *testing.T, network Network, script string, args ...string) job {
	path := must(filepath.EvalSymlinks(must(exec.LookPath("node"))))
	return job{
		Policy: Policy{Read: []string{filepath.Dir(filepath.Dir(path))}, Network: network},
		args:   append([]string{path, "--input-type=module", "-e", script}, args...),
	}
}

func python(t *testing.T, network Network, script string, args ...string) job {
	return job{Policy: Policy{Network: network}, args: append([]string{tool(t, "python3"), "-u", "-c", script}, args...)}
}

func TestServiceRecords(t *testing.T) {
	n := newInternet(t)
	const script = `import dns from "node:dns/promises";
		const host = process.argv[1], show = (lookup) => lookup.then(JSON.stringify, (e) => e.code);
		console.log(await show(dns.resolveSrv("_mongodb._tcp." + host).then((s) => s[0].name)), await show(dns.resolveTxt(host)))`
	const found = `"n1.example.test" [["replicaSet=a"]]` + "\n"
	named := Network{Hosts: []string{"*.example.test:27017"}}
	n.run(t, node(t, named, script, "c0.example.test")).want(t, found)
	n.run(t, node(t, Network{Any: true}, script, "c0.example.test")).want(t, found)
	n.run(t, node(t, named, script, "other.test")).want(t, "ENOTFOUND ENOTFOUND\n", Refusal{Access: Connecting, Target: "other.test:443"})
	if asked := n.seen(&n.asked); slices.ContainsFunc(asked, func(name string) bool { return strings.HasSuffix(name, "other.test") }) {
		t.Errorf("the resolver was asked for %q", asked)
	}
}

func TestListingInterfaces(t *testing.T) {
	source := tempDir(t) + "/List.java"
	writeFile(t, source, `class List { public static void main(String[] a) throws Exception {
		System.out.println(java.net.NetworkInterface.getByName("lo").isLoopback()); } }`)
	for name, j := range map[string]job{
		"Node":   node(t, Network{}, `import os from "node:os"; console.log(os.networkInterfaces().lo[0].internal)`),
		"Python": python(t, Network{}, `import socket; print(str((socket.if_nametoindex("lo"), "lo") in socket.if_nameindex()).lower())`),
		"Java":   {Policy: Policy{Read: []string{source}}, quiet: true, args: []string{tool(t, "java"), source}},
	} {
		t.Run(name, func(t *testing.T) { here(t).run(t, j).want(t, "true\n") })
	}
}
