package guard

import (
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/sandbox/paths"
)

// Rules say where files are guarded. Their paths are real ones.
type Rules struct {
	Folders []string
	// Patterns name further private files and folders. One without a slash matches
	// a name at any depth. Others are relative to each of Folders, or absolute.
	Patterns []string
	// Read and Write are the granted paths. A guarded file that one of them names exactly is open.
	Read, Write []string
	// Hidden folders are out of reach anyway, and so are not searched.
	Hidden []string
}

// A Guard judges real paths. It is safe for concurrent use.
type Guard struct {
	rules   Rules
	globs   []glob
	indexes []*index
}

// New returns a guard that knows every file that exists now. It waits for a walk
// of each folder that this process has not met before.
func New(rules Rules) *Guard {
	g := ofNames(rules)
	for _, folder := range rules.Folders {
		if info, err := os.Stat(folder); err == nil && info.IsDir() {
			g.indexes = append(g.indexes, indexOf(folder, rules))
		}
	}
	return g
}

// ofNames returns a guard that has no index.
func ofNames(rules Rules) *Guard {
	g := &Guard{rules: rules}
	for _, pattern := range rules.Patterns {
		g.globs = append(g.globs, compile(pattern))
	}
	return g
}

// A zone is a part of the file system in which the same names are guarded.
// A folder that moved to another could bring along what may not be made there.
type zone int

const (
	unguardedZone zone = iota
	projectZone
	dependencyZone
	gitZone
	nestedGitZone
	nestedRefsZone
)

// A place is what the rules say of one path.
type place struct {
	zone   zone
	secret *secret // the kind that a file there may hold
	frozen string  // what it is, if it is frozen
	pinned bool    // it is on the way to something frozen
}

// folderOf returns the innermost guarded folder that holds path.
func (g *Guard) folderOf(path string) (folder string) {
	for _, candidate := range g.rules.Folders {
		if len(candidate) > len(folder) && paths.Within(path, candidate) {
			folder = candidate
		}
	}
	return folder
}

// byNames judges a path with no look at the files.
func (g *Guard) byNames(path string) place {
	root := g.folderOf(path)
	if root == "" {
		return place{}
	}
	names := strings.Split(fold(path), "/")
	p, last, frozenAt := place{zone: projectZone}, len(names)-1, 0
	for i := 1; i <= last; i++ {
		switch name, below := names[i], i > strings.Count(strings.TrimSuffix(root, "/"), "/"); {
		case name == ".git" && i == last:
			p.pinned = true
			if !paths.IsFolder(path) { // a pointer, or a new repository
				p.frozen = gitSettings
			}
			return p
		case name == ".git" && !slices.Contains(names[i+1:], ".git"):
			return inGitFolder(names[i+1:])
		case p.zone == dependencyZone:
		case below && g.skips(name):
			p.zone = dependencyZone
		case names[i-1] == "worktrees" && frozenAt == i-2 && p.frozen == harnessFolder: // a harness keeps checkouts among its settings
			p.frozen, p.pinned = "", i == last
		case p.frozen == "":
			p.frozen, frozenAt = frozenName(names[i-1], name), i
		}
	}
	if names[last] == ".profile" && filepath.Dir(path) == os.Getenv("HOME") { // elsewhere the name is an ordinary one
		p.frozen = startupFile
	}
	// With a HEAD, a child could make git take any folder for a repository with settings of its choice.
	if filepath.Base(path) == "HEAD" {
		p.frozen = gitSettings
	}
	if p.zone == projectZone {
		p.pinned, p.secret = p.pinned || holdsFrozen(names[last]), secretName(names[last-1], names[last])
		if g.matches(path) {
			p.secret = &chosen
		}
	}
	return p
}

// mayBeSecret rules out nearly every path at less cost than byNames.
func (g *Guard) mayBeSecret(folder, name string) bool {
	name = fold(name)
	return secretName(fold(filepath.Base(folder)), name) != nil || strings.HasPrefix(name, "config") || name == "fetch_head" || strings.Contains(fold(folder), "/logs") ||
		len(g.globs) > 0 && g.matches(folder+"/"+name)
}

// judge adds the findings to what the names say.
func (g *Guard) judge(path string) place {
	p := g.byNames(path)
	for _, index := range g.indexes {
		found := index.findings()
		if folder := innermost(slices.Values(found.gitFolders), path); folder != "" && p.zone < gitZone && len(folder) > len(innermost(maps.Keys(found.worktrees), path)) && path != folder {
			p = inGitFolder(strings.Split(fold(path[len(folder)+1:]), "/"))
		}
		if s := found.folded[fold(path)]; s != nil {
			p.secret = s
		}
		for frozen, what := range found.frozen {
			if paths.WithinFold(path, frozen) {
				p.frozen = what
			} else if paths.WithinFold(frozen, path) {
				p.pinned = true
			}
		}
	}
	return p
}

func innermost(folders iter.Seq[string], path string) (found string) {
	for folder := range folders {
		if len(folder) > len(found) && paths.WithinFold(path, folder) {
			found = folder
		}
	}
	return found
}

