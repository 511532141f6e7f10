package sandbox

import (
	"os"
	"slices"
	"testing"
	"time"
)

// allow says yes, once the child has the policy's paths.
func (p person) allow(t *testing.T, c *child, policy Policy) {
	t.Helper()
	check(t, c.SetPaths(policy))
	p.answers <- true
}

func (p person) wasNotAsked(t *testing.T) {
	t.Helper()
	if len(p.questions) > 0 {
		t.Errorf("asked %#v", <-p.questions)
	}
}

func TestAskAboutAFolder(t *testing.T) {
	workspace, other, p := project(t), project(t, ".env"), newPerson()
	c := here(t).spawn(t, job{Policy: reading(workspace), dir: workspace, ask: p.ask, quiet: true, args: shell(`
		cat $1/.env || echo never; ls $1; cat $1/src/main; grep -c secret $1/.env
		echo new >$1/new || echo denied; echo new >$1/new || echo still denied
		echo new >$1/new && chmod 600 $1/new && mv $1/new $1/src && cat $1/src/new; echo >$1/.envrc || echo frozen`, other)})
	c.says(t, "never")
	p.hears(t, Reading, other)
	p.allow(t, c, reading(other))
	p.hears(t, Writing, other+"/new")
	p.answers <- false
	p.hears(t, Writing, other+"/new")
	p.answers <- true // with nothing granted
	p.hears(t, Writing, other+"/new")
	p.allow(t, c, writing(other))
	c.finish(t).wantOutput(t, "src\ncode\n0\ndenied\nstill denied\nnew\nfrozen\n")
	p.wasNotAsked(t)
}

func TestAskAboutWritingTheWorkspace(t *testing.T) {
	tool(t, "git")
	for _, abi := range []int{1, here(t).abi} {
		m, workspace, p := here(t), project(t, ".env"), newPerson()
		m.abi = abi
		unconfined(t, workspace, `git init -q; git config user.name n; git config user.email n@test; git add src; git commit -qm first; echo more >>src/main`)
		c := m.spawn(t, job{Policy: reading(workspace), dir: workspace, ask: p.ask, args: shell(`set -e
			git -c color.ui=never status --short src; git diff --stat >/dev/null; git commit -qam status
			echo new >new; git add -A; git commit -qm third; git log --format=%s; git ls-files`)})
		c.says(t, " M src/main")
		p.hears(t, Writing, workspace+"/.git/index.lock")
		p.allow(t, c, writing(workspace))
		c.finish(t).want(t, "third\nstatus\nfirst\nnew\nsrc/main\n")
		p.wasNotAsked(t)
	}
}

func TestAskAboutEachEndOfAMove(t *testing.T) {
	from, to, p := project(t), project(t), newPerson()
	c := here(t).spawn(t, job{ask: p.ask, args: []string{tool(t, "perl"), "-e", `print rename($ARGV[0], $ARGV[1]) || $!`, from + "/src/main", to + "/main"}})
	p.hears(t, Writing, to+"/main")
	p.allow(t, c, writing(to))
	p.hears(t, Removing, from+"/src/main")
	p.allow(t, c, Policy{Write: []string{from, to}, Guarded: []string{from, to}})
	c.finish(t).want(t, "1")
}

func TestNobodyIsAskedAboutWhatNoGrantShouldOpen(t *testing.T) {
	workspace, other, p := project(t, ".env"), project(t, ".env", "hidden/key", "chosen"), newPerson()
	policy := reading(workspace)
	policy.Hidden, policy.Private = []string{other + "/hidden"}, []string{"chosen"}
	result := here(t).run(t, job{Policy: policy, dir: workspace, ask: p.ask, quiet: true, args: shell(`
		cat .env $1/.env $1/hidden/key $1/chosen /etc/shadow /sys/kernel/notes ../package.json $1/missing; ls .. /
		for file in .envrc $1/.mcp.json /usr/paddock-test /dev/ptmx; do true >$file; done; mkdir .claude __pycache__; true`, other)})
	p.wasNotAsked(t)
	if !slices.ContainsFunc(result.refusals, func(r Refusal) bool { return r.Target == other+"/.env" && r.Protected }) {
		t.Errorf("%#v", result.refusals)
	}
}

