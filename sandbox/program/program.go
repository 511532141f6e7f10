// Package program works out what a confined command must be able to read in
// order to run: the file itself, its interpreter and libraries, and the trees
// they were installed in. It runs nothing but the person's own version manager.
//
// Start at [Finder.Find].
package program

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// nixOSPrograms holds what other systems keep in /usr/bin.
const nixOSPrograms = "/run/current-system/sw/bin"

// A Program is a command as it was found, to be recorded at approval.
type Program struct {
	// Path is the file to execute. It may be a link, since a venv and a
	// multi-call binary both depend on the name they are started by.
	Path string `json:"path"`
	// Trees are the real files and folders it reads, beyond the system's.
	Trees []string `json:"trees,omitempty"`
	// PathDirs go first on the child's PATH, in this order.
	PathDirs []string `json:"pathDirs,omitempty"`
	// Env are the variables by which it finds its runtime, such as DOTNET_ROOT.
	Env []string `json:"env,omitempty"`
}

// SearchPath returns the PATH for a child whose programs have some PathDirs. The system's folders come last even if a program
// is in one, or sh in /usr/bin would put the system's node before the person's own.
func SearchPath(dirs []string) string {
	system := []string{"/usr/local/bin", "/usr/bin", "/bin"}
	var own []string
	for _, dir := range dirs {
		if !slices.Contains(own, dir) && !slices.Contains(system, dir) {
			own = append(own, dir)
		}
	}
	return strings.Join(append(own, system...), ":")
}

// Equal reports whether both run and read the same files.
func (p Program) Equal(other Program) bool {
	return p.Path == other.Path && slices.Equal(p.Trees, other.Trees) && slices.Equal(p.PathDirs, other.PathDirs) &&
		slices.Equal(p.Env, other.Env)
}

// Gone returns the program, or the folder of its interpreter, if that has been removed since it was found,
// as an upgrade removes an old version. One that is named within a package is not looked for.
func (p Program) Gone() string {
	for _, path := range append([]string{p.Path}, p.PathDirs...) {
		if filepath.IsAbs(path) && !exists(path) {
			return path
		}
	}
	return ""
}

// A Finder finds programs as the user's shell would.
type Finder struct {
	Path string // the user's PATH; relative entries are ignored
	Home string // the user's home folder
	Dir  string // the current folder
	// Environ is the user's environment, which says where some runtimes and libraries are.
	Environ []string
}

func (f Finder) getenv(name string) (value string) {
	for _, pair := range f.Environ {
		if rest, ok := strings.CutPrefix(pair, name+"="); ok {
			value = rest
		}
	}
	return value
}

// Find locates name, on Path unless it holds a slash, and follows its links,
// shims and interpreters.
func (f Finder) Find(name string) (Program, error) {
	path, err := f.locate(name, f.searchPath())
	if err != nil {
		return Program{}, err
	}
	s := f.newSurvey()
	if err := s.addProgram(path); err != nil {
		return Program{}, err
	}
	s.addPathDir(filepath.Dir(path))
	s.addRuntime(path)
	if exists(nixOSPrograms) {
		s.addPathDir(nixOSPrograms)
	}
	if target := realPath(path); isScript(target) {
		s.addProject(target)
	}
	if len(s.libraryDirs) > 0 {
		s.env = append(s.env, "LD_LIBRARY_PATH="+strings.Join(s.libraryDirs, ":"))
	}
	return Program{Path: path, Trees: s.result(), PathDirs: s.pathDirs, Env: s.env}, nil
}

// locate turns a command's name into an executable file in a real folder.
func (f Finder) locate(name string, dirs []string) (string, error) {
	if name == "" {
		return "", errors.New("the program's name is empty; give a name on your PATH or a full path")
	}
	if strings.Contains(name, "/") {
		path := inStableDir(f.expand(name))
		if err := checkExecutable(path); err != nil {
			return "", err
		}
		name, dirs = filepath.Base(path), append([]string{filepath.Dir(path)}, dirs...)
	}
	for _, dir := range dirs {
		if path := inStableDir(filepath.Join(dir, name)); checkExecutable(path) == nil {
			if path, err := f.behindShim(path); path != "" || err != nil {
				return path, err
			}
		}
	}
	if strings.ContainsAny(name, " \t") {
		return "", fmt.Errorf("program %q is not on your PATH; give its arguments apart from its name", name)
	}
	return "", fmt.Errorf("program %q is not on your PATH; install it, or give its full path", name)
}

func (f Finder) searchPath() []string {
	return slices.DeleteFunc(filepath.SplitList(f.Path), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// expand makes a path absolute as the shell would.
func (f Finder) expand(path string) string {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return filepath.Join(f.Home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(realPath(f.Dir), path)
}

func statFile(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist; install it, or correct the path", path)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file; name the program's own file", path)
	}
	return info, nil
}

func checkExecutable(path string) error {
	info, err := statFile(path)
	if err == nil && info.Mode()&0o111 == 0 {
		return fmt.Errorf("%s is not executable; run chmod +x on it, or put its interpreter first", path)
	}
	return err
}

// realPath resolves the links in path, if it exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

// inRealDir resolves the links in every part of path but the last.
func inRealDir(path string) string {
	dir, name := filepath.Split(path)
	return filepath.Join(realPath(dir), name)
}

// inStableDir is inRealDir, except that it keeps the name of a Nix or Guix
// profile: what that leads to is replaced at every change, and later deleted.
func inStableDir(path string) string {
	if resolved := inRealDir(path); !inStore(resolved) {
		return resolved
	}
	return path
}

func inStore(path string) bool {
	return strings.HasPrefix(path, "/nix/store/") || strings.HasPrefix(path, "/gnu/store/")
}

func exists(parts ...string) bool {
	_, err := os.Stat(filepath.Join(parts...))
	return err == nil
}
