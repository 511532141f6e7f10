// Package program works out what a confined command must be able to read in
// order to run: the file itself, its interpreter, and the trees they were
// installed in. It only reads the file system and never runs anything.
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

// A Program is a command as it was found, to be recorded at approval.
type Program struct {
	// Path is the file to execute. It may be a link, since a venv and a
	// multi-call binary both depend on the name they are started by.
	Path string `json:"path"`
	// Trees are the real files and folders it reads, beyond the system's.
	Trees []string `json:"trees,omitempty"`
	// PathDirs go first on the child's PATH, in this order.
	PathDirs []string `json:"pathDirs,omitempty"`
}

// Equal reports whether both run and read the same files.
func (p Program) Equal(other Program) bool {
	return p.Path == other.Path && slices.Equal(p.Trees, other.Trees) && slices.Equal(p.PathDirs, other.PathDirs)
}

// A Finder finds programs as the user's shell would.
type Finder struct {
	Path string // the user's PATH; relative entries are ignored
	Home string // the user's home folder
	Dir  string // the current folder
}

// Find locates name, on Path unless it holds a slash, and follows its links,
// shims and interpreters.
func (f Finder) Find(name string) (Program, error) {
	path, err := f.locate(name, f.searchPath())
	if err != nil {
		return Program{}, err
	}
	s := &survey{Finder: f}
	if err := s.addProgram(path); err != nil {
		return Program{}, err
	}
	s.addPathDir(filepath.Dir(path))
	s.addCompanion(path)
	if target := realPath(path); isScript(target) {
		s.addProject(target)
	}
	return Program{Path: path, Trees: s.result(), PathDirs: s.pathDirs}, nil
}

// Script returns what an interpreter must read to run the file at path, as in
// "node path": the package or project around it, or else the file alone.
func (f Finder) Script(path string) ([]string, error) {
	path = f.absolute(path)
	if _, err := statFile(path); err != nil {
		return nil, err
	}
	s := &survey{Finder: f}
	s.addProject(s.addFile(path))
	return s.result(), nil
}

// locate turns a command's name into an executable file in a real folder.
func (f Finder) locate(name string, dirs []string) (string, error) {
	if name == "" {
		return "", errors.New("the program's name is empty; give a name on your PATH or a full path")
	}
	if strings.Contains(name, "/") {
		path := f.absolute(name)
		if err := checkExecutable(path); err != nil {
			return "", err
		}
		if !isPyenvShim(path) {
			return path, nil
		}
		name, dirs = filepath.Base(path), append([]string{filepath.Dir(path)}, dirs...)
	}
	for _, dir := range dirs {
		path := inRealDir(filepath.Join(dir, name))
		if isPyenvShim(path) {
			path = f.behindPyenvShim(path)
		}
		if checkExecutable(path) == nil {
			return path, nil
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

func (f Finder) absolute(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(f.Home, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(realPath(f.Dir), path)
	}
	return inRealDir(path)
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

func exists(parts ...string) bool {
	_, err := os.Stat(filepath.Join(parts...))
	return err == nil
}
