package program

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// NpmProgram returns the program that "npx spec" would run, if that package is
// installed in the current project or under an npm prefix on Path. Whatever
// version is installed counts as the latest.
func (f Finder) NpmProgram(spec string) (path string, installed bool) {
	name, version := spec, "latest"
	if at := strings.LastIndex(spec, "@"); at > 0 {
		name, version = spec[:at], spec[at+1:]
	}
	var places [][2]string // a folder of packages, and the folder of their programs
	for dir := range ancestors(filepath.Join(f.Dir, "node_modules")) {
		places = append(places, [2]string{filepath.Join(dir, "node_modules"), filepath.Join(dir, "node_modules", ".bin")})
	}
	for _, bin := range f.searchPath() {
		places = append(places, [2]string{filepath.Join(bin, "..", "lib", "node_modules"), bin})
	}
	for _, place := range places {
		found, command := readNpmPackage(filepath.Join(place[0], name))
		path := filepath.Join(place[1], command)
		if (version == "latest" || version == found) && checkExecutable(path) == nil {
			return path, true
		}
	}
	return "", false
}

// readNpmPackage returns the version of the package in dir, and the name of
// its only program or else of the one called after it.
func readNpmPackage(dir string) (version, command string) {
	var pkg struct {
		Version string
		Bin     any // one file, or files by the names of their programs
	}
	text, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if err != nil || json.Unmarshal(text, &pkg) != nil || pkg.Bin == nil {
		return "", ""
	}
	if programs, _ := pkg.Bin.(map[string]any); len(programs) == 1 {
		return pkg.Version, filepath.Base(slices.Collect(maps.Keys(programs))[0])
	}
	return pkg.Version, filepath.Base(dir)
}
