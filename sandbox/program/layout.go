package program

import (
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"paddock/sandbox/paths"
)

// addInstallation adds the tree that a package manager or installer put path in.
func (s *survey) addInstallation(path string) {
	if modules, ok := packageFolder(path); ok {
		s.addTree(modules)
		s.addNodeModules(modules)
		s.addLinked(installedPackage(path))
	}
	s.addSystemPackage(path)
	bin := filepath.Dir(path)
	if isBundle(bin, filepath.Base(path)) {
		s.addTree(bin)
	}
	if isDotnetRoot(bin) { // ~/.dotnet also holds the person's certificates and their keys
		s.addTrees(bin, "host shared sdk sdk-manifests packs templates metadata")
	}
	if filepath.Base(bin) != "bin" {
		return
	}
	switch prefix := filepath.Dir(bin); {
	case exists(prefix, "pyvenv.cfg"):
		s.addVenv(prefix)
	case isRuntime(prefix):
		s.addTree(prefix)
	}
}

// addSystemPackage adds the packages of Homebrew, Guix or a snap, which use each other by their full paths.
func (s *survey) addSystemPackage(path string) {
	if prefix, _, ok := strings.Cut(path, "/Cellar/"); ok && exists(prefix, "opt") {
		// Its var and the rest of its etc hold databases and their passwords.
		s.addTrees(prefix, "Cellar lib share etc/ld.so.cache etc/ca-certificates etc/openssl@3/openssl.cnf etc/fonts etc/gitconfig")
	} else if rest, ok := strings.CutPrefix(path, "/snap/"); ok {
		name, _, _ := strings.Cut(rest, "/")
		s.addTree("/snap/" + name)
	} else if strings.HasPrefix(path, "/gnu/store/") {
		s.addTree("/gnu/store")
	}
}

// isBundle reports whether dir is one application's, with the program of this name among its files.
func isBundle(dir, name string) bool {
	return exists(dir, strings.TrimSuffix(name, ".dll")+".runtimeconfig.json") || // .NET
		holdsAny(dir, "resources.pak", "libxul.so", "_internal/base_library.zip") // Chromium and Electron, Firefox, PyInstaller
}

// isRuntime reports whether prefix is one language's installation.
func isRuntime(prefix string) bool {
	return holdsAny(prefix,
		"conda-meta",
		"lib/python*/os.py",                           // pyenv, uv, a build from source
		"include/node/node.h", "lib/node_modules/npm", // nvm, fnm, a release archive
		"pkg/tool",    // GOROOT
		"lib/jvm.cfg", // a JDK or JRE
		"lib/*.jar",   // a Java application as Gradle or Maven packs it
		"lib/ruby", "lib/rustlib", "lib/php",
	)
}

// addProject adds the source project that a script belongs to, if any.
func (s *survey) addProject(script string) {
	if slices.ContainsFunc(s.trees, func(tree string) bool { return tree != script && paths.Within(script, tree) }) {
		return // installed, so the project around it is somebody else's
	}
	for dir := range ancestors(script) {
		if s.isShared(dir) {
			break
		}
		if holdsAny(dir, "package.json", "deno.json", "deno.jsonc") {
			s.addPackage(dir)
			return
		}
		if holdsAny(dir, "pyproject.toml", "setup.py", "requirements.txt", "Gemfile", "composer.json") {
			s.addTree(dir)
			return
		}
	}
	s.addSiblings(script)
}

// addSiblings adds the modules that a script outside any project loads from beside itself. It adds their
// folder, which Python must list, unless that holds much else.
func (s *survey) addSiblings(script string) {
	dir := filepath.Dir(script)
	for _, match := range imported().FindAllStringSubmatch(readHead(script), -1) {
		for name := range strings.SplitSeq(match[1]+match[2]+match[3], ",") {
			for _, ending := range []string{"", ".py", ".js", ".ts", ".rb", ".json"} {
				module := filepath.Join(dir, strings.TrimSpace(name)+ending)
				switch info, err := os.Lstat(module); {
				case err != nil || !paths.Within(module, dir) || info.Mode()&fs.ModeSymlink != 0 || slices.Contains(s.trees, module):
				case !s.isShared(dir):
					s.addTree(dir)
					return
				case hasCodeExtension(module) && info.Mode().IsRegular():
					s.addScript(module)
				}
			}
		}
	}
}

// imported matches a module's name in Python's two forms, and a relative one in JavaScript or Ruby.
var imported = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\s*import (\w+(?:, *\w+)*)|^\s*from (\w+)|(?:(?:require|import|from)[ (]*["']\./|require_relative ["'])([\w./-]+)`)
})

// addTrees adds the files and folders of dir with these names, which are between spaces.
func (s *survey) addTrees(dir, names string) {
	for name := range strings.FieldsSeq(names) {
		// A link by such a name must not open whatever it leads to.
		if path := realPath(filepath.Join(dir, name)); paths.Within(path, realPath(dir)) {
			s.addTree(path)
		}
	}
}

func holdsAny(dir string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return len(glob(dir, pattern)) > 0 })
}

// glob matches pattern under dir, whose own name is taken literally.
func glob(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // fails only for a malformed pattern
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

// ancestors yields the folders above path, nearest first.
func ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := filepath.Dir(path); dir != path && yield(dir); {
			path, dir = dir, filepath.Dir(dir)
		}
	}
}

func isRealDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
