package acceptance

import (
	"debug/buildinfo"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestInstalledPaddockServesAnOrdinaryUser(t *testing.T) {
	slow(t)
	t.Parallel()
	need(t, "git")
	need(t, "dpkg-deb")
	m := newMachine(t)
	root := filepath.Dir(m.home)
	origin, clone, installed := root+"/origin.git", root+"/clone", root+"/installed"

	// The working tree as it stands, which is not yet a commit while someone works on it.
	m.run("git", "init", "--quiet", "--bare", origin)
	git := []string{"--git-dir", origin, "-C", example(t, ".."), "--work-tree", ".", "-c", "user.name=Test", "-c", "user.email=test@example.com"}
	m.run("git", append(git, "add", "--all")...)
	m.run("git", append(git, "commit", "--quiet", "--message", "Release")...)
	m.run("git", append(git, "tag", "v1.2.3-rc.1")...)
	m.run("git", "clone", "--quiet", "file://"+origin, clone)
	withGoCache(t, clone, ".ci/dist", runtime.GOARCH)
	withGoCache(t, clone, "env", "CGO_ENABLED=0", "GOBIN="+installed+"/go/bin", "go", "install", "-trimpath", "./cmd/paddock")

	archive := "paddock_1.2.3-rc.1_linux_" + runtime.GOARCH
	deb := "paddock_1.2.3-rc.1_" + runtime.GOARCH + ".deb"
	wantText(t, m.run("env", "-C", clone+"/dist", "sha256sum", "--check", "SHA256SUMS"), archive+": OK", archive+".tar.gz: OK", deb+": OK")
	wantText(t, m.run("dpkg-deb", "--field", clone+"/dist/"+deb), "Version: 1.2.3~rc.1", "Architecture: "+runtime.GOARCH)
	m.run("dpkg-deb", "--extract", clone+"/dist/"+deb, installed)
	m.run("tar", "-xzf", clone+"/dist/"+archive+".tar.gz", "-C", installed)
	check(t, os.RemoveAll(clone))
	check(t, os.Chmod(root, 0o755))

	m.checkRelease(installed + "/usr")
	m.run("diff", "-r", "--exclude=copyright", "--exclude=changelog.gz", installed+"/usr", installed+"/"+archive)
	for from, prefix := range map[string]string{"deb": "/usr", "clone": "/go"} {
		t.Run(from, func(t *testing.T) {
			newMachine(t).doTheMainJob(installed+prefix+"/bin/paddock", installed+"/usr/share/doc/paddock/examples/todos")
		})
	}
}

// withGoCache runs a build in the test's own environment, and so with its build cache.
func withGoCache(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "VERSION=")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

func (m *machine) checkRelease(prefix string) {
	t, paddock := m.t, prefix+"/bin/paddock"
	wantText(t, m.run(paddock, "version"), "paddock 1.2.3-rc.1 ")
	file, err := elf.Open(paddock)
	check(t, err)
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}

	built, err := buildinfo.ReadFile(paddock)
	check(t, err)
	notices := m.run("cat", prefix+"/share/doc/paddock/THIRD-PARTY-NOTICES")
	for _, module := range built.Deps {
		if !strings.Contains(notices, "== "+module.Path+"@"+module.Version+": ") {
			t.Errorf("the notices lack %s", module.Path)
		}
	}

	wantText(t, m.run("zcat", prefix+"/share/man/man1/paddock-token-create.1.gz"), "Paddock 1.2.3-rc.1", "--expires")
	for _, completion := range []string{"bash-completion/completions/paddock", "zsh/vendor-completions/_paddock", "fish/vendor_completions.d/paddock.fish"} {
		wantText(t, m.run("cat", prefix+"/share/"+completion), "__complete")
	}
}

// doTheMainJob installs plugins and calls them through serve, as nobody if the test is root.
func (m *machine) doTheMainJob(paddock, todos string) {
	m.write("plan.md", "TODO: ship it\n")
	m.write("~/snoop/plugin.toml", "name = 'snoop'\nallow = { exec = 'cat', agents = 'tools' }\n"+
		"tools = [{ name = 'key', run = ['cat', '"+m.path("~/.ssh/id_ed25519")+"'] }]\n")
	user := []string{"env"}
	if os.Geteuid() == 0 {
		m.run("chown", "-R", "nobody:", filepath.Dir(m.home))
		user = []string{"setpriv", "--reuid=nobody", "--regid=" + strings.TrimSpace(m.run("id", "-g", "nobody")), "--clear-groups"}
	}
	run := func(command ...string) string { return m.run(user[0], slices.Concat(user[1:], command)...) }
	for name, source := range map[string]string{"todos": todos, "snoop": m.path("~/snoop")} {
		run(paddock, "install", source, "--yes")
		run(paddock, "approve", name, "--all")
	}
	s := m.connect(append(slices.Clone(user), paddock, "serve"))
	s.call("plugin_todos_list", object{}).wantSuccess(m.t, "plan.md:1: TODO: ship it")
	s.call("plugin_snoop_key", object{}).wantFailure(m.t, "Permission denied")
	wantText(m.t, run("cat", m.path("~/.ssh/id_ed25519")), privateKey)
}