// Forbids says what a path is if it may not be read, or written. Otherwise it returns nothing.
func (g *Guard) Forbids(path string, write bool) (what string) {
	if !write && !g.mayBeSecret(filepath.Dir(path), filepath.Base(path)) &&
		!slices.ContainsFunc(g.indexes, func(x *index) bool { return x.findings().folded[fold(path)] != nil }) {
		return ""
	}
	p := g.judge(path)
	switch {
	case p.secret == nil && (p.frozen == "" || !write), g.opens(path, write):
		return ""
	case p.secret != nil && (!write || p.secret != &gitLog) && p.secret.isAt(path):
		return p.secret.what
	case write:
		return p.frozen
	}
	return ""
}

// opens reports whether a grant names exactly this file.
func (g *Guard) opens(path string, write bool) bool {
	return (slices.Contains(g.rules.Write, path) || !write && slices.Contains(g.rules.Read, path)) && !paths.IsFolder(path)
}

// Describe says what a file is that only a grant of its own opens. For any other it returns nothing.
func Describe(path string, patterns, folders []string, write bool) string {
	g := ofNames(Rules{Folders: append([]string{filepath.Dir(path)}, folders...), Patterns: patterns})
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return ""
	}
	p := g.byNames(path)
	switch private := p.secret != nil && p.secret.isAt(path); {
	case write && p.frozen != "":
		return p.frozen
	case private:
		return p.secret.what
	}
	return ""
}

// WouldForbid is [Guard.Forbids] for a path outside the guarded folders, were its folder one of them.
func (g *Guard) WouldForbid(path string, write bool) string {
	if g.folderOf(path) != "" {
		return ""
	}
	return Describe(path, g.rules.Patterns, nil, write)
}

// Why explains the refusal of what [Guard.Forbids] has described.
func Why(what string) string { return "it is " + what + ", and only a grant that names it opens it" }

// MayForbid reports whether path is frozen, or private for some content.
func (g *Guard) MayForbid(path string) bool {
	p := g.judge(path)
	return p.frozen != "" || p.secret != nil
}

// MayBePrivate reports whether a file at path is private for some content, whatever is there now.
func (g *Guard) MayBePrivate(path string) bool { return g.judge(path).secret != nil }

// A StandIn is what a child reads in place of a private file.
type StandIn struct {
	Content []byte
	// Quiet says that it serves as well as the file, and ForGit that it is one of git's own files.
	Quiet, ForGit bool
}

// StandIn returns a private file's stand-in, if it has one.
func (g *Guard) StandIn(path string) (StandIn, bool) {
	s := g.judge(path).secret
	if s == nil || s.standIn == nil {
		return StandIn{}, false
	}
	content, err := read(path)
	return StandIn{s.standIn(content), s.quiet, s == &gitConfig || s == &gitLog}, err == nil && len(content) < maxContent
}

// Pinned reports whether moving or replacing path would move or replace something frozen.
func (g *Guard) Pinned(path string) bool { return g.judge(path).pinned }

// InGit reports whether path lies in a git folder. A link there would have git write elsewhere.
func (g *Guard) InGit(path string) bool { return g.judge(path).zone >= gitZone }

// Alike reports whether the same names are guarded under two paths, so that a folder may move between them.
func (g *Guard) Alike(from, to string) bool { return g.judge(from).zone == g.judge(to).zone }

// Blocker returns a guarded path inside a folder that moving it would move, or make. There may be none.
func (g *Guard) Blocker(from, to string) (blocker string) {
	if g.folderOf(from) == "" {
		return ""
	}
	_ = filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		switch moved := to + path[len(from):]; {
		case err != nil && !isMissing(err), path != from && (g.Forbids(path, true) != "" || g.Forbids(path, false) != ""):
			blocker = path
		case path != from && g.Forbids(moved, true) != "" && (!entry.IsDir() || g.judge(moved).frozen != ""):
			blocker = moved
		case err == nil && entry.IsDir() && g.judge(path).zone == dependencyZone:
			return fs.SkipDir
		default:
			return nil
		}
		return fs.SkipAll
	})
	return blocker
}

// Found is what Landlock's rules must go around.
type Found struct {
	// Paths are the private files that exist, and the folders that could not be searched.
	Paths []string
	// StandIns says that programs need what [Guard.StandIn] gives for one of them.
	StandIns bool
	// Partial says that there may be more, since a folder is too large to follow, or on a network.
	Partial bool
}

// Found returns the private files as they were a moment ago.
func (g *Guard) Found() (all Found) {
	for _, index := range g.indexes {
		found := index.findings()
		all.Paths, all.Partial = append(all.Paths, found.closed...), all.Partial || found.partial
		for path, s := range found.private {
			if !g.opens(path, false) {
				all.Paths, all.StandIns = append(all.Paths, path), all.StandIns || s.quiet && g.folderOf(path) != ""
			}
		}
	}
	slices.Sort(all.Paths)
	all.Paths = slices.Compact(all.Paths)
	return all
}

// Watch calls changed whenever [Guard.Found] may have changed, until stop is called. It must not block.
func (g *Guard) Watch(changed func()) (stop func()) {
	for _, index := range g.indexes {
		index.subscribe(g, changed)
	}
	return func() {
		for _, index := range g.indexes {
			index.subscribe(g, nil)
		}
	}
}

// Covers reports whether anything under a folder is guarded.
func (g *Guard) Covers(folder string) bool {
	return slices.ContainsFunc(g.rules.Folders, func(root string) bool { return paths.Within(folder, root) || paths.Within(root, folder) })
}
