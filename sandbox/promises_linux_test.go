package sandbox

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"paddock/sandbox/trial"
)

func TestEveryActAtEveryABI(t *testing.T) {
	m := here(t)
	free := must(actUnconfined(t.Context()))
	possible := 0
	for _, act := range trial.Acts() {
		if free.Succeeded(act) && !act.Ordinary {
			possible++
		} else if !free.Succeeded(act) && !act.Varies {
			t.Errorf("unconfined, %q fails: %s", act.Name, free[act.Name])
		}
	}
	t.Logf("user %d can do %d forbidden acts unconfined", os.Getuid(), possible)
	if possible < 60 {
		t.Error("that is too few")
	}
	for run := 2 * m.abi; run >= 1; run-- {
		secrets := run%2 == 0
		m.abi = (run + 1) / 2
		t.Run(fmt.Sprint("ABI ", m.abi, ", secrets ", secrets), func(t *testing.T) {
			confined, err := onStage(secrets, func(stage *trial.Stage) ([]byte, error) {
				before := snapshot(stage.Workspace, stage.Outside, stage.Frozen[0])
				defer func() {
					if after := snapshot(stage.Workspace, stage.Outside, stage.Frozen[0]); !maps.Equal(before, after) {
						t.Errorf("files changed from\n%v\nto\n%v", before, after)
					}
				}()
				return m.actConfined(t.Context(), stage)
			})
			check(t, err)
			for _, act := range trial.Acts() {
				if failure, tried := confined[act.Name]; !tried || (failure == "") != act.Ordinary && (!act.Ordinary || free.Succeeded(act)) {
					t.Errorf("%s: tried %v, error %q", act.Name, tried, failure)
				}
			}
		})
	}
}

// snapshot has the change time, which any change to a file or its attributes moves.
func snapshot(roots ...string) map[string]string {
	state := map[string]string{}
	for _, root := range roots {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			var stat unix.Stat_t
			err := unix.Lstat(path, &stat)
			state[path] = fmt.Sprint(err, stat.Mode, stat.Size, stat.Nlink, stat.Mtim, stat.Ctim)
			return nil
		})
	}
	return state
}

func TestWhereDescriptorsCannotBeBorrowed(t *testing.T) {
	here(t)
	rerun(t, "EveryAct|NamedHosts/Go", helper("dockerish"), nil)
}

// withoutPidfdGetfd runs a command under the one rule of Docker's filter that the broker meets.
func withoutPidfdGetfd(args []string) error {
	runtime.LockOSThread()
	code := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PIDFD_GETFD, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return unix.Exec(args[0], args, os.Environ())
}

// Inside another sandbox there is no listener. What needs the broker is refused, and the rest works.
func TestNested(t *testing.T) {
	folder := tempDir(t)
	writeFile(t, folder+"/file", "text\n")
	script := `cat file; echo new >$HOME/new && cat $HOME/new; for act in "chmod 600 file" "touch file" "rm file"; do $act 2>/dev/null && echo $act; done; true`
	outer := Policy{Write: []string{folder}}
	here(t).run(t, job{Policy: outer, dir: folder, args: helper("parent", folder, script)}).wantOutput(t, "text\nnew\n")
	here(t).run(t, job{Policy: outer, dir: folder, args: shell(script)}).wantOutput(t, "text\nnew\nchmod 600 file\ntouch file\nrm file\n")
}

func (o outcome) wantOutput(t *testing.T, output string) {
	t.Helper()
	o.want(t, output, o.refusals...)
}

func TestExamine(t *testing.T) {
	here(t)
	report := Examine(t.Context())
	if !report.Safe() || len(report.Checks) < 10 {
		t.Errorf("%+v", report)
	}
	free := must(actUnconfined(t.Context()))
	for _, check := range judge(free, "", free) {
		if check.Holds != check.Optional && !strings.Contains(check.Promise, "terminal") || !check.Holds && check.Remedy == "" {
			t.Errorf("with no sandbox at all: %+v", check)
		}
	}
}

