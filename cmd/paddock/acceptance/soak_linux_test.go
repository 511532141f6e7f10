package acceptance

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	_ "modernc.org/sqlite" // for the integrity check
)

var (
	soakCalls = flag.Int64("soak", 0, "soak eight sessions and over twenty plugins for this many `calls`, in place of the short run")
	soakSeed  = flag.Uint64("seed", 1, "of the soak's choices")
)

// A soakSize is how much of everything there is.
type soakSize struct {
	sessions, servers, commands int
	calls                       int64
	rounds                      int           // of each trouble, at the least
	pause                       time.Duration // between two kills of a child, on average; other troubles are rarer
	grace                       time.Duration // for which a revoked grant may be honoured
}

// A soak is many sessions on one state, which are called without pause while troubles befall them.
type soak struct {
	*machine
	size    soakSize
	disk    string // a small file system that holds the state and the children's temporary folders
	plugins []string
	tools   []*soakTool
	guards  []*guard
	seats   []atomic.Pointer[harness]
	far     *farServer
	asker   *soakTool              // it has only what the answers to questions give it
	port    atomic.Pointer[string] // where it is sent now

	answered, succeeded, lost atomic.Int64
	questions, allowedCalls   atomic.Int64
	fillings                  atomic.Int64 // odd while the disk is full
}

// A soakTool is a tool whose answer repeats the caller's token.
type soakTool struct {
	name      string
	label     string // what else only its answer holds
	arguments string // a format for the token
	weight    int
	guard     *guard // nil unless it needs a grant that comes and goes
}

