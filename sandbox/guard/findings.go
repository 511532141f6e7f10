package guard

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"paddock/sandbox/paths"
)

// findings are what a look at the files adds to the rules about names. They may lie outside the folder searched.
type findings struct {
	private    map[string]*secret // those that exist
	folded     map[string]*secret // the same by their folded paths, once they are merged
	frozen     map[string]string  // what each is
	awaited    map[string]bool    // where links lead whose names are those of private files
	present    []string           // the files and folders with a frozen name
	closed     []string           // folders that could not be searched
	gitFolders []string
	worktrees  map[string]string // the git folder of each
	// partial says that not all of the folder is being followed.
	partial bool
}

func (f *findings) empty() bool {
	return len(f.private)+len(f.frozen)+len(f.awaited)+len(f.present)+len(f.closed)+len(f.gitFolders) == 0
}

func (f *findings) merge(other *findings) {
	for path, s := range other.private {
		f.private[path], f.folded[fold(path)] = s, s
	}
	maps.Copy(f.frozen, other.frozen)
	maps.Copy(f.awaited, other.awaited)
	f.closed = append(f.closed, other.closed...)
	f.gitFolders = append(f.gitFolders, other.gitFolders...)
	f.present = append(f.present, other.present...)
	maps.Copy(f.worktrees, other.worktrees)
}

func newFindings() *findings {
	return &findings{private: map[string]*secret{}, folded: map[string]*secret{}, frozen: map[string]string{}, awaited: map[string]bool{}, worktrees: map[string]string{}}
}

// hide adds a private file. If it is a link, that is the file to which it leads.
func (f *findings) hide(path string, s *secret) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return
	}
	// A link to a folder or to /dev/null must not take that from every child.
	if info, err := os.Stat(target); err == nil && (info.Mode().IsRegular() || target == path) {
		f.private[target] = s
	}
}

// freeze adds a path that need not exist, and whatever its links lead to.
func (f *findings) freeze(path, what string) {
	for _, name := range paths.WithTargets([]string{path}) {
		if name == path || !paths.Within(path, name) {
			f.frozen[name] = what
		}
	}
}

// examine returns what one entry of a guarded folder adds.
func (g *Guard) examine(path string) *findings {
	f := newFindings()
	info, err := os.Lstat(path)
	if err != nil {
		if !isMissing(err) {
			f.closed = []string{path}
		}
		return f
	}
	p, folder := g.byNames(path), filepath.Dir(path)
	switch filepath.Base(path) {
	case ".git":
		f.addWorktree(folder)
	case "HEAD":
		if _, err := os.Stat(folder + "/objects"); err == nil && p.frozen != "" {
			f.addGitFolder(folder, folder+"/.git")
			f.addLogs(folder)
		}
	case ".envrc":
		f.addDirenv(path)
	}
	if p.secret != nil && p.secret.isAt(path) {
		f.hide(path, p.secret)
	}
	if p.zone == projectZone && hasFrozenName(folder, filepath.Base(path)) {
		f.present = []string{path}
	}
	if info.Mode().Type() != fs.ModeSymlink {
		return f
	}
	if p.secret != nil {
		names := paths.WithTargets([]string{path})
		f.awaited[names[len(names)-1]] = true
	}
	if p.frozen != "" || p.pinned {
		f.addLinked(g, path, p.frozen)
	}
	return f
}

var (
	direnvSource = pattern(`(?m)^\s*(?:source_env(?:_if_exists)?|source|\.)\s+["']?([^\s"'$~;]+)`)
	direnvNix    = pattern(`(?m)^\s*use[ _](flake|nix|devenv)`)
)

// addDirenv freezes what an .envrc runs. direnv asks again only when the .envrc itself has changed.
func (f *findings) addDirenv(path string) {
	content, _ := read(path)
	var names []string
	for _, match := range direnvSource().FindAllSubmatch(content, -1) {
		names = append(names, string(match[1]))
	}
	if direnvNix().Match(content) {
		names = append(names, "flake.nix", "flake.lock", "shell.nix", "default.nix", "devenv.nix", "devenv.local.nix", "devenv.yaml")
	}
	for _, name := range names {
		// A folder stands for its .envrc, which is frozen by name.
		if file := from(filepath.Dir(path), name); !paths.IsFolder(file) {
			f.freeze(file, startupFile)
		}
	}
}

// addLinked adds what a link with a protected name leads to, under the names that the link gives it.
func (f *findings) addLinked(g *Guard, link, frozen string) {
	if frozen != "" {
		f.freeze(link, frozen)
	}
	entries, _ := os.ReadDir(link)
	for _, entry := range entries {
		path := filepath.Join(link, entry.Name())
		p := g.byNames(path)
		if p.frozen != "" && frozen == "" {
			f.freeze(path, p.frozen)
		}
		if p.secret != nil && p.secret.isAt(path) {
			f.hide(path, p.secret)
		}
	}
}

// surroundings returns what reaches into a folder from outside: the repository that
// it is part of, and the start-up files that a person has linked into their dotfiles.
func surroundings(root string) *findings {
	f := newFindings()
	for folder := root; ; folder = filepath.Dir(folder) {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			f.addWorktree(folder)
			break
		} else if folder == "/" {
			break
		}
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return f
	}
	for _, name := range []string{".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile", ".config/fish/config.fish"} {
		names := paths.WithTargets([]string{filepath.Join(home, name)})
		if slices.ContainsFunc(names, func(name string) bool { return paths.Within(name, root) }) {
			f.freeze(names[0], startupFile)
		}
	}
	return f
}