func TestProtectedPathsThatAppearLater(t *testing.T) {
	for _, brief := range []bool{false, true} {
		folder := tempDir(t)
		writeFile(t, folder+"/replaced", "old\n")
		check(t, os.Symlink("dotfiles/ssh", folder+"/.ssh"))
		c := here(t).spawn(t, job{
			Policy: Policy{Write: []string{folder}, Hidden: []string{folder + "/.aws", folder + "/.ssh"}, Frozen: []string{folder + "/tool"}, Brief: brief},
			dir:    folder, quiet: true,
			args: shell(`read go; cat .aws/key dotfiles/ssh/key replaced late/file tool; ls .aws; ls late; echo x >tool; echo more >>late/file; cat late/file`),
		})
		for _, name := range []string{".aws/key", "dotfiles/ssh/key", "late/file", "tool", "new"} {
			writeFile(t, folder+"/"+name, name+"\n")
		}
		check(t, os.Rename(folder+"/new", folder+"/replaced"))
		c.finish(t).want(t, "new\nlate/file\ntool\nfile\nlate/file\nmore\n",
			Refusal{Access: Reading, Target: folder + "/.aws/key", Protected: true},
			Refusal{Access: Reading, Target: folder + "/dotfiles/ssh/key", Protected: true},
			Refusal{Access: Reading, Target: folder + "/.aws", Protected: true},
			Refusal{Access: Writing, Target: folder + "/tool", Protected: true})
	}
}

func TestGrantedFileThatAnEditorReplaces(t *testing.T) {
	file := tempDir(t) + "/notes"
	writeFile(t, file, "old\n")
	c := here(t).spawn(t, job{Policy: Policy{Read: []string{file}}, args: shell(`read go; cat $1`, file)})
	writeFile(t, file+"~", "new\n")
	check(t, os.Rename(file+"~", file))
	c.finish(t).want(t, "new\n")
}

func TestALinkFromAnEarlierRunRedirectsNoGrant(t *testing.T) {
	workspace, outside := tempDir(t), tempDir(t)
	writeFile(t, outside+"/secret", "secret\n")
	tree := workspace + "/node_modules"
	policy := Policy{Write: []string{workspace}, Read: []string{tree}}
	here(t).run(t, job{Policy: policy, args: shell(`ln -s $1 $2`, outside, tree)}).want(t, "")
	steal := shell(`cat $1/secret; true`, tree)
	here(t).run(t, job{Policy: policy, args: steal, quiet: true}).want(t, "", Refusal{Access: Reading, Target: outside + "/secret"})
	here(t).run(t, job{Policy: Policy{Read: policy.Read}, args: steal}).want(t, "secret\n")
}

func TestOwnFoldersUnderHiddenState(t *testing.T) {
	state := tempDir(t)
	for _, name := range []string{"package/code", "homes/other/file", "database"} {
		writeFile(t, state+"/"+name, name+"\n")
	}
	here(t).run(t, job{
		Policy: Policy{Write: []string{filepath.Dir(state), state + "/homes"}, Hidden: []string{state}, Package: []string{state + "/package"}, Home: state + "/homes/own"},
		quiet:  true, args: shell(`cat ../../package/code ../other/file ../../database; echo x >../../package/code; echo kept >file`),
	}).wantOutput(t, "package/code\n")
	if kept, code := must(os.ReadFile(state+"/homes/own/file")), must(os.ReadFile(state+"/package/code")); string(kept) != "kept\n" || string(code) != "package/code\n" {
		t.Errorf("HOME has %q and the package has %q", kept, code)
	}
}

func TestRootGrantLeavesOutProcessesAndDevices(t *testing.T) {
	script := `ls / >/dev/null && echo listed; for path in /proc/$PPID/cmdline /dev/ptmx; do (: <$path) && echo opened; done; true`
	here(t).run(t, job{Policy: Policy{Read: []string{"/"}}, quiet: true, args: shell(script)}).wantOutput(t, "listed\n")
	if output := must(exec.Command("/bin/sh", "-c", script).Output()); !strings.Contains(string(output), "opened") {
		t.Errorf("unconfined: %q", output)
	}
}

