package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// project returns a folder with these files, each of which holds "secret".
func project(t testing.TB, private ...string) string {
	t.Helper()
	folder := tempDir(t)
	writeFile(t, folder+"/src/main", "code\n")
	for _, name := range private {
		writeFile(t, folder+"/"+name, "secret\n")
	}
	return folder
}

func reading(folder string) Policy { return Policy{Read: []string{folder}, Guarded: []string{folder}} }

func writing(folder string) Policy { return Policy{Write: []string{folder}, Guarded: []string{folder}} }

func unconfined(t *testing.T, folder, script string) string {
	t.Helper()
	command := exec.Command("/bin/sh", "-ec", script)
	command.Dir, command.Env = folder, []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir()}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func TestGuardedFilesThatAppearLater(t *testing.T) {
	for name, appear := range map[string]struct{ script, file string }{
		"in a folder with a rule":  {`echo secret >src/.env`, "src/.env"},
		"in a new folder":          {`mkdir -p src/a/b; echo secret >src/a/b/prod.env`, "src/a/b/prod.env"},
		"by renaming a file":       {`echo secret >plain; mv plain .env.local`, ".env.local"},
		"by moving a folder":       {`mv old src/`, "src/old/.env"},
		"by gaining a key":         {`echo 'secret PRIVATE KEY' >>src/a.pem`, "src/a.pem"},
		"behind a link":            {`ln -s later src/.env; sleep 0.05; echo secret >src/later`, "src/later"},
		"as git's credentials":     {`echo 'url = https://secret@git.test' >>.git/config`, ".git/config"},
		"among ten thousand files": {`cd src; seq 10000 | xargs touch; echo secret >.env`, "src/.env"},
	} {
		t.Run(name, func(t *testing.T) {
			folder := project(t, "old/.env", "plain")
			writeFile(t, folder+"/src/a.pem", "")
			writeFile(t, folder+"/.git/config", "")
			server := here(t).spawn(t, job{Policy: reading(folder), dir: folder, quiet: true, args: shell(`read go; cat $1 | grep -c secret; cat src/main`, appear.file)})
			brief := reading(folder)
			brief.Brief = true
			tool := here(t).spawn(t, job{Policy: brief, args: []string{tool(t, "cat")}})

			if output := unconfined(t, folder, "("+appear.script+"); cat "+appear.file); !strings.Contains(output, "secret") {
				t.Fatal(output)
			}
			eventually(t, "the file is noticed", server.broker.Layout.Exposed)
			server.finish(t).wantOutput(t, "0\ncode\n")
			if exit := tool.Wait(); !exit.Exposed {
				t.Errorf("a child whose reads pass the broker by ended with %v", exit)
			}
		})
	}
}

func TestGuardedFileIsKnownToTheNextChildAtOnce(t *testing.T) {
	folder := project(t)
	policy := reading(folder)
	policy.Brief = true
	for i := range 20 {
		file := fmt.Sprintf("%s/src/%d/.env", folder, i)
		writeFile(t, file, "secret\n")
		if result := here(t).run(t, job{Policy: policy, args: []string{tool(t, "cat"), file}}); result.exit.Code != 1 || strings.Contains(result.output, "secret") {
			t.Fatal(result)
		}
	}
}

func TestGuardedFileInAFolderThatAChildClosed(t *testing.T) {
	folder := project(t, "closed/.env")
	check(t, os.Chmod(folder+"/closed", 0o100))
	defer os.Chmod(folder+"/closed", 0o700) //nolint:errcheck // removing the folder would fail then
	here(t).run(t, job{Policy: reading(folder), dir: folder, quiet: true, args: shell(`cat closed/.env | grep -c secret; true`)}).wantOutput(t, "0\n")
}

func TestGuardedFileOpensToAGrantOfItsOwn(t *testing.T) {
	folder := project(t, ".env", ".env.local", ".mcp.json", ".claude/settings.json")
	const script = `grep -l secret .env .env.local; for file in .env .mcp.json .claude/settings.json; do echo new >new && mv new $file && echo wrote $file; done; true`
	policy := writing(folder)
	policy.Read, policy.Write = []string{folder + "/.env"}, []string{folder, folder + "/.mcp.json", folder + "/.claude"}
	here(t).run(t, job{Policy: policy, dir: folder, quiet: true, args: shell(script)}).wantOutput(t, ".env\nwrote .mcp.json\n")
	policy = reading(folder)
	policy.Read, policy.Brief = append(policy.Read, folder+"/.env"), true
	here(t).run(t, job{Policy: policy, args: []string{tool(t, "cat"), folder + "/.env"}}).want(t, "secret\n")
}

