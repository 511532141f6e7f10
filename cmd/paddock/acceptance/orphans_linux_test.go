package acceptance

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var kills = flag.Int("kills", 50, "how many times to kill serve during a burst of forks")

// Left alone, each process of the burst outlives the test's wait for it.
const burstPlugin = `
name = "burst"
version = "1.0.0"
allow = { exec = "sh", agents = "tools" }

[[tools]]
name = "fork"
description = "Starts a hundred processes, half of them as daemons"
run = ["sh", "-c", "for i in $(seq 50); do sleep 90 & setsid -f sleep 90; done; wait"]
`

func TestKilledServeLeavesNoProcess(t *testing.T) {
	t.Parallel()
	need(t, "setsid")
	m := newMachine(t)
	m.paddock("install", filepath.Dir(m.write("~/burst/plugin.toml", burstPlugin)))
	m.paddock("approve", "burst", "--all")

	for round := range *kills {
		s := m.serve()
		ended := make(chan error)
		go func() {
			_, err := s.CallTool(t.Context(), &mcp.CallToolParams{Name: "plugin_burst_fork"})
			ended <- err
		}()
		until(t, "the burst to begin", func() bool { return m.processes() > 4+round%20 })
		check(t, s.server.Kill())
		if <-ended == nil {
			t.Fatal("the call ended before serve was killed")
		}
		s.Close()
		until(t, "every process to end", func() bool { return m.processes() == 0 })
	}
}

// processes counts the live processes whose current folder is the workspace.
func (m *machine) processes() (count int) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd") // the pattern is well formed
	for _, link := range links {
		if dir, _ := os.Readlink(link); dir == m.workspace {
			count++
		}
	}
	return count
}
