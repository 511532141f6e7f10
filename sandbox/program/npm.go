package program

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// NpmProgram returns the program that "npx name" would run, if that package is
// installed in the current project or under an npm prefix on Path.
func (f Finder) NpmProgram(name string) (path string, installed bool) {
	var places [][2]string // a folder of packages, and the folder of their programs
	for dir := range ancestors(filepath.Join(f.Dir, "node_modules")) {
		places = append(places, [2]string{filepath.Join(dir, "node_modules"), filepath.Join(dir, "node_modules", ".bin")})
	}
	for _, bin := range f.searchPath() {
		places = append(places, [2]string{filepath.Join(bin, "..", "lib", "node_modules"), bin})
	}
	for _, place := range places {
		command := npmCommand(filepath.Join(place[0], name))
		if path := filepath.Join(place[1], command); command != "" && checkExecutable(path) == nil {
			return path, true
		}
	}
	return "", false
}

const maxPackageJSON = 32 << 20

// A packageJSON is the part of a package.json that says what runs.
type packageJSON struct {
	Bin any // one file, or files by the names of their programs

	Dependencies, DevDependencies, OptionalDependencies, PeerDependencies, Scripts map[string]any
}

// readPackage returns nothing for a package.json that npm could not use either.
func readPackage(dir string) (pkg packageJSON) {
	file := filepath.Join(dir, "package.json")
	if info, err := statFile(file); err == nil && info.Size() <= maxPackageJSON {
		text, _ := os.ReadFile(file)
		_ = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &pkg)
	}
	return pkg
}

// npmCommand returns the name of the only program of the package in dir, or else of the one called after it.
func npmCommand(dir string) string {
	bin := readPackage(dir).Bin
	if bin == nil {
		return ""
	}
	if programs, _ := bin.(map[string]any); len(programs) == 1 {
		return filepath.Base(slices.Collect(maps.Keys(programs))[0])
	}
	return filepath.Base(dir)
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

// installedPackage returns the package that holds a file under node_modules.
func installedPackage(path string) (dir string) {
	for dir = range ancestors(path) {
		if parent := filepath.Base(filepath.Dir(dir)); parent == "node_modules" || strings.HasPrefix(parent, "@") {
			break
		}
	}
	return dir
}

// addPackage adds a package's sources and what it loads.
func (s *survey) addPackage(dir string) {
	s.addTree(dir)
	s.addNodeModules(dir)
	s.addLinked(dir)
	for above := range ancestors(dir) {
		switch {
		case s.isShared(above) || !holdsAny(above, "package.json", "deno.json", "deno.jsonc"):
		case s.listsMonorepo:
			s.addTree(above)
		default:
			s.addTrees(above, "package.json tsconfig.json tsconfig.base.json pnpm-workspace.yaml")
		}
	}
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

// addLinked adds the dependencies of a package that are links to sources, as a monorepo or `npm link` makes them.
func (s *survey) addLinked(dir string) {
	if s.packages[dir] {
		return
	}
	s.packages[dir] = true
	pkg := readPackage(dir)
	for _, names := range []map[string]any{pkg.Dependencies, pkg.DevDependencies, pkg.OptionalDependencies, pkg.PeerDependencies} {
		for name := range names {
			source := findDependency(dir, name)
			if _, installed := packageFolder(source); source != "" && !installed && !s.packages[source] {
				s.addPackage(source)
			}
		}
	}
}

// findDependency returns the real folder of the package that Node would load by this name from dir, if there is one.
func findDependency(dir, name string) string {
	for above := range ancestors(filepath.Join(dir, "node_modules")) {
		if path := filepath.Join(above, "node_modules", name); filepath.IsLocal(name) && exists(path, "package.json") {
			return realPath(path)
		}
	}
	return ""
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
