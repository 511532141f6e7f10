package rest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var (
	binary = flag.String("paddock", "", "the program to measure, if not a new build")
	files  = flag.Int("files", 200_000, "how many files BenchmarkWatchers watches")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A user has a state of their own.
type user struct{ home, workspace string }

func newUser(b *testing.B, workspace string) user {
	if *binary == "" {
		*binary = filepath.Join(b.TempDir(), "paddock")
		b.Cleanup(func() { *binary = "" })
		must(exec.Command("go", "build", "-o", *binary, "paddock/cmd/paddock").Output())
	}
	return user{b.TempDir(), workspace}
}

func (u user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(*binary, args...)
	cmd.Dir, cmd.Env = u.workspace, []string{"HOME=" + u.home, "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (u user) paddock(args ...string) string { return string(must(u.command(args...).Output())) }

func (u user) install(name, manifest string) {
	dir := filepath.Join(u.home, name)
	must(0, os.Mkdir(dir, 0o700))
	must(0, os.WriteFile(filepath.Join(dir, "plugin.toml"), fmt.Appendf(nil, "name = %q\n%s", name, manifest), 0o600))
	u.paddock("install", dir, "--yes")
	u.paddock("approve", name, "--all")
}

// serve returns a session of ten plugins that has listed its tools, and the times at which it says that they changed.
func serve(b *testing.B) (_ user, pid int, changes <-chan time.Time) {
	u := newUser(b, b.TempDir())
	for i := range 10 {
		u.install(fmt.Sprint("p", i), "allow = { agents = 'tools', exec = 'true' }\ntools = [{ name = 't', run = 'true' }]")
	}
	heard, cmd := make(chan time.Time, 16), u.command("serve")
	client := mcp.NewClient(&mcp.Implementation{Name: "bench"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { heard <- time.Now() },
	})
	session := must(client.Connect(b.Context(), &mcp.CommandTransport{Command: cmd}, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"}))
	b.Cleanup(func() { session.Close() })
	must(session.ListTools(b.Context(), nil))
	time.Sleep(3 * time.Second)
	return u, cmd.Process.Pid, heard
}

// sum adds up a field of some files in /proc.
func sum(pattern, field string) (total float64) {
	for _, path := range must(filepath.Glob(pattern)) {
		for _, match := range regexp.MustCompile(`(?m)^`+field+`:\s+(\d+)`).FindAllSubmatch(must(os.ReadFile(path)), -1) {
			total += must(strconv.ParseFloat(string(match[1]), 64))
		}
	}
	return total
}

func BenchmarkWakeUps(b *testing.B) {
	_, pid, _ := serve(b)
	threads := fmt.Sprintf("/proc/%d/task/*/status", pid)
	before := sum(threads, "voluntary_ctxt_switches")
	for b.Loop() {
		time.Sleep(time.Minute)
	}
	b.ReportMetric((sum(threads, "voluntary_ctxt_switches")-before)/b.Elapsed().Seconds(), "wake-ups/s")
}

// BenchmarkChange times the way from the start of a command to the harness's notification.
func BenchmarkChange(b *testing.B) {
	u, _, changes := serve(b)
	var times []time.Duration
	for b.Loop() {
		for i := range 20 {
			time.Sleep(time.Duration(300+i*11) * time.Millisecond) // to meet the session at each point of its round
			began := time.Now()
			u.paddock([]string{"disable", "enable"}[i%2], "p0")
			times = append(times, (<-changes).Sub(began))
		}
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
}

// BenchmarkWatchers compares five plugins that watch a tree with one, at their first start and at the next.
func BenchmarkWatchers(b *testing.B) {
	workspace := b.TempDir()
	for i := range *files {
		folder := filepath.Join(workspace, fmt.Sprintf("package%d/module%d", i/2000, i/50))
		must(0, os.MkdirAll(folder, 0o700))
		must(0, os.WriteFile(filepath.Join(folder, fmt.Sprintf("source%d.go", i)), nil, 0o600))
	}
	type cost struct{ seconds, kib float64 }
	watch := func(plugins int) (costs [2]cost) {
		u := newUser(b, workspace)
		for i := range plugins {
			u.install(fmt.Sprint("p", i), "allow = { fs = 'read:workspace', exec = 'true' }\non = [{ events = 'file', run = 'true' }]")
		}
		for i := range costs {
			cmd := u.command("events", "run")
			must(0, cmd.Start())
			for strings.Count(u.paddock("events", "--json"), "file events for") < plugins {
				time.Sleep(200 * time.Millisecond)
			}
			peak := sum(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid), "VmHWM")
			must(0, cmd.Process.Signal(syscall.SIGTERM))
			_ = cmd.Wait() // it was stopped
			costs[i] = cost{(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), peak}
		}
		return costs
	}
	for b.Loop() {
		one, five := watch(1), watch(5)
		for i, start := range []string{"first", "next"} {
			b.ReportMetric(five[i].seconds/one[i].seconds, "×-CPU-"+start)
			b.ReportMetric(five[i].kib/one[i].kib, "×-memory-"+start)
			b.ReportMetric(five[i].seconds, "CPU-s-"+start)
			b.ReportMetric(five[i].kib/1024, "MiB-"+start)
		}
	}
}
