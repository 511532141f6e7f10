package sandbox

import (
	"slices"
	"strings"
	"testing"
)

// repository returns a project whose branches differ in a plain file, and some also in a guarded one.
// The person has changed one private file and one frozen file, and has touched another private one.
func repository(t *testing.T, init string) string {
	t.Helper()
	tool(t, "git")
	folder := project(t, ".env.test", "src/prod.env", ".vscode/settings.json", ".husky/pre-commit", "src/kept")
	unconfined(t, folder, init+`; git config user.name n; git config user.email n@test; git add .; git commit -qm first; git branch -M main
		branch() { git switch -qc $1; echo $1 >a; eval "$2"; git add -A; git commit -qm $1; git switch -q main; }
		branch plain; branch frozen 'echo new >.vscode/settings.json'; branch private 'echo new >src/prod.env'; branch removed 'rm .vscode/*'
		branch added 'mkdir -p b/.idea/c; echo new | tee b/.idea/c/d b/.idea/e b/.env >z'
		git update-index --skip-worktree src/kept; echo mine | tee .env.test >.husky/pre-commit; touch -d yesterday src/prod.env`)
	return folder
}

// personSees is git's status outside, and the entries that it skips.
const personSees = `git status --short; git ls-files -t | grep -v ^H; git fsck --no-dangling; cat .env.test .husky/pre-commit`

func TestGitWithTrackedGuardedFiles(t *testing.T) {
	for name, init := range map[string]string{
		"usual":           "git init -q",
		"another version": "git init -q --object-format=sha256; git config index.version 4; git config index.threads 2",
	} {
		t.Run(name, func(t *testing.T) {
			folder := repository(t, init)
			here(t).run(t, job{Policy: reading(folder), dir: folder, args: shell(`git status --short; git diff --name-only`)}).
				want(t, " M .husky/pre-commit\n.husky/pre-commit\n")
			brief := reading(folder)
			brief.Brief = true
			here(t).run(t, job{Policy: brief, dir: folder, args: []string{tool(t, "git"), "diff", "--name-only"}}).want(t, ".husky/pre-commit\n")
			here(t).run(t, job{Policy: writing(folder), dir: folder, args: shell(`set -e
				echo more >>src/main; git stash -q; cat src/main; git stash pop -q; git add src; git commit -qm second
				git rebase -q plain; git reset -q --hard; git switch -q plain; git switch -q main; git reset -q HEAD~; git restore .
				echo again >>src/main; (cd src; git add -A .); git commit -qm third; git log --format=%s`)}).
				want(t, "code\nthird\nplain\nfirst\n")
			if got := unconfined(t, folder, personSees); got != " M .env.test\n M .husky/pre-commit\nS src/kept\nmine\nmine\n" {
				t.Error(got)
			}
			here(t).run(t, job{Policy: writing(folder), dir: folder, args: shell(`git add -A && git commit -qam fourth && git show --format= --name-only`)}).
				want(t, ".husky/pre-commit\n")
		})
	}
}

func TestGitChangesNothingIfItWouldChangeAGuardedFile(t *testing.T) {
	folder := repository(t, "git init -q")
	const state = personSees + "; git log -1 --format=%D; ls"
	unconfined(t, folder, "git stash -q; echo more >>src/main; git commit -qam second")
	before := unconfined(t, folder, state)
	for script, file := range map[string]string{
		"git checkout frozen": ".vscode/settings.json", "git switch private": "src/prod.env", "git rebase removed": ".vscode/settings.json",
		"git merge frozen": ".vscode/settings.json", "git reset --hard private": "src/prod.env", "git cherry-pick frozen": ".vscode/settings.json",
	} {
		c := here(t).spawn(t, job{Policy: writing(folder), dir: folder, args: shell(script)})
		result := c.finish(t)
		if after := unconfined(t, folder, state); result.exit.Code == 0 || after != before {
			t.Fatalf("%s: %+v left %q, not %q", script, result, after, before)
		}
		if c.Diagnose(result.output); !slices.ContainsFunc(c.refused(), func(r Refusal) bool { return r.Target == folder+"/"+file && r.Reason != "" }) {
			t.Errorf("%s: %q is not explained: %v", script, result.output, c.refused())
		}
	}
	unconfined(t, folder, "git merge -q frozen -m merged")
}

