package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"paddock/sandbox/egress"
)

// TestMain lets the test binary double as the child, or as Paddock.
func TestMain(m *testing.M) {
	egress.Default = func() *egress.Dialer { return egress.New(func(string) string { return "" }) } // not this machine's proxy
	if len(os.Args) < 3 || os.Args[1] != "helper" {
		os.Exit(m.Run())
	}
	if err := helpers[os.Args[2]](os.Args[3:]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

var helpers = map[string]func(args []string) error{
	"fetch": func(args []string) error {
		response, err := http.Get(args[0])
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(os.Stdout, response.Body)
		return err
	},
	"token":     goClient,
	"hog":       hog,
	"threads":   manyThreads,
	"guarded":   startGuarded,
	"parent":    standInForPaddock,
	"race":      raceTheBroker,
	"hold":      holdConnection,
	"diagnose":  diagnoseFailure,
	"redial":    redial,
	"dockerish": withoutPidfdGetfd,
}

func helper(name string, args ...string) []string {
	self, _ := os.Executable()
	return append([]string{self, "helper", name}, args...)
}

func shell(script string, args ...string) []string {
	return append([]string{"/bin/sh", "-c", script, "sh"}, args...)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func lacking(t testing.TB, what any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(what)
	}
	t.Skip(what)
}

func here(t testing.TB) machine {
	t.Helper()
	m, err := thisMachine()
	if err != nil {
		lacking(t, err)
	}
	return m
}

// tool finds a program, among the system's own if it is there.
func tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath("/usr/bin/" + name)
	if err != nil {
		if path, err = exec.LookPath(name); err != nil {
			lacking(t, err)
		}
	}
	return path
}

func tempDir(t testing.TB) string { return must(filepath.EvalSymlinks(t.TempDir())) }

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755))
}

func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// child is a confined command with pipes and a record of its refusals.
type child struct {
	*Process
	stdin, stdout *os.File

	mu       sync.Mutex
	refusals []Refusal
}

// job is a command to start. Its stderr joins its stdout unless it is quiet.
type job struct {
	Policy
	args, env []string
	dir       string
	quiet     bool
	ask       func(context.Context, Refusal) bool
}

func (m machine) spawn(t testing.TB, j job) *child {
	t.Helper()
	c := &child{}
	stdin, toChild, err := os.Pipe()
	check(t, err)
	fromChild, stdout, err := os.Pipe()
	check(t, err)
	defer stdin.Close()
	defer stdout.Close()
	c.stdin, c.stdout = toChild, fromChild
	command := Command{
		Path: j.args[0], Args: j.args, Dir: j.dir, Env: append([]string{"PATH=/usr/bin:/bin"}, j.env...), Stdin: stdin, Stdout: stdout,
		Ask: j.ask,
		Refused: func(r Refusal) {
			c.mu.Lock()
			defer c.mu.Unlock()
			if !slices.Contains(c.refusals, r) {
				c.refusals = append(c.refusals, r)
			}
		},
	}
	if !j.quiet {
		command.Stderr = stdout
	}
	j.Package = append(slices.Clip(j.Package), must(os.Executable()))
	c.Process, err = m.start(j.Policy, command)
	check(t, err, fromChild.SetDeadline(time.Now().Add(3*time.Minute)))
	t.Cleanup(func() {
		c.Stop(0)
		_, _ = toChild.Close(), fromChild.Close()
	})
	return c
}

func (c *child) refused() []Refusal {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.refusals)
}

// line reads no further than the next line.
func (c *child) line(t testing.TB) (line string) {
	t.Helper()
	for b := make([]byte, 1); ; line += string(b) {
		if _, err := c.stdout.Read(b); err != nil {
			t.Fatalf("after %q: %v", line, err)
		}
		if b[0] == '\n' {
			return line
		}
	}
}

// outcome is a finished child.
type outcome struct {
	output   string
	exit     Exit
	refusals []Refusal
}

func (c *child) finish(t testing.TB) outcome {
	t.Helper()
	_ = c.stdin.Close()
	output, err := io.ReadAll(c.stdout)
	check(t, err)
	return outcome{string(output), c.Wait(), c.refused()}
}

func (m machine) run(t testing.TB, j job) outcome {
	t.Helper()
	return m.spawn(t, j).finish(t)
}

// want requires success, exactly this output, and exactly these refusals.
func (o outcome) want(t testing.TB, output string, refusals ...Refusal) {
	t.Helper()
	if o.exit != (Exit{}) || o.output != output || !slices.Equal(o.refusals, refusals) {
		t.Errorf("got %v, output %q, refusals %#v\nwant output %q, refusals %#v", o.exit, o.output, o.refusals, output, refusals)
	}
}

// hog takes args[1] MiB of the kind args[0], says so, and waits for its input to end.
func hog(args []string) error {
	size := must(strconv.Atoi(args[1])) << 20
	const access, piece = unix.PROT_READ | unix.PROT_WRITE, 4 << 20
	switch args[0] {
	case "private":
		must(unix.Mmap(-1, 0, size, access, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE))
	case "shared":
		must(unix.Mmap(-1, 0, size, access, unix.MAP_SHARED|unix.MAP_ANONYMOUS|unix.MAP_POPULATE))
	case "memfd", "message":
		pair := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0))
		for range size / piece {
			memfd := must(unix.MemfdCreate("hog", 0))
			must(unix.Write(memfd, make([]byte, piece)))
			if args[0] == "message" {
				_, _ = unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(memfd), nil, 0), unix.Close(memfd)
			}
		}
	case "cut": // all of a shared mapping stays while its first page is mapped
		for range size / piece {
			start := must(unix.MmapPtr(-1, 0, nil, piece, access, unix.MAP_SHARED|unix.MAP_ANONYMOUS|unix.MAP_POPULATE))
			_ = unix.MunmapPtr(unsafe.Add(start, os.Getpagesize()), uintptr(piece-os.Getpagesize()))
		}
	case "unmapped": // shared pages stay when they are dropped from a mapping
		for part := range slices.Chunk(must(unix.Mmap(-1, 0, size, access, unix.MAP_SHARED|unix.MAP_ANONYMOUS)), piece) {
			for page := range slices.Chunk(part, os.Getpagesize()) {
				page[0] = 1
			}
			_ = unix.Madvise(part, unix.MADV_DONTNEED)
		}
	case "reserved":
		must(unix.Mmap(-1, 0, size, access, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE))
	default: // a file
		must(unix.Mmap(must(unix.Open(args[0], unix.O_RDONLY, 0)), 0, size, unix.PROT_READ, unix.MAP_SHARED|unix.MAP_POPULATE))
	}
	fmt.Println("taken")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func manyThreads([]string) error {
	for range MaxTasks + 16 {
		go func() {
			runtime.LockOSThread()
			time.Sleep(time.Minute)
		}()
	}
	time.Sleep(time.Minute)
	return nil
}

// rerun runs some of these tests in another process, which prepare may change.
func rerun(t *testing.T, pattern string, prefix []string, prepare func(*exec.Cmd)) {
	t.Helper()
	args := slices.Concat(prefix, []string{"/proc/self/exe", "-test.v", "-test.run", pattern})
	command := exec.Command(args[0], args[1:]...)
	command.Env = []string{"PATH=/usr/bin:/bin", "TMPDIR=" + cmp.Or(os.Getenv("TMPDIR"), "/tmp")}
	if prepare != nil {
		prepare(command)
	}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