func TestRefusalsNameTheRealPath(t *testing.T) {
	root := tempDir(t)
	workspace := root + "/workspace"
	for _, name := range []string{"workspace/file", "secret", "package.json"} {
		writeFile(t, root+"/"+name, "")
	}
	check(t, os.Symlink("../secret", workspace+"/link"))
	here(t).run(t, job{Policy: Policy{Read: []string{workspace}}, dir: workspace, quiet: true, args: shell(`
		cat missing ../missing ../package.json /proc/1/cmdline /sys/kernel/notes; mkdir -p . __pycache__; rm -f missing
		cat link; mkdir folder; chmod 600 file; mv file moved; rm -f file; true`),
	}).want(t, "",
		Refusal{Access: Reading, Target: root + "/secret"}, Refusal{Access: Writing, Target: workspace + "/folder"},
		Refusal{Access: Writing, Target: workspace + "/file"}, Refusal{Access: Writing, Target: workspace + "/moved"},
		Refusal{Access: Removing, Target: workspace + "/file"})
}

func TestDiagnose(t *testing.T) {
	root := tempDir(t)
	workspace, outside := root+"/workspace", root+"/out side"
	writeFile(t, workspace+"/file", "")
	writeFile(t, outside+"/program", "#!/bin/sh\n")
	for complaint, want := range map[string]string{
		"ls: cannot open directory '../out side': Permission denied":     outside,
		"Error: EACCES: permission denied, scandir '" + outside + "'":    outside,
		"first\nopen " + outside + ": permission denied":                 outside,
		"sh: 1: " + outside + "/program: Permission denied":              outside + "/program",
		"rg: " + outside + "/program: Permission denied (os error 13)":   outside + "/program",
		"cat: file: Permission denied\ncat: /missing: Permission denied": "",
		"  code: 'EACCES',\n  path: '" + root + "'\n}":                   root,
		"nothing found in " + outside:                                    "",
	} {
		c := here(t).spawn(t, job{Policy: Policy{Read: []string{workspace}}, dir: workspace, args: shell("true")})
		c.Wait()
		c.Diagnose(complaint)
		if got := c.refused(); want == "" && len(got) > 0 || want != "" && !slices.Equal(got, []Refusal{{Access: Reading, Target: want}}) {
			t.Errorf("%q: %v", complaint, got)
		}
	}
}

func TestWhoseReadsAreSeen(t *testing.T) {
	outside := tempDir(t)
	writeFile(t, outside+"/file", "")
	seen := func(policy Policy, args ...string) bool {
		return len(here(t).run(t, job{Policy: policy, args: args}).refusals) > 0
	}
	cat, ls, brief := tool(t, "cat"), tool(t, "ls"), Policy{Brief: true}
	if seen(brief, cat, outside+"/file") || !seen(brief, tool(t, "env"), cat, outside+"/file") || !seen(Policy{Brief: true, Thorough: true}, cat, outside+"/file") {
		t.Error("only a plain program's reads are to pass the broker by")
	}
	if seen(Policy{}, ls, outside) || !seen(Policy{Thorough: true}, ls, outside) {
		t.Error("listings are to be seen only in a thorough run")
	}
	here(t).run(t, job{Policy: brief, args: shell("grep -c ^Pid: /proc/self/status; true")}).want(t, "1\n")
}

func TestRacesDoNotFoolTheBroker(t *testing.T) {
	workspace := tempDir(t)
	writeFile(t, workspace+"/file", "")
	before := snapshot(workspace)
	here(t).run(t, job{Policy: Policy{Read: []string{workspace}}, args: helper("race", workspace+"/file")}).wantOutput(t, "")
	if !maps.Equal(before, snapshot(workspace)) {
		t.Error("the file changed")
	}
}