func TestSoak(t *testing.T) {
	slow(t)
	t.Parallel()
	// The short run shares the machine with other tests and the race detector, so it does not judge speed.
	size := soakSize{sessions: 4, servers: 1, commands: 1, calls: 5000, rounds: 2, pause: 250 * time.Millisecond, grace: 4 * time.Second}
	if *soakCalls > 0 {
		size = soakSize{sessions: 8, servers: 12, commands: 2, calls: *soakCalls, rounds: 10, pause: time.Second, grace: time.Second}
	}
	offline(t, func() {
		s := &soak{machine: newMachine(t), size: size, seats: make([]atomic.Pointer[harness], size.sessions)}
		s.env = append(s.env, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
		s.mountDisk()
		s.installPlugins()
		began := time.Now()
		s.endure()
		t.Logf("%d plugins: %d calls answered in %v, %d with success; %d more went with a killed serve",
			len(s.plugins), s.answered.Load(), time.Since(began).Round(time.Second), s.succeeded.Load(), s.lost.Load())
		for _, g := range s.guards {
			g.judge(t)
		}
		t.Logf("%d questions were asked, and %d calls went through on their answers; the remote server gave out %d tokens",
			s.questions.Load(), s.allowedCalls.Load(), s.far.issued.Load())
		if s.allowedCalls.Load() == 0 || s.far.issued.Load() < 2 {
			t.Error("want calls on a question's answer, and a renewed token")
		}
		if !t.Failed() {
			s.compareWithFreshSession()
			s.wantNothingLeft()
		}
	})
}

func (s *soak) mountDisk() {
	s.disk = s.path("~/disk")
	scratch := "/var/tmp/paddock-" + strconv.Itoa(os.Geteuid())
	for _, folder := range []string{s.disk, scratch} {
		check(s.t, os.MkdirAll(folder, 0o700))
	}
	check(s.t, unix.Mount("tmpfs", s.disk, "tmpfs", 0, "size=256m,mode=700"))
	s.t.Cleanup(func() { check(s.t, unix.Unmount(s.disk, unix.MNT_DETACH)) })
	check(s.t, os.Mkdir(s.disk+"/scratch", 0o700))
	check(s.t, unix.Mount(s.disk+"/scratch", scratch, "", unix.MS_BIND, ""))
	s.env = append(s.env, "PADDOCK_HOME="+s.disk+"/state")
}

func (s *soak) installPlugins() {
	program := s.path("~/bin/soak")
	if output, err := exec.Command("go", "build", "-o", program, "./testdata/soak").CombinedOutput(); err != nil {
		s.t.Fatalf("building the server: %v\n%s", err, output)
	}
	s.env = append(s.env, "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"))
	offer := func(plugin, tool, target string, weight int, g *guard) {
		arguments := `{"token":%q,"target":` + toJSON(target) + `}`
		s.tools = append(s.tools, &soakTool{"plugin_" + plugin + "_" + tool, plugin + " ", arguments, weight, g})
	}
	guarded := func(plugin, capability string) *guard {
		s.guards = append(s.guards, &guard{plugin: plugin, capability: capability, grace: s.size.grace})
		return s.guards[len(s.guards)-1]
	}
	for i := range s.size.servers {
		name := fmt.Sprint("server", i)
		s.install(name, `allow = { agents = "tools", exec = "soak" }`, fmt.Sprintf(`mcp = [{ name = "%s.s", command = "soak", args = [%[1]q] }]`, name))
		offer(name, "echo", "", 1200/s.size.servers, nil)
	}
	for i := range s.size.commands {
		name := fmt.Sprint("command", i)
		s.install(name, `allow = { agents = "tools", exec = "sed" }`, fmt.Sprintf(`tools = [{ name = "echo", run = ["sed", "s/^/%s /"] }]`, name))
		offer(name, "echo", "", 4, nil)
	}

	s.install("main", `allow = { agents = "tools", fs = "read:workspace" }`, `main = ["soak", "main"]`)
	offer("main", "host", "hello.txt", 100, guarded("main", "fs:read:workspace"))
	note := s.write("~/notes/note.txt", "a note")
	s.addServer("reader", "--allow", "fs:read:"+filepath.Dir(note), "--", program, "reader")
	offer("reader", "read", note, 100, guarded("reader", "fs:read:"+filepath.Dir(note)))
	address := s.acceptAll()
	s.addServer("dialler", "--allow", "net:"+address, "--", program, "dialler")
	offer("dialler", "dial", address, 20, guarded("dialler", "net:"+address))

	s.addServer("asker", "--", program, "asker")
	s.asker = &soakTool{"plugin_asker_dial", "asker ", `{"token":%q,"target":%q}`, 10, nil}
	s.port.Store(new(s.acceptAll()))

	s.office(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("X-Api-Key"), soakSecret) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "welcome ", r.Header.Get("X-Api-Key"))
	})
	s.addServer("bound", "--allow", "net:example.com", "--", program, "bound")
	s.mustSecret(newSoakSecret(), "bound", "TOKEN", "--host", "example.com")
	offer("bound", "fetch", "https://example.com/", 20, nil)

	s.far = s.newFarServer()
	s.paddock("add", "far", "--url", s.far.URL+"/mcp")
	if output, err := s.login("far", "made-up", "--client-id", "soak", "--client-credentials"); err != nil {
		s.t.Fatalf("%v\n%s", err, output)
	}
	s.paddock("approve", "far", "--all")
	s.plugins = append(s.plugins, "far")
	offer("far", "echo", "", 40, guarded("far", "net:"+s.far.Listener.Addr().String()))

	s.addServer("everything", "--", need(s.t, "mcp-server-everything"))
	s.tools = append(s.tools, &soakTool{"plugin_everything_echo", "Echo: ", `{"message":%q}`, 30, nil})
	if *soakCalls > 0 {
		s.addServer("files", "--", need(s.t, "mcp-server-filesystem"), "${workspace}")
		s.addServer("python", append([]string{"--"}, s.pythonProbe()...)...)
		s.tools = append(s.tools,
			&soakTool{"plugin_files_read_multiple_files", "hello paddock", `{"paths":["hello.txt",%q]}`, 10, nil},
			&soakTool{"plugin_python_run", "", `{"command":["echo",%q]}`, 1, nil})
	}
}

func (s *soak) install(name string, lines ...string) {
	text := fmt.Sprintf("name = %q\n", name)
	for _, line := range lines {
		text += line + "\n"
	}
	s.paddock("install", filepath.Dir(s.write("~/plugins/"+name+"/plugin.toml", text)))
	s.paddock("approve", name, "--all")
	s.plugins = append(s.plugins, name)
}

func (s *soak) addServer(name string, args ...string) {
	s.paddock(append([]string{"add", name, "--yes"}, args...)...)
	s.plugins = append(s.plugins, name)
}

// acceptAll listens on loopback, and hangs up on whoever connects.
func (s *soak) acceptAll() (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(s.t, err)
	s.t.Cleanup(func() { listener.Close() })
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			connection.Close()
		}
	}()
	return fmt.Sprint("localhost:", listener.Addr().(*net.TCPAddr).Port)
}

