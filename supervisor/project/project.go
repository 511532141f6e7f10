// Package project finds the project that a workspace belongs to.
//
// A project is a git repository with its subfolders and linked worktrees. Outside
// git it is a folder and what lies under it. Start with [Find].
package project

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest/bounded"
	"paddock/sandbox/paths"
)

// A Scope is where a decision holds: in one project, or [Everywhere].
type Scope struct {
	Root Path   `json:"root,omitempty"` // the project's top folder; of a repository, its main checkout
	ID   string `json:"id,omitempty"`   // that folder's identity, which a rename keeps
	Git  bool   `json:"git,omitzero"`
}

// Everywhere is the scope of a decision that is for all projects.
var Everywhere Scope

func (s Scope) String() string { return string(s.Root) }

// A Place is a workspace with all that surrounds it. The zero value is no workspace.
type Place struct {
	Workspace string // a real path
	Checkout  string // the top of the checkout that holds it; outside git, the workspace itself
	Project   Scope
	// GitDir and CommonDir are the checkout's git folder and its repository's, if the checkout
	// holds them, or is a worktree or a submodule that the repository knows.
	GitDir, CommonDir string
	// GitFiles are the files above the workspace that tell git about it, such as the checkout's .gitignore.
	GitFiles []string
	// Folders are those whose decisions may bear on the workspace, outermost first.
	Folders []Folder
}

// A Folder is one that a decision may have been made for.
type Folder struct {
	Scope
	// Top is what a path that is relative to that project starts from here. It is empty for a
	// folder around the repository or a home folder, from which only restrictions are inherited.
	Top string
}

// Find returns the place of a workspace. A repository that holds a home folder does not count,
// since a home folder that is kept in git is no project.
func Find(workspace string) Place {
	return find(workspace, 0)
}

// maxNesting ends a circle of worktrees that each lie in the other's repository.
const maxNesting = 8

func find(workspace string, nesting int) Place {
	if workspace == "" || nesting > maxNesting {
		return Place{}
	}
	p := Place{Workspace: workspace, Checkout: workspace}
	folders, root := ancestors(workspace), workspace
	homes := Homes()
	isWide := func(dir string) bool {
		return dir == "/" || slices.ContainsFunc(homes, func(home string) bool { return paths.Within(home, dir) })
	}
	for _, dir := range slices.Backward(folders) {
		if isWide(dir) {
			break
		}
		if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			p.Checkout, p.Project.Git = dir, true
			root = p.findGitDirs(info.IsDir())
			p.findGitFiles()
			break
		}
	}
	p.Project.Root, p.Project.ID = Path(root), identity(root)
	if p.Project.Git {
		p.Folders = append(p.around(nesting), Folder{p.Project, p.Checkout})
	}
	for _, dir := range folders {
		if p.Project.Git && (dir == root || !paths.Within(dir, p.Checkout)) {
			continue
		}
		folder := Folder{Scope{Root: Path(dir), ID: identity(dir)}, dir}
		if isWide(dir) && dir != workspace {
			folder.Top = ""
		}
		p.Folders = append(p.Folders, folder)
	}
	return p
}

// around returns the projects whose restrictions a repository inherits: those that hold its checkout or its main one.
func (p *Place) around(nesting int) (folders []Folder) {
	holders := []string{filepath.Dir(p.Checkout)}
	if root := p.Project.String(); root != p.Checkout {
		holders = append(holders, filepath.Dir(root))
	}
	for _, holder := range holders {
		for _, folder := range find(holder, nesting+1).Folders {
			if folder.Top = ""; !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
		}
	}
	// A worktree that was moved by hand is still its repository's, and git works in it.
	dir := follow(filepath.Join(p.Checkout, ".git"), "gitdir: ")
	if main, ok := strings.CutSuffix(filepath.Dir(dir), "/.git/worktrees"); ok && p.GitDir == "" && follow(filepath.Join(dir, "gitdir"), "") == "" {
		folders = append(folders, Folder{Scope: Scope{Root: Path(main), ID: identity(main)}})
	}
	return folders
}

// findGitDirs returns the root of the checkout's project. Any folder can hold a .git file that
// claims a repository, so the claim counts only if that repository points back at it.
func (p *Place) findGitDirs(isFolder bool) (root string) {
	entry := filepath.Join(p.Checkout, ".git")
	if isFolder {
		p.GitDir, p.CommonDir = entry, entry
		return p.Checkout
	}
	dir := follow(entry, "gitdir: ")
	if strings.Contains(dir, "/modules/") && submoduleCheckout(dir) == p.Checkout {
		p.GitDir, p.CommonDir = dir, dir
		return p.Checkout
	}
	if filepath.Base(filepath.Dir(dir)) != "worktrees" || follow(filepath.Join(dir, "gitdir"), "") != entry {
		return p.Checkout
	}
	common := filepath.Dir(filepath.Dir(dir))
	if _, err := os.Stat(filepath.Join(common, "objects")); err != nil {
		return p.Checkout
	}
	if p.GitDir, p.CommonDir = dir, common; filepath.Base(common) == ".git" {
		return filepath.Dir(common)
	}
	return common // a bare repository
}

// findGitFiles passes over links, by which a cloned repository could name any file.
func (p *Place) findGitFiles() {
	for dir := p.Workspace; dir != p.Checkout; {
		dir = filepath.Dir(dir)
		for _, name := range []string{".git", ".gitignore", ".gitattributes", ".gitmodules", ".mailmap"} {
			if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
				p.GitFiles = append(p.GitFiles, filepath.Join(dir, name))
			}
		}
	}
}

// submoduleCheckout returns the real path of the checkout that a submodule's git folder names, or nothing.
func submoduleCheckout(gitDir string) string {
	config := filepath.Join(gitDir, "config")
	if info, err := os.Lstat(config); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := bounded.ReadFile(config, 64<<10)
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), "worktree = "); ok { // as git writes it
			checkout, _ := filepath.EvalSymlinks(filepath.Join(gitDir, strings.Trim(value, `"`)))
			return checkout
		}
	}
	return ""
}

// follow returns the real path that one of git's pointer files names, or nothing.
func follow(file, prefix string) string {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := bounded.ReadFile(file, 4<<10) // a file that cannot be read points nowhere
	target, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if !ok {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	target, _ = filepath.EvalSymlinks(target)
	return target
}

// ancestors returns dir and every folder above it, outermost first.
func ancestors(dir string) []string {
	if parent := filepath.Dir(dir); parent != dir {
		return append(ancestors(parent), dir)
	}
	return []string{dir}
}

// A Path is a file's name, which need not be UTF-8. In JSON it is percent-encoded.
type Path string

// MarshalText implements [encoding.TextMarshaler].
func (p Path) MarshalText() ([]byte, error) {
	return []byte(strings.ReplaceAll(url.PathEscape(string(p)), "%2F", "/")), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Path) UnmarshalText(text []byte) error {
	path, err := url.PathUnescape(string(text))
	*p = Path(path)
	return err
}