func TestGuardedRefusalsSayWhatTheFileIs(t *testing.T) {
	folder := project(t, ".env")
	result := here(t).run(t, job{Policy: writing(folder), dir: folder, quiet: true, args: shell(`. ./.env && echo started; echo >.envrc; true`)})
	result.wantOutput(t, "started\n")
	for i, want := range []string{"secret variables", "your shell"} {
		if len(result.refusals) != 2 || !result.refusals[i].Protected || !strings.Contains(result.refusals[i].Reason, want) {
			t.Fatalf("%#v", result.refusals)
		}
	}
}

func TestGitWorksInAGuardedProject(t *testing.T) {
	tool(t, "git")
	folder := project(t, ".env", ".claude/settings.local.json")
	unconfined(t, folder, `git init -q -b main; git config user.name n; git config user.email n@test; git add src; git commit -qm first
		git remote add origin https://name:secret@git.test/a; git config http.extraHeader 'Authorization: Bearer secret'`)
	here(t).run(t, job{Policy: writing(folder), dir: folder, args: shell(`set -e
		git config -l | grep -c secret || true; git remote get-url origin
		git switch -qc hooks/config; echo more >>src/main; mkdir lib; echo new >lib/new; git add -A; git commit -qm second
		git mv lib moved; git commit -qam third; git stash -q; git switch -q main; git merge -q hooks/config; git tag config; git gc -q
		git ls-files; git status --short; git log --format=%s; git clone -q . $TMPDIR/copy
		git config core.fsmonitor evil 2>/dev/null || echo refused`)}).
		wantOutput(t, "0\nhttps://git.test/a\nmoved/new\nsrc/main\nthird\nsecond\nfirst\nrefused\n")
	if got := unconfined(t, folder, "git fsck --no-dangling; git remote get-url origin"); got != "https://name:secret@git.test/a\n" {
		t.Error(got)
	}
	brief := reading(folder)
	brief.Brief = true
	here(t).run(t, job{Policy: brief, dir: folder, args: []string{tool(t, "git"), "log", "-1", "--format=%s"}}).want(t, "third\n")
}

func TestGitIsGuardedInEveryLayout(t *testing.T) {
	tool(t, "git")
	folder := project(t)
	unconfined(t, folder, `git init -q -b main first; cd first; git -c user.name=n -c user.email=n@test commit -q --allow-empty -m first; cd ..
		git clone -q --bare first .bare; echo 'gitdir: ./.bare' >.git; git worktree add -q main
		git -C first config include.path ../shared.conf; printf '[core]\nhooksPath = "my hooks" # here\n' >first/shared.conf; mkdir 'first/my hooks'`)
	targets := []string{".bare/config", ".bare/hooks/pre-commit", ".bare/worktrees/main/commondir", "main/.git", "first/shared.conf", "first/my hooks/pre-commit"}
	script := `for file; do true >>"$file" && echo "$file"; done; mkdir -p main/src/hooks && echo >main/src/hooks/config && echo ordinary`
	here(t).run(t, job{Policy: writing(folder), dir: folder, quiet: true, args: shell(script, targets...)}).wantOutput(t, "ordinary\n")
	here(t).run(t, job{Policy: Policy{Write: []string{folder}}, dir: folder, args: shell(script, targets...)}).want(t, strings.Join(targets, "\n")+"\nordinary\n")
}

// The broker opens every file for a child that writes beside a private one.
func TestGuardedWriterOpensEveryKindOfFile(t *testing.T) {
	folder := project(t, ".env")
	script := `set -e; echo in | cat /dev/stdin; cat <(echo substituted); head -c1 /proc/self/exe /dev/urandom /proc/meminfo /proc/self/status >/dev/null
		mkfifo fifo $TMPDIR/fifo; for fifo in fifo $TMPDIR/fifo; do echo piped >$fifo & cat $fifo; wait; done
		flock $TMPDIR/lock echo locked; cat missing 2>&1 | grep -o 'No such file'; cat /proc/self/cwd/src/main
		echo saved >$TMPDIR/new; mv $TMPDIR/new src/main; mkdir $TMPDIR/made; mv $TMPDIR/made src/; ls -A src; cat src/main`
	c := here(t).spawn(t, job{Policy: writing(folder), dir: folder, args: []string{tool(t, "bash"), "-c", script}})
	c.finish(t).want(t, "in\nsubstituted\npiped\npiped\nlocked\nNo such file\ncode\nmade\nmain\nsaved\n")
	if !c.broker.Layout.Exposed() {
		t.Error("Landlock judged the opens")
	}
}

