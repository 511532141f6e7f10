package acceptance

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"paddock/supervisor/store"
)

var fullSize = flag.Bool("full", false, "give the event tests their full size: 10,000 messages and 20,000 files")

func sized(small, full int) int {
	if *fullSize {
		return full
	}
	return small
}

// reacting installs a plugin from the rest of its manifest and its files, and approves it.
func (m *machine) reacting(name, manifest string, files ...string) {
	m.t.Helper()
	m.write("~/"+name+"/plugin.toml", fmt.Sprintf("name = %q\n%s", name, manifest))
	for pair := range slices.Chunk(files, 2) {
		m.write("~/"+name+"/"+pair[0], pair[1])
	}
	m.paddock("install", m.path("~/"+name), "--yes")
	m.paddock("approve", name, "--all")
	m.showLogOnFailure(name)
}

func (m *machine) showLogOnFailure(name string) {
	m.t.Cleanup(func() {
		if m.t.Failed() {
			log, _ := m.try(binary(m.t), "logs", name)
			events, _ := m.try(binary(m.t), "events")
			m.t.Logf("%s\n%s", log, events)
		}
	})
}

// recorder installs a main that adds a graph node for each event. allow and tables complete its manifest.
func (m *machine) recorder(args, allow, tables string) {
	m.t.Helper()
	need(m.t, "python3")
	script, err := os.ReadFile("testdata/recorder.py")
	check(m.t, err)
	m.reacting("recorder", fmt.Sprintf("main = 'python3 recorder.py %s'\n[allow]\ngraph = 'write'\n%s\n%s", args, allow, tables), "recorder.py", string(script))
}

// background starts a program that the test's end kills, if stop has not.
func (m *machine) background(cmd *exec.Cmd) (stop func()) {
	m.t.Helper()
	check(m.t, cmd.Start())
	stop = func() {
		_ = cmd.Process.Kill() // it may have been stopped before
		_ = cmd.Wait()
	}
	m.t.Cleanup(stop)
	return stop
}

// handleEvents starts `paddock events run`.
func (m *machine) handleEvents() (pid int, kill func()) {
	cmd := exec.Command(binary(m.t), "events", "run")
	cmd.Dir, cmd.Env = m.workspace, m.env
	kill = m.background(cmd)
	return cmd.Process.Pid, kill
}

// queue returns the status of the one plugin that reacts.
func (m *machine) queue() (status store.QueueStatus) {
	m.t.Helper()
	var listed struct{ Queues []store.QueueStatus }
	check(m.t, json.Unmarshal([]byte(m.paddock("events", "--json", "-n", "1")), &listed))
	if len(listed.Queues) > 0 {
		status = listed.Queues[0]
	}
	return status
}

func (m *machine) awaitQueue(what string, holds func(store.QueueStatus) bool) {
	m.t.Helper()
	for deadline := time.Now().Add(time.Duration(sized(1, 10)) * time.Minute); !holds(m.queue()); time.Sleep(time.Duration(sized(100, 1000)) * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("gave up waiting until %s: %+v", what, m.queue())
		}
	}
}

func (m *machine) awaitListening(feeds int) {
	m.t.Helper()
	m.awaitQueue("it listens", func(q store.QueueStatus) bool { return len(q.Listening) == feeds })
}

func (m *machine) awaitDone(count int) {
	m.t.Helper()
	m.awaitQueue(fmt.Sprint(count, " events are done"), func(q store.QueueStatus) bool { return q.Done >= count && q.Waiting == 0 })
}

// nodes returns the kind and name of each node that a plugin has added, sorted.
func (m *machine) nodes() (added []string) {
	m.t.Helper()
	var graph struct {
		Nodes []struct{ Kind, Name, CreatedBy string }
	}
	check(m.t, json.Unmarshal([]byte(m.paddock("graph", "--export")), &graph))
	for _, node := range graph.Nodes {
		if node.CreatedBy != "" {
			added = append(added, node.Kind+" "+node.Name)
		}
	}
	slices.Sort(added)
	return added
}

