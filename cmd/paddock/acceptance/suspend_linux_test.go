package acceptance

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAToolThatEndsWhilePaddockIsStoppedHasNotTimedOut(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("~/slow/plugin.toml", `name = "slow"
version = "1.0.0"
allow = { exec = ["sh"], agents = ["tools"], fs = ["write:workspace"] }
limits = { run_seconds = 2 }
[[tools]]
parameters = { type = "object" }
name = "work"
description = "Waits for a file."
run = ["sh", "-c", "echo $$ >pid; until [ -e go ]; do :; done; echo finished"]
`)
	m.paddock("install", m.path("~/slow"))
	m.paddock("approve", "slow", "--all")
	s := m.serve()
	go func() {
		until(t, "the tool", func() bool { return strings.HasSuffix(m.read("pid"), "\n") })
		_ = s.server.Signal(syscall.SIGSTOP)
		m.write("go", "")
		time.Sleep(2100 * time.Millisecond)
		_ = s.server.Signal(syscall.SIGCONT)
	}()
	s.call("plugin_slow_work", object{}).wantSuccess(t, "finished")
}

// A harness stops its whole process group at Ctrl-Z, some with a signal that cannot be caught.
func TestRevocationHoldsWhileTheHarnessIsSuspended(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"SIGTSTP": syscall.SIGTSTP, "SIGSTOP": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			m.writeSources("~/sources/")
			const writer = `(exec >>log; while echo line; do sleep 0.01; done) & echo $! >pid; exec sh "$0"`
			m.add("writer", "--allow", "fs:write:workspace", "--", "sh", "-c", writer, m.path("~/sources/server.sh"))
			// The shell stands in for a harness that leads its own job.
			harness := m.connect(append([]string{need(t, "perl"), "-e", `setpgrp; exec @ARGV`, "sh", "-c", `"$@"; true`, "sh"}, m.serveCommand()...))
			harness.call("plugin_writer_greet", object{})
			pid, err := strconv.Atoi(strings.TrimSpace(m.read("pid")))
			check(t, err)

			check(t, syscall.Kill(-harness.server.Pid, signal))
			defer syscall.Kill(-harness.server.Pid, syscall.SIGCONT) //nolint:errcheck // closing the session would fail then
			until(t, "the harness to stop", func() bool {
				status, _ := os.ReadFile("/proc/" + strconv.Itoa(harness.server.Pid) + "/status")
				return strings.Contains(string(status), "(stopped)")
			})
			m.paddock("revoke", "writer", "fs:write:workspace")
			until(t, "the writer to end", func() bool { return syscall.Kill(pid, 0) != nil })
		})
	}
}