func TestGuardedFolderMayBeMadeAgain(t *testing.T) {
	for _, write := range []bool{false, true} {
		workspace, folder := project(t), project(t)
		policy := Policy{Read: []string{workspace, folder}, Guarded: []string{workspace, folder}}
		want := []string{"sub", "text", "0"}
		if write {
			policy.Write, want = []string{folder}, append(want, "wrote")
		}
		c := here(t).spawn(t, job{Policy: policy, quiet: true, dir: workspace,
			args: shell(`read go; cd $1; ls; cat sub/file; cat .env | grep -c secret; true >new && echo wrote; true`, folder)})
		check(t, os.RemoveAll(folder))
		writeFile(t, folder+"/sub/file", "text\n")
		writeFile(t, folder+"/.env", "secret\n")
		if got := strings.Fields(c.finish(t).output); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// startGuarded looks for the secret in a project, first as a reader and then as a writer.
func startGuarded(args []string) error {
	for _, policy := range []Policy{reading(args[0]), writing(args[0])} {
		process, err := Start(policy, Command{Path: "/bin/sh", Args: shell(`cat .env src/main`), Dir: args[0], Env: []string{"PATH=/usr/bin:/bin"}, Stdout: os.Stdout})
		if err != nil {
			return err
		}
		process.Wait()
	}
	return nil
}

func TestGuardedWithoutABrokerFailsClosed(t *testing.T) {
	folder := project(t, ".env")
	result := here(t).run(t, job{Policy: Policy{Write: []string{folder}}, args: helper("guarded", folder)})
	if !strings.HasPrefix(result.output, "code\nstart /bin/sh: it cannot be given a folder that is writable") {
		t.Error(result)
	}
}

func TestGuardedFileInAFolderThatIsCopiedMovedOrRemoved(t *testing.T) {
	folder := project(t, "src/.env")
	writeFile(t, folder+"/src/.npmrc", "_authToken=secret\n")
	result := here(t).run(t, job{Policy: writing(folder), dir: folder, args: shell(`
		try() { "$@" 2>&1 | grep -v 'Permission denied\|previous errors'; }
		try mv src moved; try mv src $TMPDIR/; ls -A $TMPDIR; ls -A src
		try cp -r src copy; try cp -r src $TMPDIR/; try tar cf $TMPDIR/tar src; ls -A copy; ls -A $TMPDIR/src; tar tf $TMPDIR/tar
		try rm -r src; ls -A src`)})
	result.wantOutput(t, ".env\n.npmrc\nmain\nmain\nmain\nsrc/\nsrc/main\n.env\n.npmrc\n")
	if !slices.ContainsFunc(result.refusals, func(r Refusal) bool { return r.Target == folder+"/src/.npmrc" && r.Access == Reading }) {
		t.Error(result.refusals)
	}
}

func TestGuardedFileThatIsGrantedCanBeSavedAtomically(t *testing.T) {
	for _, name := range []string{".env", ".claude/settings.json", "notes"} {
		for _, wholeFolder := range []bool{false, true} {
			folder := project(t, name, ".env.local", ".env.20240101")
			policy := reading(folder)
			if policy.Write, policy.Brief = []string{folder + "/" + name}, true; wholeFolder {
				policy.Write = append(policy.Write, folder)
			}
			here(t).run(t, job{Policy: policy, dir: folder, quiet: true, args: shell(`cd $(dirname $1); name=$(basename $1)
				for draft in $name.tmp $name.4f2a9c01.tmp $name.3141592653 .$name.Xk3pQ9 $name~; do echo $draft >$draft && chmod 600 $draft && mv $draft $name && cat $name; done | wc -l
				mv $name $name~ && echo last >$name && rm $name~ && echo less >>$name && sed -i s/less/more/ $name && cat $name
				cd $2; grep secret .env.local .env.20240101; for other in .env.20240101 .envrc .env.local .claude/settings.local.json; do true >$other && echo $other; done; true`, name, folder)}).
				wantOutput(t, "5\nlast\nmore\n")
		}
	}
}

func TestGuardedFolderMayBeMadeAgainByTheChild(t *testing.T) {
	for _, inside := range []bool{false, true} {
		workspace := project(t, ".env")
		folder := map[bool]string{false: project(t), true: workspace}[inside] + "/src"
		policy := Policy{Read: []string{workspace}, Write: []string{folder}, Guarded: []string{workspace, folder}}
		for _, policy.Brief = range []bool{false, true} {
			here(t).run(t, job{Policy: policy, dir: workspace, args: shell(`set -e
				for round in 1 2; do rm -r $1; mkdir -p $1/sub; echo made >$1/sub/file; ls $1; cat $1/sub/file; done`, folder)}).want(t, "sub\nmade\nsub\nmade\n")
		}
	}
}
