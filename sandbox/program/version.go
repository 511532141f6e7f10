package program

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

// managedDir matches the programs' folder of one version of a tool: as mise and asdf lay it out, or as rbenv and its copies do.
var managedDir = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.*/installs/([^/]+)/[^/]+|.*/\.?(py|rb|nod)env/versions/[^/]+)/bin$`)
})

// toolNames has mise's name for a tool that another manager names otherwise.
var toolNames = map[string]string{"nodejs": "node", "nod": "node", "golang": "go", "py": "python", "rb": "ruby"}

// In returns the program with the versions that a workspace's files select, as far as the person has installed them.
// The manager is not asked: it would run unconfined, on files that a plugin may have written.
func (p Program) In(workspace string) Program {
	for _, dir := range p.PathDirs {
		match := managedDir().FindStringSubmatch(dir)
		if match == nil || workspace == "" {
			continue
		}
		approved, version := match[1], selectedVersion(workspace, match[2]+match[3])
		selected := installedVersion(filepath.Dir(approved), version)
		if filepath.Dir(selected) != filepath.Dir(approved) {
			continue // none is selected, or it is not one of the manager's
		}
		move := func(paths ...string) (moved []string) {
			for _, path := range paths {
				if rest, ok := strings.CutPrefix(path+"/", approved+"/"); ok {
					path = filepath.Join(selected, rest)
				}
				moved = append(moved, path)
			}
			return moved
		}
		if other := (Program{move(p.Path)[0], move(p.Trees...), move(p.PathDirs...), p.Env}); other.Gone() == "" {
			p = other
		}
	}
	return p
}

// installedVersion returns the real folder of a version, or else of the newest that starts so, as 22.1.0 does with 22.
func installedVersion(dir, version string) string {
	if longer := glob(dir, version+".*"); len(longer) > 0 && !exists(dir, version) {
		return realPath(slices.MaxFunc(longer, func(a, b string) int {
			return slices.CompareFunc(strings.Split(a, "."), strings.Split(b, "."), func(a, b string) int {
				return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
			})
		}))
	}
	return realPath(filepath.Join(dir, version))
}

// selectedVersion returns the version of a tool that the nearest file names, or nothing.
func selectedVersion(workspace, tool string) string {
	names := []string{tool, cmp.Or(toolNames[tool], tool)}
	for dir := range ancestors(filepath.Join(workspace, "file")) {
		for _, file := range []string{"mise.local.toml", ".mise.local.toml", "mise.toml", ".mise.toml", ".config/mise.toml"} {
			var config struct{ Tools map[string]any }
			_ = toml.Unmarshal([]byte(readHead(filepath.Join(dir, file))), &config) // a broken file selects nothing
			if version := firstVersion(config.Tools[names[1]]); version != "" {
				return version
			}
		}
		for line := range strings.Lines(readHead(filepath.Join(dir, ".tool-versions"))) {
			if words := strings.Fields(line); len(words) > 1 && slices.Contains(names, cmp.Or(toolNames[words[0]], words[0])) {
				return words[1]
			}
		}
		if words := strings.Fields(readHead(filepath.Join(dir, "."+names[1]+"-version"))); len(words) > 0 {
			return strings.TrimPrefix(words[0], "v")
		}
	}
	return ""
}

// firstVersion reads mise's three forms: a version, a list of them, and a table with options.
func firstVersion(value any) string {
	switch value := value.(type) {
	case []any:
		return firstVersion(append(value, nil)[0])
	case map[string]any:
		return firstVersion(value["version"])
	}
	version, _ := value.(string)
	return version
}
