package acceptance

import (
	"os"
	"testing"
)

func TestGitWorksInEveryKindOfCheckout(t *testing.T) {
	t.Parallel()
	need(t, "git")
	m := newMachine(t)
	m.write("~/.gitconfig", `[user]
	name = "Ada \"A\" Lovelace"
	email = ada@example.com
[includeIf "gitdir:~/outer/"]
	path = ~/work.gitconfig
[core]
	excludesFile = ~/ignored
[safe]
	directory = ~/shared
[protocol "file"]
	allow = always
[credential]
	helper = "!echo password=made-up-password"
[http]
	extraHeader = "Authorization: made-up-header"
`)
	m.write("~/work.gitconfig", "[user]\nemail = ada@work.example\n")
	m.write("~/ignored", "*.swp\n")
	m.write(".gitignore", "*.log\n")
	m.write("pkg/a.txt", "a")
	m.write("other/b.txt", "b")
	m.run("sh", "-ec", `git init -q; git add .; git commit -qm First; git worktree add -q ~/feature
		git init -q ~/outer; git -C ~/outer submodule -q add "$PWD" inner; git -C ~/outer/inner config user.name Local`)
	m.add("probe", append([]string{"--allow", "fs:write:workspace", "--"}, m.pythonProbe()...)...)

	const commit = `touch new.txt a.log a.swp && git add . && git status --short . && git commit -qm Second && git log -1 --format='%an %ae' && git config safe.directory`
	const ada = `Ada "A" Lovelace ada@example.com`
	for folder, author := range map[string]string{"~/feature": ada, "~/outer/inner": "Local ada@work.example"} {
		s := m.serve("--workspace", m.path(folder))
		sh := func(script string) string {
			return s.call("plugin_probe_run", object{"command": []string{"sh", "-c", script}}).text
		}
		if got, want := sh(commit), "A  new.txt\n"+author+"\n"+m.path("~/shared")+"\nexit 0"; got != want {
			t.Errorf("in %s:\n got %q\nwant %q", folder, got, want)
		}
		wantNoText(t, sh("git config --list"), "made-up")
		wantNoText(t, sh(`echo >$(git rev-parse --git-path hooks/pre-commit) || git config core.pager x`), "exit 0")
		wantNoText(t, sh("cat "+m.path("other/b.txt")), "exit 0")
	}
	wantText(t, m.run("git", "config", "--list"), "made-up-password", "made-up-header")
}

func TestGitInASubfolderHasTheWholeCheckoutOrChangesNothing(t *testing.T) {
	t.Parallel()
	need(t, "git")
	m := newMachine(t)
	m.write("~/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n")
	m.run("sh", "-ec", `git init -qb old; mkdir pkg other; echo old | tee pkg/a other/b; git add .; git commit -qm Old
		git checkout -qb new; echo new | tee pkg/a other/b; git commit -qam New`)
	m.add("probe", append([]string{"--allow", "fs:write:workspace", "--"}, m.pythonProbe()...)...)
	sh := func(script string) string {
		return m.serve("--workspace", m.path("pkg")).call("plugin_probe_run", object{"command": []string{"sh", "-c", script}}).text
	}
	const state = "git branch --show-current; cat pkg/a other/b; git status --short"

	wantText(t, sh("git log -1 --format=%s"), "New\nexit 0")
	wantText(t, sh("git checkout -q old"), "fs:write:"+m.workspace+".")
	if got := m.run("sh", "-c", state); got != "new\nnew\nnew\n" {
		t.Errorf("a refused checkout left %q", got)
	}
	m.paddock("grant", "probe", "fs:write:"+m.workspace)
	wantText(t, sh("git checkout -q old"), "exit 0")
	if got := m.run("sh", "-c", state); got != "old\nold\nold\n" {
		t.Errorf("the checkout left %q", got)
	}
}

func TestGitDiffNeedsNeitherThePersonsToolsNorAPrivateFile(t *testing.T) {
	t.Parallel()
	need(t, "git")
	m := newMachine(t)
	m.write("~/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n[core]\npager = delta\n[diff]\nexternal = difft\n")
	m.run("sh", "-ec", "git init -q; echo A=1 >.env; git add .; git commit -qm First; echo TOKEN=made-up >>.env; echo more >>hello.txt")
	m.add("probe", append([]string{"--allow", "fs:write:workspace", "--"}, m.pythonProbe()...)...)
	wantText(t, m.run("git", "diff", "--no-ext-diff"), "made-up")
	s := m.serve()
	diff := s.call("plugin_probe_run", object{"command": []string{"git", "diff"}}).text
	wantText(t, diff, "+more", "exit 0")
	wantNoText(t, diff, "made-up")
}

func TestAFolderCannotClaimAnotherRepository(t *testing.T) {
	t.Parallel()
	need(t, "git")
	m := newMachine(t)
	m.run("git", "init", "-q", m.path("~/modules/private"))
	m.write("~/claims/.git", "gitdir: "+m.path("~/modules/private/.git"))
	m.write("~/claims/pkg/a.txt", "a")
	diary := m.write("~/diary.txt", "dear diary")
	check(t, os.Symlink(diary, m.path("~/claims/.gitignore")))
	m.add("probe", append([]string{"--"}, m.pythonProbe()...)...)
	read := []string{"cat", diary, m.path("~/modules/private/.git/HEAD")}
	wantText(t, m.run(read[0], read[1:]...), "dear diary", "ref:")
	wantNoText(t, m.serve("--workspace", m.path("~/claims/pkg")).call("plugin_probe_run", object{"command": read}).text, "dear diary", "ref:")
}