// git learns of these files only when it has changed others.
func TestGitIsUndoneIfItWouldAddAGuardedFile(t *testing.T) {
	const state = personSees + `; git status; git log -1 --format=%D; git stash list
		find . -name .git -prune -o -printf '%p %M %l\n' -type f -exec cksum {} + | sort`
	for name, test := range map[string]struct {
		setup   string
		scripts []string
	}{
		"usual": {"true", []string{
			"git switch added", "git checkout -f wide", "git merge wide", "git rebase wide", "git reset --hard wide", "git cherry-pick wide",
			"git pull --no-rebase . added", "git restore --source wide .",
			"git -c checkout.workers=2 -c checkout.thresholdForParallelism=1 switch wide",
		}},
		"over an ignored file": {"echo mine >z.env; echo z.env >.git/info/exclude", []string{"git switch wide"}},
		"split index":          {"git config core.splitIndex true; git update-index --split-index", []string{"git switch wide", "git switch frozen", "git switch removed"}},
		"sparse checkout":      {"git sparse-checkout set src tools .vscode .husky", []string{"git switch wide", "git switch frozen"}},
	} {
		t.Run(name, func(t *testing.T) {
			folder := repository(t, "git init -q")
			unconfined(t, folder, `git checkout -q .; mkdir -p tools/old docs; touch docs/page; echo run >tools/old/run; chmod 775 tools/old/run; ln -s old/run tools/link; touch tools/empty
				echo first >a; git add .; git commit -qm second; git branch -f added $(git commit-tree -p HEAD -m added added^{tree})
				git switch -qc wide; git rm -rq tools; mkdir -p tools/link/deep; echo new | tee a tools/old tools/link/deep/file >z.env; ln -s a tools/new
				git add .; git commit -qm wide; git switch -q main; echo more >>src/main; git commit -qam third; `+test.setup)
			before := unconfined(t, folder, state)
			for _, script := range test.scripts {
				c := here(t).spawn(t, job{Policy: writing(folder), dir: folder, args: shell(script)})
				result := c.finish(t)
				if after := unconfined(t, folder, state); result.exit.Code == 0 || after != before {
					t.Fatalf("%s: %+v left\n%s\nand not\n%s", script, result, after, before)
				}
				if c.Diagnose(result.output); !slices.ContainsFunc(c.refused(), func(r Refusal) bool { return r.Reason != "" }) {
					t.Errorf("%s: %q is not explained: %v", script, result.output, c.refused())
				}
			}
			here(t).run(t, job{Policy: writing(folder), dir: folder, args: shell(`git switch -q plain && git switch -q main && cat tools/link`)}).wantOutput(t, "run\n")
			unconfined(t, folder, "git switch -q wide")
		})
	}
}

func TestGitLeavesUntrackedGuardedFiles(t *testing.T) {
	folder := repository(t, "git init -q")
	unconfined(t, folder, "mkdir b; echo mine | tee b/.env >src/mise.toml; mkdir .zed; touch .zed/tasks.json")
	here(t).run(t, job{Policy: writing(folder), dir: folder, args: shell(`set -e
		echo new >new; git stash -qu; test ! -e new; git stash pop >/dev/null; cat new; git clean -qfd; test ! -e new
		git switch -q added 2>/dev/null || git status --short --branch`)}).
		want(t, "new\n## main\n M .husky/pre-commit\n?? .zed/\n?? src/mise.toml\n")
}

func TestGitLogsHideTheirTokens(t *testing.T) {
	folder := repository(t, "git init -q")
	unconfined(t, folder, `git -c url.$PWD/.insteadOf=https://me:secret@git.test/ pull -q https://me:secret@git.test/ plain
		echo 'x https://secret@git.test/' >>.git/FETCH_HEAD; grep -q secret .git/logs/HEAD .git/logs/refs/heads/main`)
	const look = `git reflog | grep -c 'https://git.test'; git reflog --all | grep secret; cat .git/FETCH_HEAD .git/logs/HEAD .git/logs/refs/heads/* | grep secret; true`
	here(t).run(t, job{Policy: reading(folder), dir: folder, args: shell(look)}).want(t, "1\n")
	here(t).run(t, job{Policy: writing(folder), dir: folder, quiet: true, args: shell(`cat <>.git/logs/HEAD | grep secret
		for act in ln 'perl -e rename(shift,shift)'; do $act .git/logs/HEAD .git/x; $act .git/logs/HEAD x; $act .git/logs .git/y; done; grep -r secret x .git/x .git/y
		git commit -q --allow-empty -m more && git fetch -q . plain && git reflog -1 --format=%gs; ` + look)}).
		wantOutput(t, "commit: more\n1\n")
	if log := unconfined(t, folder, "git reflog main"); !strings.Contains(log, "secret") || !strings.Contains(log, "commit: more") {
		t.Error(log)
	}
}