func TestAGrantedPathNeedNotExist(t *testing.T) {
	folder := tempDir(t)
	writeFile(t, folder+"/db", "")
	granted := []string{folder + "/db", folder + "/db-journal", folder + "/out", folder + "/link"}
	c := here(t).spawn(t, job{Policy: Policy{Read: []string{folder + "/later"}, Write: granted, Guarded: append(granted, folder+"/later")}, dir: folder, quiet: true, args: shell(`
		read go; cat later/file; $1 db 'create table t(a); insert into t values(1); select * from t'
		mkdir out && echo made >out/file && cat out/file; ln -s / link || echo no link; true >other || echo no other; mkdir out/.git || echo guarded`, tool(t, "sqlite3"))})
	writeFile(t, folder+"/later/file", "later\n")
	c.finish(t).wantOutput(t, "later\n1\nmade\nno link\nno other\nguarded\n")
	if _, err := os.Lstat(folder + "/db-journal"); err == nil {
		t.Error("the journal is left")
	}
}

// A busy thread's calls take shorter ways through the broker, with the same results.
func TestBusyThreads(t *testing.T) {
	for _, policy := range []func(string) Policy{reading, writing} {
		workspace, outside := project(t, ".env"), project(t)
		check(t, os.Symlink(outside+"/src/main", workspace+"/src/link"))
		c := here(t).spawn(t, job{Policy: policy(workspace), dir: workspace, quiet: true, args: shell(`
			busy() { i=0; while [ $((i += 1)) -lt 100 ]; do read line <src/main; done; }
			busy; echo ready; read go; read line <src/main; echo $line; read line <src/link || echo refused
			cp -a src $TMPDIR/; for i in $(seq 50); do echo >$TMPDIR/src/$i; done; cp -a $TMPDIR/src $TMPDIR/copy; stat -c %a $TMPDIR/copy/main
			busy; exec cat src/main .env`)})
		c.says(t, "ready")
		check(t, os.RemoveAll(workspace+"/src/main"), os.Rename(workspace+"/src", workspace+"/old"))
		writeFile(t, workspace+"/src/main", "new\n")
		check(t, os.Rename(workspace+"/old/link", workspace+"/src/link"))
		time.Sleep(time.Millisecond)
		result := c.finish(t)
		result.wantOutput(t, "new\nrefused\n755\nnew\n# Paddock hides this file from plugins. This is not its content.\n")
		if !slices.Contains(result.refusals, Refusal{Access: Reading, Target: outside + "/src/main"}) {
			t.Errorf("%#v", result.refusals)
		}
	}
}

func TestAProgramThatIsNewerThanTheRules(t *testing.T) {
	workspace := project(t, ".env")
	run := job{Policy: reading(workspace), dir: workspace, args: shell(`read go; ./built; true`)}
	c := here(t).spawn(t, run)
	writeFile(t, workspace+"/built", "#!/bin/sh\necho ran\n")
	if c.Diagnose(c.finish(t).output); c.NewProgram() != workspace+"/built" {
		t.Errorf("found %q", c.NewProgram())
	}
	here(t).run(t, run).want(t, "ran\n")
}

// One descriptor's number stands in turn for a folder with a rule, and for one without.
func TestBusyWalkerMeetsNewFiles(t *testing.T) {
	workspace := project(t, ".env")
	c := here(t).spawn(t, job{Policy: reading(workspace), dir: workspace, ask: newPerson().ask, args: []string{tool(t, "python3"), "-uc", `
import os
input("ready\n")
for flags in [os.O_RDONLY, os.O_PATH] * 200:
    for folder in ("src", "new", "."):
        fd = os.open(folder, flags | os.O_DIRECTORY)
        for _ in range(2): os.close(os.open("main", os.O_NOFOLLOW, dir_fd=fd))
        os.close(fd)`}})
	c.says(t, "ready")
	writeFile(t, workspace+"/new/main", "")
	writeFile(t, workspace+"/main", "")
	c.begin("")
	c.finish(t).want(t, "")
}

// The same name is in turn under a rule, and not.
func TestBusyThreadChangesItsFolder(t *testing.T) {
	workspace := project(t, ".env")
	c := here(t).spawn(t, job{Policy: reading(workspace), dir: workspace, ask: newPerson().ask, args: shell(`set -e; echo ready; read go
		for round in $(seq 20); do cd src; for i in $(seq 100); do read line <main; done; cd ../new; read line <main; cd ..; done; echo $line`)})
	c.says(t, "ready")
	writeFile(t, workspace+"/new/main", "new\n")
	c.begin("")
	c.finish(t).want(t, "new\n")
}
