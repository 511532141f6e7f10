package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"paddock/sandbox/refusal"
)

// person answers a child's questions when the test says so.
type person struct {
	questions chan Refusal
	answers   chan bool
}

func newPerson() person { return person{make(chan Refusal, 100), make(chan bool)} }

func (p person) ask(ctx context.Context, r Refusal) bool {
	p.questions <- r
	select {
	case yes := <-p.answers:
		return yes
	case <-ctx.Done():
		return false
	}
}

func (p person) hears(t *testing.T, access Access, target string) {
	t.Helper()
	select {
	case got := <-p.questions:
		if want := (Refusal{Access: access, Target: target}); got != want {
			t.Fatalf("asked %#v, want %#v", got, want)
		}
	case <-time.After(time.Minute):
		t.Fatalf("not asked about %s", target)
	}
}

// acts returns a child that evaluates each line of input on a thread of its own, and prints the result or the errno's name.
func acts(t *testing.T, network Network) job {
	return python(t, network, `
import errno, os, socket, sys, threading, urllib.request
kept = []
def get(url): return urllib.request.urlopen(url).read().decode().strip()
def family(address): return socket.AF_UNIX if isinstance(address, str) else socket.AF_INET6 if ":" in address[0] else socket.AF_INET
def connect(address): socket.socket(family(address)).connect(address)
def listen(address):
    kept.append(socket.socket(family(address))); kept[-1].bind(address); kept[-1].listen()
    return None if isinstance(address, str) else kept[-1].getsockname()[1]
def act(line):
    try: print(eval(line))
    except OSError as e: print(errno.errorcode[getattr(e, "reason", e).errno])
for line in sys.stdin: threading.Thread(target=act, args=(line,), daemon=True).start()`)
}

func (c *child) begin(format string, args ...any) { must(fmt.Fprintf(c.stdin, format+"\n", args...)) }

func (c *child) says(t *testing.T, want string) {
	t.Helper()
	if got := c.line(t); got != want {
		t.Fatalf("got %q, want %q; refusals %+v", got, want, c.refused())
	}
}

func (c *child) does(t *testing.T, want, format string, args ...any) {
	t.Helper()
	c.begin(format, args...)
	c.says(t, want)
}

func portOf(listener net.Listener) uint16 {
	return netip.MustParseAddrPort(listener.Addr().String()).Port()
}

func freePort(t *testing.T) uint16 {
	listener := listenLocally(t)
	defer listener.Close()
	return portOf(listener)
}

func listenAt(t *testing.T, path string) string {
	listener := must(net.Listen("unix", path))
	t.Cleanup(func() { _ = listener.Close() })
	return path
}

func TestAskingAboutAHost(t *testing.T) {
	n, p := newInternet(t), newPerson()
	j := acts(t, Network{})
	j.ask = p.ask
	c := n.spawn(t, j)

	c.begin(`get("https://other.test")`)
	p.hears(t, Connecting, "other.test:443")
	c.does(t, "1", `len(open("/dev/zero").read(1))`) // another thread's call is served meanwhile
	if asked, dialled := n.seen(&n.asked), n.seen(&n.dialled); len(asked)+len(dialled) > 0 {
		t.Errorf("before the answer, looked up %q and dialled %q", asked, dialled)
	}
	p.answers <- true
	c.says(t, "hello other.test")
	c.does(t, "hello other.test", `get("https://other.test")`)

	c.begin(`connect(("db.example.test", 5432))`)
	p.hears(t, Connecting, "db.example.test:5432")
	p.answers <- false
	c.says(t, "EACCES")
	if got := c.refused(); !slices.Equal(got, []Refusal{{Access: Connecting, Target: "db.example.test:5432"}}) || slices.Contains(n.seen(&n.asked), "db.example.test") {
		t.Errorf("refusals %+v, lookups %q", got, n.seen(&n.asked))
	}

	c.does(t, "EACCES", `connect(("localhost", %d))`, freePort(t)) // no question, since nothing listens
	c.begin(`connect(("localhost", %d))`, portOf(n.plain))
	p.hears(t, Connecting, asLocalhost(n.plain))
	p.answers <- true
	c.says(t, "None")

	check(t, c.SetNetwork(Network{}))
	c.begin(`get("https://other.test")`)
	p.hears(t, Connecting, "other.test:443")
	c.Stop(0) // with the question open
}

