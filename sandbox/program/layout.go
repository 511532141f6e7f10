package program

import (
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/sandbox/paths"
)

// addInstallation adds the tree that a package manager or installer put path in.
func (s *survey) addInstallation(path string) {
	if modules, ok := packageFolder(path); ok {
		s.addTree(modules)
		s.addNodeModules(modules)
	}
	bin := filepath.Dir(path)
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

// isRuntime reports whether prefix is one language's installation.
func isRuntime(prefix string) bool {
	return holdsAny(prefix,
		"conda-meta",
		"lib/python*/os.py",                           // pyenv, uv, a build from source
		"include/node/node.h", "lib/node_modules/npm", // nvm, fnm, a release archive
		"pkg/tool",    // GOROOT
		"lib/jvm.cfg", // a JDK or JRE
		"lib/ruby",
	)
}

// packageFolder returns the outermost folder of npm or pnpm packages above
// path. A package's dependencies lie beside it, not in it.
func packageFolder(path string) (folder string, ok bool) {
	for dir := range ancestors(path) {
		if name := filepath.Base(dir); name == "node_modules" || name == ".pnpm" {
			folder, ok = dir, true
		}
	}
	return folder, ok
}

// addNodeModules adds the folders that Node searches from path: a monorepo
// hoists its dependencies above each package.
func (s *survey) addNodeModules(path string) {
	for dir := range ancestors(path) {
		if modules := filepath.Join(dir, "node_modules"); isRealDir(modules) {
			s.addTree(modules)
		}
	}
}

// addProject adds the source project that a script belongs to, if any.
func (s *survey) addProject(script string) {
	if slices.ContainsFunc(s.trees, func(tree string) bool { return tree != script && paths.Within(script, tree) }) {
		return // installed, so the project around it is somebody else's
	}
	for dir := range ancestors(script) {
		if s.isShared(dir) {
			return
		}
		if holdsAny(dir, "package.json") {
			s.addNodeModules(dir)
		}
		if holdsAny(dir, "package.json", "pyproject.toml", "setup.py", "requirements.txt") {
			s.addTree(dir)
			return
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

// pnpmTarget returns the script that one of pnpm's shell launchers starts.
// They end in a line like: exec node "$basedir/../pkg/cli.js" "$@"
func pnpmTarget(launcher, text string) (string, bool) {
	const opening = `"$basedir/`
	end := strings.LastIndex(text, `" "$@"`)
	start := strings.LastIndex(text[:max(end, 0)], opening)
	if start < 0 || !strings.HasPrefix(text, "#!/bin/sh") {
		return "", false
	}
	script := inRealDir(filepath.Dir(launcher) + "/" + text[start+len(opening):end])
	_, installed := packageFolder(script)
	_, err := statFile(script)
	return script, installed && err == nil
}
