//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"paddock/sandbox/proctree"
)

func launch() (string, error) {
	home, err := os.MkdirTemp("", "launch")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(home)
	project, err := newProject()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(project)
	policy, _ := inProject(project)
	policy.Home = home
	bwrap := strings.Fields("bwrap --unshare-all --new-session --die-with-parent --proc /proc --dev /dev --tmpfs /tmp")
	for _, folder := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc", project} {
		bwrap = append(bwrap, "--ro-bind-try", folder, folder)
	}
	program := []string{"/bin/true"}
	ms, err := medians(301, job.timeToExit, job{args: program}, job{policy: policy, args: program}, job{args: append(bwrap, "--bind", home, home, program[0])})
	if err != nil {
		return "", err
	}
	ours, theirs := ms[1]-ms[0], ms[2]-ms[0]
	return fmt.Sprintf("%.2f × bubblewrap (adds %.2f ms against %.2f)", ours/theirs, ours, theirs), nil
}

func everything() (job, error) {
	node, err := realPath("node")
	if err != nil {
		return job{}, err
	}
	script, err := realPath("mcp-server-everything")
	project, _, _ := strings.Cut(script, "/node_modules/")
	return job{policy: usual(project, filepath.Dir(filepath.Dir(node))), args: []string{node, script}}, err
}

func (r *running) listTools() error {
	lines := bufio.NewScanner(r.stdout)
	for _, step := range [][2]string{
		{`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`, `"serverInfo"`},
		{`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n" + `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`, `"inputSchema"`},
	} {
		fmt.Fprintln(r.stdin, step[0])
		for !strings.Contains(lines.Text(), step[1]) {
			if !lines.Scan() {
				return errors.New("the server ended before it listed its tools")
			}
		}
	}
	return nil
}

func server() (string, error) {
	confined, err := everything()
	if err != nil {
		return "", err
	}
	return versusBare(41, func(j job) (time.Duration, error) {
		began := time.Now()
		r, err := j.start()
		if err != nil {
			return 0, err
		}
		err = r.listTools()
		took := time.Since(began)
		_, ended := r.finish()
		return took, errors.Join(err, ended)
	}, confined)
}

func search() (string, error) {
	workspace, err := os.MkdirTemp("", "search")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(workspace)
	source := bytes.Repeat([]byte("func example() error { return nil }\n"), 100)
	for i := range 50_000 {
		path := fmt.Sprintf("%s/%d/%d/%d.go", workspace, i/2500, i/50, i)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, fmt.Append(source, "// file ", i), 0o600)); err != nil {
			return "", err
		}
	}
	if err := os.WriteFile(workspace+"/.env", nil, 0o600); err != nil {
		return "", err
	}
	unix.Sync() // not while timing
	policy := usual(workspace)
	policy.Brief, policy.Guarded = true, []string{workspace}
	return versusBare(41, job.timeToExit, job{policy: policy, args: []string{"rg", "file 4242", workspace}})
}

func download() (string, error) {
	const megabytes = 1024
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(megabytes<<20))
		block := make([]byte, 1<<20)
		for range megabytes {
			_, _ = w.Write(block)
		}
	}))
	defer site.Close()
	policy := usual()
	policy.Network.Hosts = []string{site.Listener.Addr().String()}
	return versusBare(11, job.timeToExit, job{policy: policy, args: []string{"curl", "-fsS", "-o", os.DevNull, site.URL}})
}

func idle() (string, error) {
	confined, err := everything()
	if err != nil {
		return "", err
	}
	for range 20 {
		r, err := confined.start()
		if err != nil {
			return "", err
		}
		defer func() { _, _ = r.finish() }()
		if err := r.listTools(); err != nil {
			return "", err
		}
	}
	time.Sleep(15 * time.Second) // Node collects its garbage a while after it starts
	const period = 30 * time.Second
	before := ownCPUTime()
	time.Sleep(period)
	return fmt.Sprintf("%.2f%% of a core for twenty idle servers", 100*float64(ownCPUTime()-before)/float64(period)), nil
}

// ownCPUTime leaves out the keepers, which sleep until their child ends.
func ownCPUTime() time.Duration {
	var spent unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &spent)
	return time.Duration(spent.Nano())
}

const allocateRole = "--allocate"

// allocate takes up to 2 GiB on every core at once, and prints its size in KiB as it grows.
func allocate() {
	const step = 8 << 20
	var workers sync.WaitGroup
	for range runtime.NumCPU() {
		workers.Go(func() {
			for range 2 << 30 / step / runtime.NumCPU() {
				memory, _ := unix.Mmap(-1, 0, step, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
				_, _ = unix.Madvise(memory, unix.MADV_HUGEPAGE), unix.Madvise(memory, unix.MADV_POPULATE_WRITE)
				fmt.Println(proctree.Status(os.Getpid()).Number("VmRSS"))
			}
		})
	}
	workers.Wait()
}

func memory() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	policy, peak := usual(self), 0
	for range 7 {
		r, err := job{policy: policy, args: []string{self, allocateRole}}.start()
		if err != nil {
			return "", err
		}
		output, err := r.finish()
		if err == nil || !strings.Contains(err.Error(), "memory cap") {
			return "", fmt.Errorf("the cap did not stop the child: %v", err)
		}
		for line := range strings.FieldsSeq(string(output)) {
			size, _ := strconv.Atoi(line)
			peak = max(peak, size)
		}
	}
	return fmt.Sprintf("stopped by %.2f × the cap, at worst of 7", float64(peak)/float64(policy.MemoryMB<<10)), nil
}