func TestAskingAboutSocketsAndPorts(t *testing.T) {
	folder, p, port := tempDir(t), newPerson(), freePort(t)
	j := acts(t, Network{})
	j.ask = p.ask
	c := here(t).spawn(t, j)

	c.does(t, "EACCES", `connect(%q)`, listenAt(t, folder+"/docker.sock"))
	if got := c.refused(); len(got) != 1 || !got[0].Protected || !strings.Contains(got[0].Reason, "control of this machine") {
		t.Errorf("refusals %+v", got)
	}
	for _, step := range []struct {
		act    string
		access Access
		target string
		result string
	}{
		{fmt.Sprintf(`connect(%q)`, listenAt(t, folder+"/db")), Connecting, folder + "/db", "None"},
		{fmt.Sprintf(`listen(("", %d))`, port), Listening, fmt.Sprint("localhost:", port), fmt.Sprint(port)},
		{`listen(("127.0.0.1", 0)) > 0`, Listening, refusal.AnyPort, "True"},
	} {
		for _, yes := range []bool{false, true} {
			c.begin("%s", step.act)
			p.hears(t, step.access, step.target)
			p.answers <- yes
			c.says(t, map[bool]string{false: "EACCES", true: step.result}[yes])
		}
	}
}

func TestListening(t *testing.T) {
	port, other := freePort(t), listenLocally(t)
	c := here(t).spawn(t, acts(t, Network{Listen: []uint16{port}}))
	c.does(t, "EACCES", `listen(("127.0.0.1", 0))`)
	c.does(t, "EACCES", `listen(("127.0.0.1", %d))`, port+1)
	c.does(t, fmt.Sprint(port), `listen(("", %d))`, port)
	check(t, must(net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))).Close())
	c.does(t, "None", `connect(("127.0.0.1", %d))`, port)
	if err := c.SetNetwork(Network{}); err == nil {
		t.Error("the child lives on, with a port that was revoked")
	}

	// Listening beside another server does not open that one.
	c = here(t).spawn(t, acts(t, Network{Listen: []uint16{0}}))
	c.does(t, fmt.Sprint(portOf(other)), `listen(("127.0.0.2", %d))`, portOf(other))
	c.does(t, "EACCES", `connect(("127.0.0.1", %d))`, portOf(other))
	c.does(t, "None", `connect(("127.0.0.1", listen(("", 0))))`)
}

func TestOtherMachinesCannotReachAListener(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	for _, command := range []string{"link set lo up", "link add name v0 type veth", "address add 198.51.100.1/24 dev v0", "link set v0 up"} {
		check(t, exec.Command(tool(t, "ip"), strings.Fields(command)...).Run())
	}
	unconfined := must(net.Listen("tcp", ":8080"))
	defer unconfined.Close()
	c := here(t).spawn(t, acts(t, Network{Listen: []uint16{0}}))
	c.does(t, "8081", `listen(("::", 8081))`)
	c.does(t, "EACCES", `listen(("198.51.100.1", 8082))`)
	c.does(t, "EPERM", `kept[0].setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"")`)
	for address, want := range map[string]error{"198.51.100.1:8080": nil, "198.51.100.1:8081": unix.ECONNREFUSED, "127.0.0.1:8081": nil, "[::1]:8081": nil} {
		if _, err := net.Dial("tcp", address); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", address, err, want)
		}
	}
}

func TestUnixSockets(t *testing.T) {
	for name, hides := range map[string]bool{"a plain folder": false, "a folder with a hidden path": true} {
		t.Run(name, func(t *testing.T) {
			folder := must(os.MkdirTemp("", "s"))
			defer os.RemoveAll(folder)
			j := acts(t, Network{Sockets: []string{listenAt(t, folder+"/granted")}})
			j.Write, j.dir = []string{folder}, folder
			if hides {
				j.Hidden = []string{folder + "/secret"}
			}
			c := here(t).spawn(t, j)
			c.does(t, "None", `connect("granted")`)
			c.does(t, "None", `listen("own") or connect(%q)`, folder+"/own")
			c.does(t, "EACCES", `connect(%q)`, listenAt(t, folder+"/theirs"))
			check(t, must(net.Dial("unix", folder+"/theirs")).Close())
			c.does(t, "ECONNREFUSED", `socket.socket(socket.AF_UNIX).bind("stale") or connect("stale")`)
			if os.Getenv("NO_BORROWING") == "" { // where it is, binding listens at once
				c.does(t, "EACCES", `(s := socket.socket(socket.AF_UNIX)).bind("swap") or os.rename("theirs", "swap") or s.listen() or connect("swap")`)
			}
		})
	}
}

func TestSocketsAsInDocker(t *testing.T) {
	here(t)
	rerun(t, "^Test(Listening|UnixSockets|AskingAbout.*)$", helper("dockerish"), func(command *exec.Cmd) {
		command.Env = append(command.Env, "NO_BORROWING=1")
	})
}
