package guard

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/sandbox/gitindex"
	"paddock/sandbox/paths"
)

// inGitFolder judges the names that lead from a git folder to something in it.
func inGitFolder(names []string) (p place) {
	p.zone = gitZone
	if len(names) == 0 {
		return p
	}
	last := names[len(names)-1]
	nested := names[0] == "modules" || names[0] == "worktrees" // these hold git folders of their own
	if nested {
		p.zone = nestedGitZone
	}
	p.pinned = len(names) == 1 && nested || nested && last == "refs"
	for i, name := range names {
		switch name {
		case "logs", "fetch_head": // they repeat the URLs that were typed
			p.secret = &gitLog
		case "refs": // a branch may be called config
			if nested && i > 1 {
				p.zone = nestedRefsZone
				return p
			}
		case "config", "config.lock", "config.worktree", "config.worktree.lock":
			if i == len(names)-1 {
				p.secret = &gitConfig
			}
			fallthrough
		case "hooks", "commondir", "gitdir":
			p.frozen = gitSettings
		}
		if !nested {
			break
		}
	}
	return p
}

// isGitData reports whether an entry of a git folder holds only what git stores.
func isGitData(name string) bool {
	return name == "objects" || name == "refs" || name == "lfs" || name == "rr-cache"
}

// addWorktree adds what git obeys in a folder that has a .git.
func (f *findings) addWorktree(worktree string) {
	gitFolder := filepath.Join(worktree, ".git")
	if target, isPointer := strings.CutPrefix(firstLine(gitFolder), "gitdir: "); isPointer {
		gitFolder = from(worktree, target)
	}
	f.worktrees[worktree] = gitFolder
	f.addGitFolder(gitFolder, worktree)
}

// addLogs adds the logs of a git folder whose name does not tell that it is one.
func (f *findings) addLogs(folder string) {
	for _, top := range []string{folder + "/logs", folder + "/FETCH_HEAD"} {
		_ = filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error {
			if gitLog.isAt(path) {
				f.hide(path, &gitLog)
			}
			return nil
		})
	}
}

func (f *findings) addGitFolder(folder, worktree string) {
	common := from(folder, firstLine(folder+"/commondir"))
	f.gitFolders = append(f.gitFolders, paths.WithTargets(slices.Compact([]string{folder, common}))...)
	f.addHooks(common+"/hooks", worktree)
	configs := []string{common + "/config", folder + "/config.worktree"}
	if home, err := os.UserHomeDir(); err == nil {
		configs = append(configs, home+"/.gitconfig", from(home+"/.config", os.Getenv("XDG_CONFIG_HOME"))+"/git/config")
	}
	const maxConfigs = 32 // includes may go round in a circle
	for i := 0; i < min(len(configs), maxConfigs); i++ {
		configs = append(configs, f.addConfig(configs[i], worktree)...)
	}
}

// addConfig adds one of git's settings files, and returns those that it includes.
func (f *findings) addConfig(path, worktree string) (included []string) {
	f.freeze(path, gitSettings)
	content, _ := read(path)
	if hasCredentials(content) {
		f.hide(path, &gitConfig)
	}
	section := ""
	for line := range strings.Lines(string(content)) {
		if header, found := strings.CutPrefix(strings.TrimSpace(line), "["); found {
			section, line, _ = strings.Cut(header, "]")
			section = strings.ToLower(section)
		}
		key, value, _ := strings.Cut(line, "=")
		switch key, value = strings.ToLower(strings.TrimSpace(key)), gitValue(value); {
		case value == "":
		case section == "core" && key == "hookspath":
			f.addHooks(from(worktree, value), worktree)
		case section == "core" && key == "fsmonitor" && strings.Contains(value, "/"):
			f.freeze(from(worktree, value), gitSettings)
		case strings.HasPrefix(section, "include") && key == "path":
			included = append(included, from(filepath.Dir(path), value))
		}
	}
	return included
}

// gitValue drops a value's quotes and comment, and expands the home folder.
func gitValue(text string) string {
	parts := strings.Split(strings.TrimSpace(text), `"`)
	for i := 0; i < len(parts); i += 2 {
		if comment := strings.IndexAny(parts[i], "#;"); comment >= 0 {
			parts = append(parts[:i], strings.TrimRight(parts[i][:comment], " \t"))
		}
	}
	value := strings.Join(parts, "")
	if inHome, found := strings.CutPrefix(value, "~/"); found {
		return filepath.Join(os.Getenv("HOME"), inHome)
	}
	return value
}

// addHooks freezes a folder of hooks, and the scripts that are linked into it.
func (f *findings) addHooks(folder, worktree string) {
	if paths.Within(worktree, folder) { // the whole project must not freeze
		for hook := range strings.FieldsSeq(clientHooks) {
			f.freeze(filepath.Join(folder, hook), gitSettings)
		}
		return
	}
	f.freeze(folder, gitSettings)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Type() == os.ModeSymlink {
			f.freeze(filepath.Join(folder, entry.Name()), gitSettings)
		}
	}
}

const clientHooks = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
	post-commit pre-rebase post-checkout post-merge pre-push post-rewrite pre-auto-gc reference-transaction post-index-change`

func firstLine(path string) string {
	content, _ := read(path)
	line, _, _ := strings.Cut(string(content), "\n")
	return strings.TrimSpace(line)
}

// from returns a path that is absolute, or relative to a folder.
func from(folder, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}

// Excludes returns the lines with which git ignores the private files of a repository's worktrees, and perhaps the frozen ones.
func (g *Guard) Excludes(gitFolder string, frozenToo bool) (lines []string) {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")
	for _, index := range g.indexes {
		found := index.findings()
		if !slices.Contains(found.gitFolders, gitFolder) {
			continue
		}
		ignored := g.Found().Paths
		if frozenToo {
			ignored = slices.AppendSeq(append(ignored, found.present...), maps.Keys(found.frozen))
		}
		for _, path := range ignored {
			if worktree := innermost(maps.Keys(found.worktrees), path); worktree != "" && worktree != path {
				lines = append(lines, escape.Replace(path[len(worktree):]))
			}
		}
	}
	return lines
}

// TracksPrivate reports whether a repository tracks a private file.
func (g *Guard) TracksPrivate() bool {
	private := g.Found().Paths
	for _, index := range g.indexes {
		for worktree, gitFolder := range index.findings().worktrees {
			if !slices.ContainsFunc(private, func(path string) bool { return paths.Within(path, worktree) }) {
				continue
			}
			content, _ := read(gitFolder + "/index")
			tracked, err := gitindex.Parse(content)
			if len(content) == maxContent || err == nil && slices.ContainsFunc(private, func(path string) bool {
				return tracked.Find([]byte(strings.TrimPrefix(path, worktree+"/"))) != nil
			}) {
				return true
			}
		}
	}
	return false
}
