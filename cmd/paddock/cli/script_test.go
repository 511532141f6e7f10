package cli_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/cmd/paddock/cli"
)

// timeout is how long a script waits for what must happen. Speed is for benchmarks to judge.
const timeout = 30 * time.Second

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"paddock": func() { os.Exit(cli.Main()) },
		"fake":    fakeServer,
	})
}

// TestScripts runs the scripts in testdata. Each starts in $WORK/ws, with a
// HOME at $WORK/home that holds a made-up key, and has these further commands:
//
//	serve [ARG]...              start `paddock serve` and connect a client to it
//	[!] attend REVISION         let the next clients speak that revision and show questions
//	answer TEXT...              line up the answers to those; "decline" and "cancel" are actions
//	[!] asked                   wait for a question, and print all since the last look; with !, check that there were none
//	tools                       print the names that the client is given
//	[!] call TOOL [JSON] [&]    call a tool and print its text; with &, go on at once
//	[!] result                  wait for the call that was left running
//	[!] read URI                read a resource and print its text
//	subscribe URI               subscribe to a resource
//	changed                     wait for a notification that the tools changed
//	signal NAME                 signal the serve process, and wait for its end
//	[!] eventually RE CMD...    repeat a command until its output matches RE, or stops matching
//	keep VAR [RE]               set VAR to the last stdout, or to RE's first group in it
//	[!] gone PID...             wait until the processes have ended; with !, check that they live
//	hold PID                    keep a process's stdout open from outside
//	listen VAR                  accept connections on a loopback port, whose number goes in VAR
//	need PROGRAM...             skip without the programs, or fail in CI
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup:               setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": serve, "tools": tools, "call": call, "result": result, "changed": changed, "signal": signalServe,
			"read": read, "subscribe": subscribe, "attend": attend, "answer": answer, "asked": asked,
			"eventually": eventually, "keep": keep, "gone": gone, "hold": hold, "listen": listen, "need": need,
		},
	})
}

func setUp(env *testscript.Env) error {
	home := filepath.Join(env.WorkDir, "home")
	env.Cd = filepath.Join(env.WorkDir, "ws")
	env.Setenv("HOME", home)
	env.Setenv("STATE", filepath.Join(home, ".local", "share", "paddock"))
	env.Values[harnessKey{}] = &harness{t: env.T(), env: slices.Clone(env.Vars)}
	for _, folder := range []string{env.Cd, filepath.Join(home, ".ssh")} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(home, ".ssh", "id_ed25519"), []byte("made-up key\n"), 0o600)
}

func waitFor(ts *testscript.TestScript, what func() string, happened func() bool) {
	for deadline := time.Now().Add(timeout); !happened(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting: %s", what())
		}
	}
}

func eventually(ts *testscript.TestScript, negated bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	var output string
	waitFor(ts, func() string { return "the last output was\n" + output }, func() bool {
		switch h := harnessOf(ts); args[1] {
		case "tools":
			output = h.tools(ts)
		case "call":
			output = (<-h.call(args[2:])).text
		default:
			_ = ts.Exec(args[1], args[2:]...) // only its output counts
			output = ts.ReadFile("stdout")
		}
		return pattern.MatchString(output) != negated
	})
	_, _ = ts.Stdout().Write([]byte(output))
}

func keep(ts *testscript.TestScript, _ bool, args []string) {
	value := strings.TrimSpace(ts.ReadFile("stdout"))
	if len(args) > 1 {
		match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(value)
		if match == nil {
			ts.Fatalf("stdout does not match %s", args[1])
		}
		value = match[1]
	}
	ts.Setenv(args[0], value)
}

func gone(ts *testscript.TestScript, negated bool, pids []string) {
	for _, pid := range pids {
		_, err := strconv.Atoi(pid)
		ts.Check(err)
		waitFor(ts, func() string { return "process " + pid }, func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return (err != nil || strings.Contains(string(stat), ") Z ")) != negated
		})
	}
}

func hold(ts *testscript.TestScript, _ bool, args []string) {
	stdout, err := os.OpenFile("/proc/"+args[0]+"/fd/1", os.O_WRONLY, 0)
	ts.Check(err)
	ts.Defer(func() { stdout.Close() })
}

func listen(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv(args[0], strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = conn.Write([]byte("greetings\n"))
			conn.Close()
		}
	}()
}

func need(ts *testscript.TestScript, _ bool, programs []string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
			ts.Fatalf("%v; .ci/install installs it", err)
		} else if err != nil {
			harnessOf(ts).t.Skip(err)
		}
	}
}
