//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"paddock/sandbox"
)

// newProject makes a git repository of 6,000 source files, with a .env. Its folder p0 has 1,100 of them.
func newProject() (string, error) {
	project, err := os.MkdirTemp("/var/tmp", "project")
	if err != nil {
		return "", err
	}
	files := map[string][]byte{".env": []byte("KEY=made-up\n"), ".gitignore": []byte(".env\n"), "go.mod": []byte("module project\n")}
	for i := range 6000 {
		source := bytes.Repeat([]byte("// Some words about the example.\n"), 20+i*37%300)
		files[fmt.Sprintf("p%d/d%d/f%d.go", i/1100, i/12, i)] = fmt.Appendf(source, "package d\n\nfunc Example%d() {}\n", i)
	}
	for name, content := range files {
		path := filepath.Join(project, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
	}
	commit := exec.Command("sh", "-ec", "git init -q; sleep 1; git add .; git -c user.name=n -c user.email=n@test -c gc.auto=0 commit -qm first")
	commit.Dir, commit.Env = project, []string{"PATH=/usr/bin:/bin"}
	if err == nil {
		err = commit.Run()
	}
	unix.Sync() // not while timing
	return project, err
}

// inProject returns a server's policies: without the right to write the project, and with it.
func inProject(project string, trees ...string) (reader, writer *sandbox.Policy) {
	reader, writer = usual(append(trees, project)...), usual(append(trees, project)...)
	reader.Guarded, writer.Guarded, writer.Write = []string{project}, []string{project}, []string{project}
	return reader, writer
}

// timeWork times a shell's script, without the launch.
func timeWork(j job) (time.Duration, error) {
	r, err := j.start()
	if err != nil {
		return 0, err
	}
	lines := bufio.NewScanner(r.stdout)
	lines.Scan()
	began := time.Now()
	fmt.Fprintln(r.stdin)
	lines.Scan()
	took := time.Since(began)
	if _, err = r.finish(); err == nil && lines.Text() != "done" {
		err = fmt.Errorf("%q printed %q", j.args, lines.Text())
	}
	return took, err
}

// files times the file work of a server that can ask for more, in a project that has a private file.
func files() (string, error) {
	project, err := newProject()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(project)
	reader, writer := inProject(project)
	table := "× bare: as a reader, as a writer, and the floor for trapped opens"
	for _, work := range [][2]string{
		{"grep -r", `grep -r --exclude-dir=.git Example4242 . >/dev/null`},
		{"git", `git grep Example4242 >/dev/null; git --no-optional-locks status >/dev/null`},
		{"cp, rm", `cp -a p0 $TMPDIR/copy; rm -r $TMPDIR/copy`},
		{"tar, rm", `tar c p0 | tar x --no-same-owner -C $TMPDIR; rm -r $TMPDIR/p0`},
		{"sqlite", `(echo 'create table t(a);'; seq -f 'insert into t values(%g);' 1500) | sqlite3 $TMPDIR/db; rm $TMPDIR/db`},
	} {
		bare := job{args: []string{"sh", "-ec", "echo; read go; " + work[1] + "; echo done"}, dir: project}
		ms, err := medians(11, timeWork, bare, bare.under(reader), bare.under(writer), job{policy: reader, args: bare.args, dir: project, floor: trappingFloor})
		if err != nil {
			return "", err
		}
		table += fmt.Sprintf("\n  %-8s %.2f  %.2f  %.2f  (bare %.0f ms)", work[0], ms[1]/ms[0], ms[2]/ms[0], ms[3]/ms[0], ms[0])
	}
	return table, nil
}

// interruptions counts the calls that a signal fails, in programs whose handlers do not ask for a restart.
func interruptions() (string, error) {
	const python = `
import os, signal, subprocess
signal.signal(signal.SIGCHLD, lambda *_: None)
failed = 0
for i in range(5000):
    if i % 10 == 0: subprocess.Popen(["true"])
    for act in (lambda: os.mkdir(str(i)), lambda: os.chmod(".", 0o700)):
        try: act()
        except InterruptedError: failed += 1
print(failed, end="")`
	const perl = `$SIG{CHLD} = sub { waitpid(-1, 1) }; $n = 0;
		for (1..500) { fork or exit; sysopen(F, "/etc/passwd", 0) or $n += $!{EINTR} > 0 } print $n`
	var failed []any
	for _, args := range [][]string{{"/usr/bin/python3", "-c", python}, {"perl", "-e", perl}} {
		r, err := job{policy: usual(), args: args}.start()
		if err != nil {
			return "", err
		}
		output, err := r.finish()
		if failed = append(failed, output); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("Python: %s of 10,000 calls, among 500 exits; Perl: %s of 500 opens, each after a fork", failed...), nil
}