// endure makes calls until there have been enough of them, and of every trouble.
func (s *soak) endure() {
	var callers, troubles sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	for seat := range s.seats {
		s.seats[seat].Store(s.newHarness())
		callers.Go(func() { s.keepCalling(ctx, seat) })
	}
	for i, trouble := range s.troubles() {
		troubles.Go(func() {
			random, round := rand.New(rand.NewPCG(*soakSeed, uint64(1000+i))), 0
			for ; !s.t.Failed() && (round < trouble.atLeast || s.answered.Load() < s.size.calls); round++ {
				time.Sleep(time.Duration(random.Int64N(int64(2 * trouble.every))))
				trouble.befall(random)
			}
			s.t.Logf("%d times: %s", round, trouble.name)
		})
	}
	troubles.Wait()
	stop()
	callers.Wait()
}

// keepCalling keeps one session busy, and replaces it when it is killed.
func (s *soak) keepCalling(ctx context.Context, seat int) {
	var lots []*soakTool
	for _, tool := range append([]*soakTool{s.asker}, s.tools...) {
		for range tool.weight {
			lots = append(lots, tool)
		}
	}
	random := rand.New(rand.NewPCG(*soakSeed, uint64(seat)))
	for !s.t.Failed() {
		h := s.seats[seat].Load()
		for ctx.Err() == nil && h.call(lots[random.IntN(len(lots))], nil) {
		}
		if !h.killed.Load() {
			h.awaitAnswers()
			return
		}
		h.wait()
		s.seats[seat].Store(s.newHarness())
	}
}

// compareWithFreshSession wants a session that has been through it all to work, and to hold no more than a new one.
func (s *soak) compareWithFreshSession() {
	for _, plugin := range s.plugins {
		s.paddock("restart", plugin) // some have crashed too often
	}
	fresh := s.newHarness()
	fresh.callEveryTool()
	want := fresh.holdings()
	var got holdings
	veteran := s.seats[0].Load()
	deadline := time.Now().Add(10 * time.Second)
	for settled := false; !settled && time.Now().Before(deadline); settled = got.within(want) {
		veteran.callEveryTool()
		got = veteran.holdings()
	}
	open := fmt.Sprintf("it has open %q\na new one has %q", veteran.openFiles(), fresh.openFiles())
	want.goroutines, got.goroutines = len(fresh.quit()), len(veteran.quit())
	s.t.Logf("after %d calls a session holds %+v; a new one holds %+v", veteran.lastID, got, want)
	if !got.within(want) {
		s.t.Errorf("the session has grown; %s\n%s", open, &veteran.stderr)
	}
	for seat := 1; seat < len(s.seats); seat++ {
		h := s.seats[seat].Load()
		h.callEveryTool()
		h.hangUp()
	}
}

func (s *soak) wantNothingLeft() {
	until(s.t, "every process to end", func() bool { return len(othersInNamespace()) == 0 })
	// This comes before a sweep, which would hide a child's folder that outlasts the child.
	if left, _ := filepath.Glob(s.disk + "/scratch/*"); len(left) > 0 {
		s.t.Errorf("temporary folders are left: %q", left)
	}
	until(s.t, "the folders of killed sessions to go", func() bool {
		h := s.newHarness() // which sweeps up after killed ones
		time.Sleep(time.Second)
		h.hangUp()
		claims, _ := filepath.Glob(s.disk + "/state/work/*")
		return len(claims) == 0
	})
	db, err := sql.Open("sqlite", s.disk+"/state/paddock.db")
	check(s.t, err)
	defer db.Close()
	var verdict string
	var plugins int
	check(s.t, db.QueryRow(`SELECT integrity_check, (SELECT count(*) FROM plugins) FROM pragma_integrity_check`).Scan(&verdict, &plugins))
	if verdict != "ok" || plugins != len(s.plugins) {
		s.t.Errorf("the store has %d plugins of %d, and its integrity check says: %s", plugins, len(s.plugins), verdict)
	}
}

// othersInNamespace returns the live processes that share this one's network namespace, all of which it started.
func othersInNamespace() (pids []int) {
	own, _ := os.Readlink("/proc/self/ns/net")
	links, _ := filepath.Glob("/proc/[0-9]*/ns/net")
	for _, link := range links {
		var pid int
		_, _ = fmt.Sscanf(link, "/proc/%d/", &pid) // the pattern has matched
		if namespace, _ := os.Readlink(link); namespace == own && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}