// wantNodes waits for as many events as there should be nodes.
func (m *machine) wantNodes(want ...string) {
	m.t.Helper()
	m.awaitDone(len(want))
	if got := m.nodes(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		m.t.Fatalf("the graph has %d nodes, and should have %d:\n%.2000s\nwant:\n%.2000s", len(got), len(want), strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestFileEvents(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write(".gitignore", "build/\n")
	m.write("old/kept.txt", "kept")
	m.recorder("", "fs = 'read:workspace'", "[[on]]\nevents = 'file'\npaths = '*.txt'")
	m.paddock("tools")
	if q := m.queue(); q.Plugin != "" {
		t.Fatalf("a short-lived session took up events: %+v", q)
	}
	_, kill := m.handleEvents()
	m.awaitListening(1)

	m.write("build/out.txt", "ignored")
	m.write("other.md", "filtered out")
	m.write("new/deep/a b.txt", "new")
	check(t, os.Rename(m.write("hello.tmp", "saved as editors do"), m.path("hello.txt")))
	want := []string{"file.created new/deep/a b.txt", "file.changed hello.txt"}
	m.wantNodes(want...)

	check(t, os.Rename(m.path("old"), m.path("moved")))
	want = append(want, "file.removed old/kept.txt", "file.created moved/kept.txt")
	m.wantNodes(want...)
	m.write("moved/kept.txt", "changed")
	want = append(want, "file.changed moved/kept.txt")
	m.wantNodes(want...)

	check(t, os.Remove(m.path("moved/kept.txt")))
	want = append(want, "file.removed moved/kept.txt")
	m.wantNodes(want...)
	check(t, syscall.Rename(m.path("build"), m.path("moved"))) // over the empty folder, as mv -T does
	want = append(want, "file.created moved/out.txt")
	m.wantNodes(want...)

	kill()
	check(t, os.Remove(m.path("hello.txt")))
	m.handleEvents()
	want = append(want, "file.removed hello.txt")
	m.wantNodes(want...)

	m.paddock("disable", "recorder")
	m.awaitQueue("nothing handles it", func(q store.QueueStatus) bool { return q.PID == 0 })
	m.write("while-disabled.txt", "unseen")
	m.paddock("enable", "recorder")
	m.awaitListening(1)
	m.write("after.txt", "seen")
	m.wantNodes(append(want, "file.created after.txt")...)

	m.paddock("revoke", "recorder", "fs:read:workspace")
	m.awaitQueue("it no longer watches", func(q store.QueueStatus) bool { return q.PID != 0 && len(q.Listening) == 0 })
}

func TestPluginsThatShareATreeSeeOnlyTheirOwnFiles(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	watcher := func(name, grants, paths string) {
		m.reacting(name, fmt.Sprintf("[allow]\nexec = 'sh'\nfs = ['read:workspace'%s]\n[[on]]\nevents = 'file'\npaths = [%s]\nrun = 'sh note.sh'", grants, paths),
			"note.sh", "cat >&2")
	}
	listening := func(count int) {
		until(t, "the watchers", func() bool { return strings.Count(m.paddock("events", "--json"), "file events for") == count })
	}
	watcher("texts", "", "'*.txt'")
	watcher("trusted", ", 'read:"+m.write(".env", "")+"'", "")
	m.write("old.md", "")
	m.handleEvents()
	listening(2)
	watcher("all", "", "")
	listening(3)
	for _, file := range []string{".env", "new.md", "new.txt", "z.txt"} {
		if m.write(file, "new"); file == "new.txt" {
			until(t, "the first events", func() bool { return strings.Contains(m.paddock("logs", "all"), "new.txt") })
		}
	}
	for name, want := range map[string]string{"texts": "new.txt z.txt", "all": "new.md new.txt z.txt", "trusted": ".env new.md new.txt z.txt"} {
		until(t, name+" to see "+want, func() bool {
			var seen []string
			for _, match := range regexp.MustCompile(`"path": ?"([^"]*)"`).FindAllStringSubmatch(m.paddock("logs", name), -1) {
				seen = append(seen, match[1])
			}
			slices.Sort(seen)
			return strings.Join(slices.Compact(seen), " ") == want
		})
	}
}

func TestACheckoutLosesNoEvent(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	git := func(args ...string) {
		m.run(need(t, "git"), append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "gc.auto=0"}, args...)...)
	}
	git("init", "-qb", "before")
	var want []string
	file := func(i int) string { return fmt.Sprintf("%d/%d/%d.c", i%3, i%100, i) }
	for _, branch := range []string{"before", "after"} {
		git("checkout", "-qB", branch)
		check(t, os.RemoveAll(m.path("0")))
		for i := range sized(300, 20_000) {
			// The first third is only before, the second in both, and the last only after.
			if kind := i % 3; kind == 1 || (kind == 0) == (branch == "before") {
				m.write(file(i), branch)
			}
			if branch == "after" {
				want = append(want, []string{"file.removed ", "file.changed ", "file.created "}[i%3]+file(i))
			}
		}
		git("add", "-A")
		git("commit", "-qm", branch)
	}
	git("checkout", "-q", "before")
	m.recorder("", "fs = 'read:workspace'", "[[on]]\nevents = 'file'")
	m.handleEvents()
	m.awaitListening(1)
	git("checkout", "-q", "after")
	m.wantNodes(want...)
}

func TestTimersAndAgents(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.recorder("", "agents = 'read'", "[[on]]\nevents = ['agent', 'timer']\nevery = '1s'")
	m.handleEvents()
	m.awaitListening(2)
	has := func(node string) { until(t, node, func() bool { return slices.Contains(m.nodes(), node) }) }
	agent := m.serve()
	has("agent.arrived acceptance")
	check(t, agent.Close())
	has("agent.left acceptance")
	has("timer nothing")
}

const createNode = `echo '{"id": 1, "method": "graph.create", "params": {"name": "made"}}' >&3; read -r answer <&3` + "\n"

func TestAChainOfGraphEventsStopsAtFour(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.reacting("echo", "[allow]\nexec = 'sh'\ngraph = ['read', 'write']\nagents = 'tools'\n"+
		"[[on]]\nevents = 'graph.created'\nrun = 'sh create.sh'\n[[tools]]\nname = 'create'\nrun = 'sh create.sh'", "create.sh", createNode)
	m.handleEvents()
	m.awaitListening(1)
	m.paddock("call", "plugin_echo_create") // in a process of its own
	m.awaitQueue("the chain is stopped", func(q store.QueueStatus) bool { return q.Failed == 1 && q.Done == 4 })
	wantText(t, m.paddock("events", "failed"), "graph.created", "node:5", "stops at depth 4")
	if nodes := m.nodes(); len(nodes) != 5 {
		t.Errorf("got the nodes %q, want one from the call and four from events", nodes)
	}
	wantText(t, m.paddock("events", "replay", "--all"), "1 event will")
	m.awaitQueue("the next chain is stopped", func(q store.QueueStatus) bool { return q.Failed == 1 && q.Done == 8 })
}

func TestAChainOfFileEventsStopsAtFour(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"one file":  "echo stamped >>hello.txt",
		"new names": "echo made >made-$$.txt",
		"renames":   "for file in hello*; do mv $file $file.x; done",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			m.reacting("stamp", "[allow]\nexec = 'sh'\nfs = ['read:workspace', 'write:workspace']\n"+
				"[[on]]\nevents = ['file.created', 'file.changed']\nrun = 'sh stamp.sh'", "stamp.sh", script)
			m.handleEvents()
			m.awaitListening(1)
			m.write("hello.txt", "")
			m.awaitQueue("the chain is stopped", func(q store.QueueStatus) bool { return q.Failed == 1 && q.Done == 4 })
		})
	}
}

