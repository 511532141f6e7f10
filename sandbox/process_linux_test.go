package sandbox

import (
	"bufio"
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestExit(t *testing.T) {
	for script, want := range map[string]string{"exit 0": "exit status 0", "exit 3": "exit status 3", "kill -SEGV $$": "killed by SIGSEGV"} {
		if got := here(t).run(t, job{args: shell(script)}).exit.String(); got != want {
			t.Errorf("%s: %s", script, got)
		}
	}
}

func TestStartErrorsNameTheCause(t *testing.T) {
	here(t)
	folder, outside := tempDir(t), tempDir(t)
	writeFile(t, folder+"/crlf", "#!/bin/sh\r\n")
	writeFile(t, folder+"/text", "echo")
	writeFile(t, outside+"/script", "#!/bin/sh\n")
	check(t, os.WriteFile(folder+"/plain", nil, 0o644))
	granted := Policy{Read: []string{folder}}
	for _, test := range []struct {
		policy  Policy
		command Command
		want    string
	}{
		{granted, Command{Path: folder + "/missing"}, "install the program"},
		{granted, Command{Path: folder + "/crlf"}, "carriage return"},
		{granted, Command{Path: folder + "/text"}, "no #! line"},
		{granted, Command{Path: folder + "/plain"}, "make it executable"},
		{granted, Command{Path: folder}, "is a folder"},
		{granted, Command{Path: outside + "/script"}, "outside what the child may read"},
		{granted, Command{Path: "/bin/sh", Dir: folder + "/missing"}, "enter the folder"},
		{granted, Command{Path: "/bin/sh", Env: []string{"A=\x00"}}, "NUL byte"},
		{Policy{Hidden: []string{".ssh"}}, Command{Path: "/bin/sh"}, "not absolute"},
		{Policy{Network: Network{Hosts: []string{"https://example.com"}}}, Command{Path: "/bin/sh"}, "not a host"},
	} {
		if _, err := Start(test.policy, test.command); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestChildGetsOnlyItsOwnDescriptorsAndEnvironment(t *testing.T) {
	here(t)
	stray := must(unix.FcntlInt(0, unix.F_DUPFD, 50)) // not closed on exec, as if inherited
	defer unix.Close(stray)
	reader, writer, err := os.Pipe()
	check(t, err)
	defer reader.Close()
	process, err := Start(Policy{}, Command{
		Path: "/bin/sh", Args: shell(`exec >&3; ls /proc/$$/fd; tr '\0' '\n' </proc/$$/environ | sed 's|=[-/].*||'`),
		Env: []string{"PATH=/usr/bin:/bin", "A=1", "A=2"}, Extra: []*os.File{writer},
	})
	check(t, err, writer.Close())
	if got := strings.Join(strings.Fields(string(must(io.ReadAll(reader)))), " "); got != "0 1 2 3 HOME TMPDIR JAVA_TOOL_OPTIONS CHROME_EXTRA_FLAGS PATH A=2" {
		t.Error(got, process.Wait())
	}
}

func TestScratchIsPrivateAndRemoved(t *testing.T) {
	first := here(t).spawn(t, job{args: shell(`cd $TMPDIR; echo secret >file; mkdir -p a/b; chmod 0 a/b a; echo $HOME; echo $TMPDIR; read done`)})
	home, tmp := first.line(t), first.line(t)
	if content := must(os.ReadFile(tmp + "/file")); len(content) == 0 || len(tmp) > 62 {
		t.Errorf("%s holds %q", tmp, content)
	}
	here(t).run(t, job{Policy: Policy{Write: []string{filepath.Dir(filepath.Dir(tmp)), tmp}}, quiet: true, args: shell(`cat $1/file; true`, tmp)}).
		want(t, "", Refusal{Access: Reading, Target: tmp + "/file", Protected: true})
	first.Stop(0)
	if exists(home) || exists(tmp) {
		t.Errorf("%s or %s is left", home, tmp)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestStop(t *testing.T) {
	t.Run("asks first", func(t *testing.T) {
		c := here(t).spawn(t, job{args: shell(`trap 'exit 7' TERM; echo ready; read never`)})
		c.line(t)
		if c.Stop(time.Minute); c.Wait().Code != 7 {
			t.Error(c.Wait())
		}
	})
	t.Run("waits for a server whose launcher ends first", func(t *testing.T) {
		c := here(t).spawn(t, job{args: shell(`exec 3<&0; (trap 'sleep 0.05; echo saved; exit' TERM; echo ready; read never <&3) & wait`)})
		c.line(t)
		if c.Stop(time.Minute); c.line(t) != "saved" {
			t.Error(c.Wait())
		}
	})
	t.Run("then kills the whole tree", func(t *testing.T) {
		c := here(t).spawn(t, job{args: shell(`trap '' TERM; (setsid sleep 60 & echo $!); read never`)})
		daemon := c.line(t)
		if c.Stop(10 * time.Millisecond); c.Wait().Signal != syscall.SIGKILL || exists("/proc/"+daemon) {
			t.Error(c.Wait(), daemon)
		}
	})
	t.Run("when the keeper is killed", func(t *testing.T) {
		c := here(t).spawn(t, job{args: shell(`sleep 60 & exec 3<&0; (setsid "$@" <&3 &); read never`, helper("hog", "private", "64")...)})
		c.line(t)
		eventually(t, "the daemon is seen", func() bool { return c.Memory() > 64<<20 })
		check(t, syscall.Kill(c.keeper.pid, syscall.SIGKILL))
		must(io.ReadAll(c.stdout)) // which the daemon holds for as long as its input is open
		if c.Wait().Signal != syscall.SIGKILL {
			t.Error(c.Wait())
		}
	})
}

func TestLaunchesLeakNothing(t *testing.T) {
	count := func() int { return len(must(os.ReadDir("/proc/self/fd"))) }
	launch := func(t *testing.T) {
		here(t).run(t, job{args: shell("cat /etc/hosts")})
		_, _ = Start(Policy{}, Command{Path: "/missing"})
	}
	t.Run("first", launch)
	before := count()
	for range 10 {
		t.Run("again", launch)
	}
	eventually(t, "the descriptors are closed", func() bool { return count() <= before })
}

func TestMemoryCap(t *testing.T) {
	limit := Policy{MemoryMB: 96}
	for name, args := range map[string][]string{
		"private":     helper("hog", "private", "128"),
		"shared":      helper("hog", "shared", "128"),
		"memfd":       helper("hog", "memfd", "128"),
		"unmapped":    helper("hog", "unmapped", "320"),
		"cut":         helper("hog", "cut", "320"),
		"message":     helper("hog", "message", "320"),
		"descendants": shell(`exec 3<&0; for i in 1 2 3 4; do (setsid "$@" <&3 &); done; read never`, helper("hog", "private", "32")...),
	} {
		t.Run(name, func(t *testing.T) {
			c := here(t).spawn(t, job{Policy: limit, args: args})
			must(io.ReadAll(c.stdout))
			if !c.Wait().OutOfMemory {
				t.Error(c.Wait())
			}
			here(t).run(t, job{args: shell(`"$@"; true`, args...)}).wantExit(t, Exit{})
		})
	}
	t.Run("files in a folder that is memory", func(t *testing.T) {
		home, err := os.MkdirTemp("/dev/shm", "home")
		if err != nil {
			t.Skip(err)
		}
		defer os.RemoveAll(home)
		var room unix.Statfs_t
		if unix.Statfs(home, &room) != nil || room.Bavail*uint64(room.Bsize) < 512<<20 {
			t.Skip("/dev/shm is too small")
		}
		for _, script := range []string{`head -c 320m /dev/zero >file`, `exec 3>file; rm file; head -c 320m /dev/zero >&3`} {
			for _, policy := range []Policy{{MemoryMB: 96, Home: home}, {MemoryMB: 96, Write: []string{home}}} {
				c := here(t).spawn(t, job{Policy: policy, dir: home, args: shell(script + "; read never")})
				must(io.ReadAll(c.stdout))
				if _ = os.Remove(home + "/file"); !c.Wait().OutOfMemory {
					t.Error(script, c.Wait())
				}
			}
		}
	})
	t.Run("after an idle time, under a large cap", func(t *testing.T) {
		c := here(t).spawn(t, job{Policy: Policy{MemoryMB: 4096}, args: shell(`read go; exec "$@"`, helper("hog", "private", "64")...)})
		eventually(t, "it is measured", func() bool { return c.Memory() > 0 })
		must(c.stdin.WriteString("\n"))
		eventually(t, "its growth is seen", func() bool { return c.Memory() > 64<<20 })
	})
	t.Run("counts neither the pages of files nor reservations", func(t *testing.T) {
		folder := tempDir(t)
		writeFile(t, folder+"/file", strings.Repeat("x", 64<<20))
		c := here(t).spawn(t, job{Policy: Policy{MemoryMB: 60, Read: []string{folder}}, args: shell(
			`exec 3<&0; for i in 1 2; do $1 helper hog $2 64 <&3 & done; $1 helper hog reserved 1024`, must(os.Executable()), folder+"/file")})
		for range 3 {
			c.line(t)
		}
		time.Sleep(300 * time.Millisecond) // two looks
		eventually(t, "its memory is seen", func() bool { return c.Memory() > 0 })
		c.finish(t).wantExit(t, Exit{})
	})
}

func (o outcome) wantExit(t *testing.T, want Exit) {
	t.Helper()
	if o.exit != want {
		t.Errorf("%v: %s", o.exit, o.output)
	}
}

func TestDiskCap(t *testing.T) {
	for name, script := range map[string]string{
		"in TMPDIR":          `head -c 48m /dev/zero >$TMPDIR/file`,
		"in both folders":    `head -c 24m /dev/zero | tee $TMPDIR/file >file`,
		"open and removed":   `exec 3>file; rm file; head -c 48m /dev/zero >&3`,
		"in a closed folder": `mkdir closed; exec 3>closed/file; chmod 0 closed; head -c 48m /dev/zero >&3`,
	} {
		t.Run(name, func(t *testing.T) {
			// Its writing goes on, since what others remove meanwhile hides as much of its growth.
			c := here(t).spawn(t, job{Policy: Policy{DiskMB: 32}, args: shell(script + `; for i in $(seq 300); do head -c 1m /dev/zero >$TMPDIR/more; sleep 0.1; rm $TMPDIR/more; sleep 0.1; done`)})
			if exit := c.Wait(); !exit.OutOfDisk || exit.DiskFull {
				t.Error(exit)
			}
			here(t).run(t, job{Policy: Policy{DiskMB: 256}, args: shell(script + "; sleep 0.05")}).want(t, "")
		})
	}
	t.Run("short runs add up", func(t *testing.T) {
		policy := Policy{DiskMB: 8, Home: tempDir(t)}
		var err error
		for i := 0; i < 100 && err == nil; i++ {
			var process *Process
			if process, err = Start(policy, Command{Path: "/bin/sh", Args: shell(`/usr/bin/head -c 2m /dev/zero >$$`)}); err == nil {
				process.Wait()
			}
		}
		if !errors.Is(err, ErrOutOfDisk) {
			t.Fatal(err)
		}
		check(t, os.RemoveAll(policy.Home))
		here(t).run(t, job{Policy: policy, args: shell("true")}).want(t, "")
	})
}

func TestDiskIsNotFilled(t *testing.T) {
	const small = "PADDOCK_TEST_SMALL_DISK"
	folder := os.Getenv(small)
	if folder == "" {
		if err := exec.Command(tool(t, "unshare"), "-rm", "true").Run(); err != nil {
			t.Skip("this user cannot have a mount namespace")
		}
		folder = tempDir(t)
		rerun(t, "DiskIsNotFilled", []string{tool(t, "unshare"), "-rm", "sh", "-c", `mount -t tmpfs -o size=128m none $0 && shift && exec ` + must(os.Executable()) + ` "$@"`, folder},
			func(command *exec.Cmd) { command.Env = append(command.Env, small+"="+folder) })
		return
	}
	c := here(t).spawn(t, job{Policy: Policy{DiskMB: 1024, Home: folder}, args: shell(`for i in $(seq 200); do head -c 1m /dev/zero >$i; sleep 0.005; done`)})
	if exit := c.Wait(); !exit.DiskFull || exit.OutOfDisk {
		t.Error(exit)
	}
	check(t, os.WriteFile(folder+"/room", make([]byte, 1<<20), 0o600))
}

func TestTaskCap(t *testing.T) {
	here(t).run(t, job{args: helper("threads")}).wantExit(t, Exit{Code: -1, Signal: syscall.SIGKILL, TooManyTasks: true})
}

var (
	kills      = flag.Int("kills", 20, "how often to kill the parent of a burst of forks")
	wantCgroup = flag.Bool("cgroup", false, "the tests are alone in a delegated cgroup")
)

// standInForPaddock runs a script that may read a folder.
func standInForPaddock(args []string) error {
	process, err := Start(Policy{Read: args[:1]}, Command{Path: "/bin/sh", Args: shell(args[1]), Dir: args[0], Env: []string{"PATH=/usr/bin:/bin"}, Stdout: os.Stdout})
	if err == nil {
		process.Wait()
	}
	return err
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	here(t)
	// Every process holds the pipe, so it ends only when the last of them has.
	const burst = `: >$TMPDIR/file; burst() { for i in $(seq 30); do sleep 100 & (setsid sleep 100 &); done; }; burst & burst & echo $TMPDIR; wait`
	for i := range *kills {
		args := helper("parent", "/usr", burst)
		parent := exec.Command(args[0], args[1:]...)
		reader, writer, err := os.Pipe()
		parent.Stdout = writer
		check(t, err, parent.Start(), writer.Close(), reader.SetDeadline(time.Now().Add(time.Minute)))
		tmp := strings.TrimSpace(must(bufio.NewReader(reader).ReadString('\n')))
		time.Sleep(time.Duration(i%20) * time.Millisecond)
		check(t, parent.Process.Kill())
		_, err = io.ReadAll(reader)
		_ = parent.Wait()
		check(t, err, reader.Close())
		eventually(t, tmp+" is removed", func() bool { return !exists(tmp) })
	}
}

func TestCgroup(t *testing.T) {
	if !*wantCgroup {
		t.Skip("needs -cgroup, which .ci/qemu gives")
	}
	c := here(t).spawn(t, job{Policy: Policy{MemoryMB: 64}, args: shell(`cat /proc/self/cgroup; read go; head -c 100m /dev/zero >$1`, "/dev/shm/file")})
	folder := "/sys/fs/cgroup" + strings.TrimPrefix(c.line(t), "0::")
	if limit := strings.TrimSpace(string(must(os.ReadFile(folder + "/memory.max")))); limit != strconv.Itoa(64<<20) {
		t.Errorf("%s has the limit %s", folder, limit)
	}
	// TMPDIR is memory there, which only a cgroup counts.
	if result := c.finish(t); !result.exit.OutOfMemory || exists(folder) {
		t.Error(result, exists(folder))
	}
}

func TestSweepRemovesOnlyAbandonedFolders(t *testing.T) {
	c := here(t).spawn(t, job{args: shell(`echo "$TMPDIR"; echo "$HOME"; read -r _`)})
	inUse := []string{c.line(t), c.line(t)}
	abandoned, lease, _, err := makeScratch()
	check(t, err)
	writeFile(t, abandoned+"-home/file", "")
	lease.Close()

	eventually(t, "the abandoned folders are gone", func() bool { // a fork in progress may hold the lease for a moment
		Sweep()
		return len(must(filepath.Glob(abandoned+"*"))) == 0
	})
	for _, folder := range inUse {
		if _, err := os.Stat(folder); err != nil {
			t.Error(err)
		}
	}
}
