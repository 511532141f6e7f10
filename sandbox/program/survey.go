package program

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"paddock/sandbox/paths"
)

// maxInterpreters ends a ring of scripts that name each other.
const maxInterpreters = 8

// A survey gathers what one program needs.
type survey struct {
	Finder
	trees        []string
	pathDirs     []string
	libraryDirs  []string // those of the person's LD_LIBRARY_PATH that are used
	env          []string
	venvs        []string
	objects      map[string]bool // ELF files that were read
	packages     map[string]bool // npm packages whose links were followed
	interpreters int
	// listsMonorepo is set for Bun and Deno, which find a package by listing every folder on the way to it.
	listsMonorepo bool
}

func (f Finder) newSurvey() *survey {
	return &survey{Finder: f, objects: map[string]bool{}, packages: map[string]bool{}}
}

// addProgram adds an executable file and whatever runs it.
func (s *survey) addProgram(path string) error {
	target := s.addFile(path)
	head := readHead(target)
	s.listsMonorepo = s.listsMonorepo || isNamed(path, "bun deno")
	if err := checkPackaging(path, target, head); err != nil {
		return err
	}
	if script, ok := pnpmTarget(target, head); ok {
		target = s.addFile(script)
		head = readHead(target)
	}
	line, err := parseShebang(head)
	if err != nil {
		return fmt.Errorf("%s: %w", target, err)
	}
	if line.interpreter == "" {
		s.addLibraries(target, nil)
		s.addUserSite(path)
		return nil
	}
	if s.interpreters++; s.interpreters > maxInterpreters {
		return fmt.Errorf("%s: its #! line leads through more than %d scripts; name a real interpreter there", target, maxInterpreters)
	}
	interpreter, err := s.locateInterpreter(line, filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("the interpreter of %s: %w", path, err)
	}
	return s.addProgram(interpreter)
}

// locateInterpreter finds the interpreter of a script that was found in dir.
func (s *survey) locateInterpreter(line shebang, dir string) (string, error) {
	dirs := s.searchPath()
	// A script named by its full path, as under nvm, goes with the interpreter beside it.
	if !slices.ContainsFunc(dirs, func(entry string) bool { return realPath(entry) == realPath(dir) }) {
		dirs = slices.Insert(dirs, 0, dir)
	}
	path, err := s.locate(line.interpreter, dirs)
	if err == nil && line.searched {
		s.addPathDir(filepath.Dir(path))
	}
	return path, err
}

// addFile adds the trees along a chain of links that is known to end, and
// returns the file at its end.
func (s *survey) addFile(path string) string {
	for {
		path = inRealDir(path)
		s.addInstallation(path)
		next, err := os.Readlink(path)
		if err != nil {
			s.addTree(path)
			return path
		}
		if !filepath.IsAbs(next) {
			next = filepath.Dir(path) + "/" + next // Join would drop a link that precedes ".."
		}
		path = next
	}
}

func (s *survey) addPathDir(dir string) {
	if !slices.Contains(s.pathDirs, dir) {
		s.pathDirs = append(s.pathDirs, dir)
	}
}

func (s *survey) addTree(path string) {
	if path = realPath(path); exists(path) && !IsSystem(path) && !s.isShared(path) {
		s.trees = append(s.trees, path)
	}
}

// result returns the trees in order, without those that another holds.
func (s *survey) result() []string {
	slices.Sort(s.trees)
	var outer []string
	for _, tree := range s.trees {
		if !slices.ContainsFunc(outer, func(dir string) bool { return paths.Within(tree, dir) }) {
			outer = append(outer, tree)
		}
	}
	return outer
}

// isShared reports whether dir holds much besides programs, whatever has been
// installed or unpacked into it.
func (f Finder) isShared(dir string) bool {
	home := realPath(f.Home)
	if paths.Within(home, dir) || filepath.Dir(dir) == "/home" {
		return true
	}
	if slices.Contains([]string{"/", "/home", "/root", "/tmp", "/var", "/var/tmp", "/opt", "/srv", "/mnt", "/media", "/run", "/dev/shm"}, dir) {
		return true
	}
	personal := []string{".local", ".local/bin", ".local/share", ".local/state", ".config", ".cache", ".local/lib", ".cargo", "bin", "lib", "Desktop", "Documents", "Downloads"}
	return slices.ContainsFunc(personal, func(name string) bool { return realPath(filepath.Join(home, name)) == dir })
}

// IsSystem reports whether every child can read path anyway.
func IsSystem(path string) bool {
	system := []string{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/nix/store"}
	return slices.ContainsFunc(system, func(dir string) bool { return paths.Within(path, dir) })
}