func TestAChainIsFollowedFromPluginToPlugin(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for name, other := range map[string]string{"ping": "pong", "pong": "ping"} {
		m.reacting(name, "[allow]\nexec = 'sh'\nfs = ['read:workspace', 'write:workspace']\n"+
			"[[on]]\nevents = ['file.created', 'file.changed']\npaths = ['"+name+"']\nrun = 'sh hit.sh'", "hit.sh", "echo hit >>"+other)
	}
	m.handleEvents()
	until(t, "both to listen", func() bool { return strings.Count(m.paddock("events", "--json"), "file events for") == 2 })
	m.write("ping", "")
	until(t, "the chain's end", func() bool { return strings.Contains(m.paddock("events", "--json"), "stops at depth 4") })
	if hits := strings.Count(m.read("ping")+m.read("pong"), "hit"); hits != 4 {
		t.Errorf("%d steps were taken, want 4", hits)
	}
}

func TestFilesAreScannedWhenWatchesRunOut(t *testing.T) {
	t.Parallel()
	// The limit is that of a user namespace of its own.
	limited := []string{"--user", "--map-root-user", "sh", "-c", `echo 4 >/proc/sys/user/max_inotify_watches && exec "$@"`, "sh"}
	unshare := need(t, "unshare")
	if output, err := exec.Command(unshare, append(limited, "true")...).CombinedOutput(); err != nil {
		t.Skipf("this machine gives no user namespace: %s", output)
	}
	m := newMachine(t)
	m.write("unwatched/old.txt", "old")
	m.write("more/folders/than/watches", "")
	m.recorder("", "fs = 'read:workspace'", "[[on]]\nevents = 'file'")
	cmd := exec.Command(unshare, append(limited, binary(t), "events", "run")...)
	cmd.Dir, cmd.Env = m.workspace, m.env
	m.background(cmd)
	m.awaitProblem("raise the fs.inotify limits")
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", cmd.Process.Pid))
	var described []byte
	for _, path := range descriptors {
		info, _ := os.ReadFile(path) // it may have been closed since
		described = append(described, info...)
	}
	var root unix.Stat_t
	check(t, unix.Stat(m.workspace, &root))
	if len(described) == 0 || strings.Contains(string(described), fmt.Sprintf(" ino:%x ", root.Ino)) {
		t.Errorf("it should leave the watches to other programs, and has:\n%s", described)
	}
	check(t, os.Rename(m.path("unwatched/old.txt"), m.path("unwatched/new.txt")))
	m.wantNodes("file.removed unwatched/old.txt", "file.created unwatched/new.txt")
}

