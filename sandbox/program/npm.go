package program

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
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

// npmCommand returns the name of the only program of the package in dir, or else of the one called after it.
func npmCommand(dir string) string {
	var pkg struct {
		Bin any // one file, or files by the names of their programs
	}
	file := filepath.Join(dir, "package.json")
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxPackageJSON {
		return ""
	}
	text, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(text, &pkg) != nil || pkg.Bin == nil {
		return ""
	}
	if programs, _ := pkg.Bin.(map[string]any); len(programs) == 1 {
		return filepath.Base(slices.Collect(maps.Keys(programs))[0])
	}
	return filepath.Base(dir)
}
