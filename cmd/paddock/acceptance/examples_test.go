package acceptance

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"paddock/capability"
	"paddock/manifest"
)

// example returns the folder of an example plugin.
func example(t *testing.T, name string) string {
	t.Helper()
	dir, err := filepath.Abs(filepath.Join("../../../examples", name))
	check(t, err)
	return dir
}

var coldSetup = flag.Bool("cold", false, "build the example modules and the Go starters through their [setup], which starts from an empty build cache")

// building lets the second build of an example find the first in Go's cache.
var building sync.Mutex

// builtExample returns a copy of an example that is built already.
func (m *machine) builtExample(name string) string {
	m.t.Helper()
	dir := m.path("~/" + name)
	check(m.t, os.CopyFS(dir, os.DirFS(example(m.t, name))))
	m.prebuild(dir)
	return dir
}

// prebuild runs the command of a plugin's [setup] with this machine's build cache, and takes that table out of its manifest.
func (m *machine) prebuild(dir string) {
	m.t.Helper()
	if testing.Short() {
		m.t.Skip("Go's cache may be empty")
	}
	plugin, err := manifest.Load(dir)
	check(m.t, err)
	build := exec.Command(need(m.t, plugin.Setup.Run[0]), plugin.Setup.Run[1:]...)
	build.Dir, build.Env, build.Stderr = dir, os.Environ(), m.t.Output()
	for key, value := range plugin.Setup.Env {
		build.Env = append(build.Env, key+"="+value)
	}
	building.Lock()
	defer building.Unlock()
	check(m.t, build.Run())
	text, err := os.ReadFile(filepath.Join(dir, "plugin.toml"))
	check(m.t, err)
	check(m.t, os.WriteFile(filepath.Join(dir, "plugin.toml"), regexp.MustCompile(`\[setup\]\n(.+\n)+`).ReplaceAll(text, nil), 0o644))
}

func TestEveryExamplePassesItsTests(t *testing.T) {
	slow(t)
	manifests, err := filepath.Glob(example(t, "*/plugin.toml"))
	if err != nil || len(manifests) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	for _, file := range manifests {
		dir := filepath.Dir(file)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			plugin, err := manifest.Load(dir)
			check(t, err)
			if len(plugin.Tests) == 0 {
				t.Error("it has no [[tests]]")
			}
			for _, capability := range plugin.Allow {
				if program, ok := capability.Program(); ok && !strings.Contains(program, "/") {
					need(t, program)
				}
			}
			m := newMachine(t)
			if plugin.HasModule() && !*coldSetup {
				dir = m.builtExample(plugin.Name)
			}
			// Go looks for these files above the package, and a confined build cannot read them.
			m.env = append(m.env, "TMPDIR="+filepath.Dir(m.write("~/tmp/go.mod", "module outer\n")))
			m.write("~/tmp/go.work", "go 1.24\n")
			args := []string{"test", dir}
			for _, capability := range map[string][]string{"alerts": {"agents:write"}, "handoff": {"agents:read", "setup:read"}}[plugin.Name] {
				args = append(args, "--allow", capability)
			}
			m.paddock(args...)
		})
	}
}

func TestTheExamplesUseEveryCapability(t *testing.T) {
	manifests, err := filepath.Glob(example(t, "*/plugin.toml"))
	check(t, err)
	var used capability.Set
	for _, file := range manifests {
		plugin, err := manifest.Load(filepath.Dir(file))
		check(t, err)
		used = used.With(plugin.Allow...)
	}
	for _, row := range capability.Table() {
		sentence := regexp.MustCompile(regexp.MustCompile(`PROGRAM|HOST|PORT|PATH`).ReplaceAllString(regexp.QuoteMeta(row.Sentence), ".+"))
		if !slices.ContainsFunc(used, func(c capability.Capability) bool { return sentence.MatchString(c.Sentence(capability.Details{})) }) {
			t.Errorf("no example uses %s", row.Syntax)
		}
	}
}

func TestTodosInAWorkspace(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("my notes/plan.md", "intro\r\n<!-- FIXME: décor -->\r\nTODOS is no marker\r\n")
	m.write("node_modules/left/index.js", "// TODO: not ours\n")
	m.paddock("install", example(t, "todos"))
	m.paddock("approve", "todos", "--all")

	got := m.serve().call("plugin_todos_list", object{})
	if want := "my notes/plan.md:2: FIXME: décor -->"; got.failed || strings.TrimSpace(got.text) != want {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func TestNotesOutlastTheSession(t *testing.T) {
	t.Parallel()
	need(t, "node")
	m := newMachine(t)
	m.paddock("install", example(t, "notes"))
	m.paddock("approve", "notes", "--all")

	first := m.serve()
	first.call("plugin_notes_save", object{"title": "Build", "text": "one\u2028two"}).wantSuccess(t)
	check(t, first.Close())
	m.serve().call("plugin_notes_search", object{"words": "build"}).wantSuccess(t, "one\u2028two")
}