func TestAWorkspaceThatIsMadeAgainIsWatched(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.recorder("", "fs = 'read:workspace'", "[[on]]\nevents = 'file'")
	m.handleEvents()
	m.awaitListening(1)
	check(t, os.RemoveAll(m.workspace))
	m.write("again.txt", "")
	m.wantNodes("file.removed hello.txt", "file.created again.txt")
}

func TestAReadOnlyProfileLeavesEventsToOthers(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.recorder("", "fs = 'read:workspace'", "[[on]]\nevents = 'file'")
	m.paddock("profile", "set", "review", "recorder")
	m.serve("--profile", "review")
	m.awaitListening(1)
	m.paddock("profile", "set", "review", "--read-only")
	m.awaitQueue("nothing handles it", func(q store.QueueStatus) bool { return q.PID == 0 })
	m.wantRefusal("is read-only", "events", "run", "--profile", "review")
	m.write("new.txt", "")
	m.handleEvents()
	m.wantNodes("file.created new.txt")
}

func TestPollingATool(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("feed.json", `{"messages": [{"id": 1}, {"a": 1, "b": 2}]}`)
	m.recorder("", "exec = 'cat'\nagents = 'tools'", "[[tools]]\nname = 'feed'\nrun = 'cat feed.json'\n"+
		"[[sources]]\nname = 'feed'\ntype = 'poll'\ntool = 'feed'\nevery = '1s'\n[[on]]\nevents = 'source.feed'")
	m.handleEvents()
	m.awaitDone(2)
	check(t, os.Rename(m.write("next.json", `{"messages": [{"id": 1, "read": true}, {"b": 2, "a": 1}, {"id": 2}]}`), m.path("feed.json")))
	m.awaitDone(3)
	if nodes := m.nodes(); len(nodes) != 3 {
		t.Errorf("got %q, want each of three messages once", nodes)
	}
}
