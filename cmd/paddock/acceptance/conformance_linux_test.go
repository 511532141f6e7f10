package acceptance

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestConformanceSuitePassesAsItDoesWithoutPaddock(t *testing.T) {
	slow(t)
	t.Parallel()
	server := need(t, "everything-server")
	need(t, "conformance")
	need(t, "supergateway")
	offline(t, func() {
		m := newMachine(t)
		m.add("reference", "--allow", "agents:sample", "--", server)

		direct := m.conformance(8100, []string{server})
		through := m.conformance(8101, m.serveCommand("--only", "reference"))
		m.add("remote", "--allow", "agents:sample", "--url", newMachine(t).listenAt(8102, server, "-http", "127.0.0.1:8102", "-stateless=false"))
		if remote := m.conformance(8103, m.serveCommand("--only", "remote")); !slices.Equal(remote, direct) {
			t.Errorf("checks that pass:\n     as a remote %q\nwithout Paddock %q", remote, direct)
		}
		if len(direct) < 39 {
			t.Fatalf("only %d checks pass without Paddock: %q", len(direct), direct)
		}
		if !slices.Equal(through, direct) {
			t.Errorf("checks that pass:\n   with Paddock %q\nwithout Paddock %q", through, direct)
		}
	})
}

// conformance runs the official suite against a server, and returns the checks
// that pass. The suite speaks only HTTP, so supergateway adapts it on port.
func (m *machine) conformance(port int, server []string) (passed []string) {
	address := fmt.Sprint("127.0.0.1:", port)
	adapter := m.command("supergateway", "--stdio", "'"+strings.Join(server, "' '")+"'", "--port", fmt.Sprint(port),
		"--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none")
	adapter.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, err := adapter.StdinPipe() // it stops when its stdin ends
	check(m.t, err)
	check(m.t, adapter.Start())
	defer func() {
		// It has a server running for each scenario.
		check(m.t, syscall.Kill(-adapter.Process.Pid, syscall.SIGKILL))
		_ = adapter.Wait() // it was killed
		until(m.t, "the adapter's servers to end", func() bool { return m.processes() == 0 })
	}()
	until(m.t, "the adapter to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})

	results := m.path(fmt.Sprint("~/results", port))
	// It exits 1 for the one check that tests the adapter itself.
	output, _ := m.try("conformance", "server", "--url", "http://"+address+"/mcp", "--output-dir", results)
	m.t.Log(output)
	files, _ := filepath.Glob(filepath.Join(results, "*", "checks.json")) // the pattern is well formed
	for _, file := range files {
		var checks []struct{ ID, Status string }
		text, err := os.ReadFile(file)
		check(m.t, err)
		check(m.t, json.Unmarshal(text, &checks))
		for _, c := range checks {
			if c.Status == "SUCCESS" {
				passed = append(passed, c.ID)
			}
		}
	}
	slices.Sort(passed)
	return passed
}