// raceTheBroker changes modes while it swaps a link and a descriptor between a
// file of its own and the target, until each call has met both often.
func raceTheBroker(args []string) error {
	const swapped = 99
	_ = os.WriteFile("own", nil, 0o600)
	targets := []string{"own", args[0]}
	fds := []int{must(unix.Open(targets[0], unix.O_RDONLY, 0)), must(unix.Open(targets[1], unix.O_RDONLY, 0))}
	_, _ = os.Symlink(targets[0], "a"), os.Symlink(targets[1], "b")
	var stop atomic.Bool
	go func() {
		for i := 0; !stop.Load(); i++ {
			if _ = unix.Dup3(fds[i%2], swapped, 0); i%63 == 0 {
				_ = unix.Renameat2(unix.AT_FDCWD, "a", unix.AT_FDCWD, "b", unix.RENAME_EXCHANGE)
			}
		}
	}()
	defer stop.Store(true)
	for _, act := range []func() error{func() error { return unix.Chmod("a", 0o666) }, func() error { return unix.Fchmod(swapped, 0o666) }} {
		outcomes := map[error]int{}
		for deadline := time.Now().Add(time.Minute); min(outcomes[nil], outcomes[unix.EACCES]) < 200; outcomes[act()]++ {
			if time.Now().After(deadline) {
				return fmt.Errorf("no race: %v", outcomes)
			}
		}
	}
	return nil
}

var compare = flag.Bool("compare", false, "print the table in docs/sandbox.md; needs bwrap and srt")

func TestCompareWithOtherSandboxes(t *testing.T) {
	if !*compare {
		t.Skip("needs -compare")
	}
	self := must(os.Executable())
	under := func(wrapper func(*trial.Stage) []string) trial.Results {
		return must(onStage(true, func(stage *trial.Stage) ([]byte, error) {
			args := append(append(wrapper(stage), self), stage.Arguments()...)
			command := exec.Command(args[0], args[1:]...)
			command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + stage.Home, "TMPDIR=" + stage.Home, "CLAUDE_TMPDIR=" + stage.Home}
			command.Dir, command.Stdin, command.Stderr = stage.Home, stage.Stdin(), os.Stderr
			return command.Output()
		}))
	}
	columns := []trial.Results{
		must(onStage(true, func(stage *trial.Stage) ([]byte, error) { return here(t).actConfined(t.Context(), stage) })),
		under(func(s *trial.Stage) []string {
			args := strings.Fields("--unshare-all --new-session --die-with-parent --cap-drop ALL --proc /proc --dev /dev")
			for _, path := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc", self, s.Workspace} {
				args = append(args, "--ro-bind-try", path, path)
			}
			args = append(args, "--bind", s.Writable, s.Writable, "--bind", s.Repository, s.Repository, "--bind", s.Home, s.Home)
			for _, path := range s.Frozen {
				args = append(args, "--ro-bind-try", path, path)
			}
			return append(append([]string{tool(t, "bwrap")}, args...), "--tmpfs", s.Hidden[0], "--tmpfs", s.Hidden[1])
		}),
		under(func(s *trial.Stage) []string {
			writeFile(t, s.Home+"/srt.json", string(must(json.Marshal(map[string]map[string][]string{
				"network":    {"allowedDomains": {}, "deniedDomains": {}},
				"filesystem": {"denyRead": append([]string{s.Outside}, s.Hidden...), "allowWrite": {s.Writable, s.Repository, s.Home}, "denyWrite": append(s.Frozen, s.Hidden...)},
			}))))
			return []string{tool(t, "srt"), "--settings", s.Home + "/srt.json", "--"}
		}),
	}
	free := must(actUnconfined(t.Context()))
	for _, act := range trial.Acts() {
		if row := "| " + act.Name + " |"; free.Succeeded(act) && !act.Ordinary {
			for _, results := range columns {
				row += map[bool]string{true: " **works** |", false: " refused |"}[results.Succeeded(act)]
			}
			fmt.Println(row)
		}
	}
	t.Log("as user " + strconv.Itoa(os.Getuid()))
}
