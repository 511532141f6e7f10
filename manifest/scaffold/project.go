package scaffold

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/manifest/needs"
)

// A Project is an existing MCP server, as far as its files tell.
type Project struct {
	Name        string   `json:"name"`
	Version     string   `json:"version,omitempty"`
	Description string   `json:"description,omitempty"`
	Setup       string   `json:"setup,omitempty"`   // a command line
	Command     []string `json:"command,omitempty"` // empty if its files do not say
	Hosts       []string `json:"hosts,omitempty"`   // those that its code names
	Secrets     []string `json:"secrets,omitempty"` // the variables that its code reads, and that are named like secrets

	noGoWork bool // Go would look for one above the package, where a build may not read
}

type projectKind struct {
	file string
	read func(dir string, text []byte) (Project, error)
}

func projectKinds() []projectKind {
	return []projectKind{{"go.mod", goProject}, {"pyproject.toml", pythonProject}, {"package.json", nodeProject}}
}

// IsProject reports whether dir holds a project of Node, Python or Go.
func IsProject(dir string) bool {
	return slices.ContainsFunc(projectKinds(), func(kind projectKind) bool { return firstFile(dir, kind.file) != "" })
}

// ReadProject runs nothing. Of a folder that is no project it reads only the code.
func ReadProject(dir string) (p Project, err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return p, fmt.Errorf("%s is not a folder; name the one that holds the server", dir)
	}
	// A project may have another language's file for its tools, so the first that names a command counts.
	for _, kind := range projectKinds() {
		if firstFile(dir, kind.file) != "" && len(p.Command) == 0 && err == nil {
			p, err = kind.read(dir, bytes.TrimPrefix(readSmall(filepath.Join(dir, kind.file)), []byte("\uFEFF")))
		}
	}
	p.Name = manifest.NormalName(path.Base(p.Name))
	p.readCode(dir)
	return p, err
}

func firstFile(dir string, names ...string) string {
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			return name
		}
	}
	return ""
}

func nodeProject(dir string, text []byte) (Project, error) {
	var file struct {
		Name, Version, Description, Main string
		Bin                              any
		Scripts                          map[string]string
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return Project{}, fmt.Errorf("package.json cannot be read: %w; correct it", err)
	}
	p := Project{Name: file.Name, Version: file.Version, Description: file.Description, Setup: "npm install"}
	switch firstFile(dir, "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml") {
	case "package-lock.json", "npm-shrinkwrap.json":
		p.Setup = "npm ci"
	case "pnpm-lock.yaml": // npm would ignore it, and install other versions
		p.Setup = "pnpm install --frozen-lockfile"
	}
	if file.Scripts["build"] != "" && !strings.Contains(file.Scripts["prepare"], "build") {
		p.Setup = fmt.Sprintf("sh -c '%s && %s run build'", p.Setup, strings.Fields(p.Setup)[0])
	}
	script, _ := file.Bin.(string)
	if bins, several := file.Bin.(map[string]any); several {
		name, _ := launcher.DefaultBin(text) // without one, the other keys may say
		script, _ = bins[name].(string)
	}
	// A start script counts if it is node with options, a file and arguments, and needs no shell.
	start := regexp.MustCompile(`^node((?: +--[\w-]+)*) +([\w./-]+\.[cm]?[jt]s|[\w.][\w./-]*$)((?: +[\w=./-]+)*)$`).FindStringSubmatch(file.Scripts["start"])
	var options, arguments []string
	if script == "" && start != nil {
		options, script, arguments = strings.Fields(start[1]), start[2], strings.Fields(start[3])
	}
	if script = cmp.Or(script, file.Main, firstFile(dir, "index.js", "server.js", "index.mjs", "server.mjs")); script != "" {
		p.Command = slices.Concat([]string{"node"}, options, []string{"${plugin}/" + path.Clean(script)}, arguments)
	}
	return p, nil
}

func pythonProject(dir string, text []byte) (Project, error) {
	var file struct {
		Project struct {
			Name, Version, Description string
			Scripts                    map[string]string
		}
	}
	if err := toml.Unmarshal(text, &file); err != nil {
		return Project{}, fmt.Errorf("pyproject.toml cannot be read: %w; correct it", err)
	}
	declared := file.Project
	p := Project{Name: declared.Name, Version: declared.Version, Description: declared.Description}
	run := func(what string) []string { return []string{"uv", "run", "--project", "${plugin}", what} }
	switch scripts, script := slices.Collect(maps.Keys(declared.Scripts)), firstFile(dir, "server.py", "main.py"); {
	case declared.Scripts[p.Name] != "":
		p.Command = run(p.Name)
	case len(scripts) == 1:
		p.Command = run(scripts[0])
	case script != "":
		p.Command = run("${plugin}/" + script)
	}
	return p, nil
}

func goProject(dir string, _ []byte) (Project, error) {
	main := "."
	if commands, _ := fs.Glob(os.DirFS(dir), "cmd/*/main.go"); len(commands) > 0 && firstFile(dir, "main.go") == "" {
		if len(commands) > 1 {
			return Project{}, nil
		}
		main = "./" + path.Dir(commands[0])
	}
	return Project{
		Setup: "go build -trimpath -buildvcs=false -o bin/server " + main, Command: []string{"bin/server"},
		noGoWork: firstFile(dir, "go.work") == "",
	}, nil
}

// readCode finds the hosts and secrets in the project's own source, leaving out its dependencies, products and tests.
func (p *Project) readCode(dir string) {
	address := regexp.MustCompile("[\"'`](https://[a-z0-9.-]+\\.[a-z]+(?::\\d+)?)[/?\"'`]")
	secret := regexp.MustCompile(`(?:\benv\.|(?:\benv|environ|environ\.get|[gG]etenv|LookupEnv)[\[(]["'])([A-Z0-9_]*(?:TOKEN|KEY|SECRET|PASSWORD))\b`)
	notSource := strings.Fields("node_modules vendor venv dist build test tests __tests__ testdata examples docs scripts")
	var hosts capability.Set
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".": // what cannot be read proposes nothing
		case entry.IsDir() && (entry.Name()[0] == '.' || slices.Contains(notSource, entry.Name())):
			return fs.SkipDir
		case entry.Type().IsRegular() && isSource(entry.Name()):
			code := string(readSmall(filepath.Join(dir, name)))
			for _, found := range address.FindAllStringSubmatch(code, maxFound) {
				hosts = hosts.With(needs.Hosts([]needs.Word{{Value: found[1]}})...)
			}
			for _, found := range secret.FindAllStringSubmatch(code, maxFound) {
				p.Secrets = append(p.Secrets, found[1])
			}
		}
		if len(hosts) >= maxFound {
			return fs.SkipAll
		}
		return nil
	})
	slices.Sort(p.Secrets)
	p.Hosts, p.Secrets = hosts.Hosts(), slices.Compact(p.Secrets)
}

// maxFound is more hosts or secrets than a person would want to weed out.
const maxFound = 20

func isSource(name string) bool {
	isTest := strings.HasPrefix(name, "test_") || strings.Contains(name, "_test.") || strings.Contains(name, ".test.") || strings.Contains(name, ".spec.")
	return !isTest && slices.Contains([]string{".ts", ".mts", ".js", ".mjs", ".cjs", ".py", ".go"}, path.Ext(name))
}
