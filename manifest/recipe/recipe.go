// Package recipe knows what well-known MCP servers need in order to work confined. The facts are in recipes.toml.
//
// Start with [For], then [Recipe.Apply].
package recipe

import (
	_ "embed" // the recipes
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/manifest/secret"
)

// A Recipe is for one server. A value in angle brackets is a fact of the machine or a file in the person's home, and
// what lacks its fact is left out.
type Recipe struct {
	Package string // as npx is given it
	Program string // as it is installed, if that name is its alone
	Checked string // the release that did its job with this recipe

	Workspace bool           // without this it does not see the workspace
	Stateful  bool           // it must not be stopped for being idle
	MemoryMB  int            `toml:"memory_mb"`
	Hosts     []string       // one may hold $NAME, for the value of a variable in the server's entry
	Allow     capability.Set // whatever else it needs for its main job
	Exec      []string
	Read      []string
	Env       map[string]string
	Secrets   []string // variables that it can do without
	Bound     []string // variables and flags whose secrets it sends only to Hosts, and where a stand-in is swapped
	Flags     []Flag
	Store     Store

	Unfit map[string]string // flags with which it cannot be confined, and why
	Note  string            // to follow its name
}

// A Flag is added to a command that has neither it nor one of Unless.
type Flag struct{ Add, Unless []string }

// A Store is the one file in which a server keeps its data.
type Store struct {
	Variable string // that names it
	// Beside is what it may be called in the server's own folder, if that is where a relative name leads.
	Beside []string
}

//go:embed recipes.toml
var source string

// All returns every recipe.
var All = sync.OnceValue(func() []Recipe {
	var file struct{ Recipe []Recipe }
	if err := toml.NewDecoder(strings.NewReader(source)).DisallowUnknownFields().Decode(&file); err != nil {
		panic(err) // the tests read it too
	}
	return file.Recipe
})

// For returns the recipe for a command, or nil.
func For(command string, args []string) *Recipe {
	matches := func(r Recipe) bool {
		// "node …/node_modules/PACKAGE/…" is as common as the program's own name.
		return path.Base(command) == r.Program ||
			r.Package != "" && len(args) > 0 && path.Base(command) == "node" && strings.Contains(args[0], "/node_modules/"+r.Package+"/")
	}
	if launch, _ := launcher.Recognize(append([]string{command}, args...)); launch != nil {
		matches = func(r Recipe) bool {
			return launch.Ecosystem == launcher.NPM && len(launch.Packages) == 1 && r.isPackage(launch.Packages[0])
		}
	}
	if i := slices.IndexFunc(All(), matches); i >= 0 {
		return &All()[i]
	}
	return nil
}

// isPackage accepts a version, but not an alias or a URL, which would be another's code under the same name.
func (r *Recipe) isPackage(spec string) bool {
	version, ok := strings.CutPrefix(spec, r.Package+"@")
	return spec == r.Package || r.Package != "" && ok && !strings.ContainsAny(version, ":/")
}

// Check says why the server cannot be confined with these arguments, if that is so.
func (r *Recipe) Check(args []string) error {
	for flag, why := range r.Unfit {
		if hasFlag(args, flag) {
			return fmt.Errorf("with %s it %s; take that flag out to confine it", flag, why)
		}
	}
	return nil
}

func hasFlag(args []string, flags ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains(flags, name)
	})
}

// Apply completes a plugin whose one server is the recipe's. What the plugin says already stays.
// fact returns a fact of the machine, or nothing if it has none by that name.
func (r *Recipe) Apply(p *manifest.Plugin, fact func(name string) string) {
	fill := func(text string) string {
		if name, ok := strings.CutPrefix(text, "<"); ok {
			return fact(strings.TrimSuffix(name, ">"))
		}
		return text
	}
	server := &p.Servers[0]
	p.Recipe = true
	r.addFlags(server, fill)
	r.addEnv(p, fill)
	p.Allow = p.Allow.With(r.Allow...).With(r.hosts(server.Env)...)
	for _, program := range fillAll(r.Exec, fill) {
		p.Allow = p.Allow.With(capability.Exec(program))
	}
	for _, folder := range fillAll(r.Read, fill) {
		p.Allow = p.Allow.With(capability.ReadPath(folder))
	}
	if r.Store.InWorkspace(server.Env) {
		p.Allow = p.Allow.With(capability.WriteWorkspace)
	}
	if !r.Workspace && !p.Allow.Has(capability.ReadWorkspace) && !p.Allow.Has(capability.WriteWorkspace) && !mentions(server, "${workspace}") {
		server.NoWorkspace = true
	}
	if r.Stateful && server.IdleMinutes == nil {
		server.IdleMinutes = new(0)
	}
	if p.Limits.MemoryMB == 0 {
		p.Limits.MemoryMB = r.MemoryMB
	}
}

// Bind ties the secrets of a plugin that it was applied to to the recipe's hosts, so that the server gets stand-ins.
// named are the hosts that the entry names. If one is not the recipe's, as for a service that
// the person hosts, the secrets may be meant for that, and the server holds them.
func (r *Recipe) Bind(p *manifest.Plugin, named []string) {
	server := p.Servers[0]
	hosts := r.hosts(server.Env)
	if slices.ContainsFunc(named, func(host string) bool { return !hosts.CoversHost(host) }) {
		return
	}
	var values []string
	for _, name := range r.Bound {
		values = append(values, server.Env[name])
	}
	for _, arg := range secret.Arguments(server.Args) {
		if slices.Contains(r.Bound, arg.Label) {
			values = append(values, arg.Value)
		}
	}
	keys := manifest.SettingsUsed(values...)
	for i, setting := range p.Settings {
		if setting.Type == manifest.TypeSecret && slices.Contains(keys, setting.Key) {
			p.Settings[i].Hosts = hosts.Hosts()
		}
	}
}

// hosts leaves out a host whose variable is not set, or holds more than a part of a name.
func (r *Recipe) hosts(env map[string]string) (hosts capability.Set) {
	for _, pattern := range r.Hosts {
		host := os.Expand(pattern, func(name string) string {
			if value := env[name]; value != "" && !strings.ContainsAny(value, "*:") {
				return value
			}
			return "?"
		})
		if c, err := capability.Parse(string(capability.Net(host))); err == nil {
			hosts = hosts.With(c)
		}
	}
	return hosts
}

func fillAll(texts []string, fill func(string) string) (filled []string) {
	for _, text := range texts {
		if text = fill(text); text != "" {
			filled = append(filled, text)
		}
	}
	return filled
}

func (r *Recipe) addFlags(server *manifest.Server, fill func(string) string) {
	for _, flag := range r.Flags {
		words := fillAll(flag.Add, fill)
		if len(words) == len(flag.Add) && !slices.Contains(server.Args, words[0]) && !hasFlag(server.Args, words[0]) && !hasFlag(server.Args, flag.Unless...) {
			server.Args = slices.Concat(server.Args, words)
		}
	}
}

func (r *Recipe) addEnv(p *manifest.Plugin, fill func(string) string) {
	env := map[string]string{}
	for name, value := range r.Env {
		if value = fill(value); value != "" {
			env[name] = value
		}
	}
	for _, name := range r.Secrets {
		_, declared := p.Setting(name)
		if _, set := p.Servers[0].Env[name]; !set && !declared {
			env[name] = manifest.SettingVariable(name)
			p.Settings = append(p.Settings, manifest.Setting{Key: name, Type: manifest.TypeSecret})
		}
	}
	if maps.Copy(env, p.Servers[0].Env); len(env) > 0 {
		p.Servers[0].Env = env
	}
}

func mentions(server *manifest.Server, text string) bool {
	return slices.ContainsFunc(server.Texts(), func(word string) bool { return strings.Contains(word, text) })
}

// InWorkspace reports whether an environment puts the file in the workspace.
func (s Store) InWorkspace(env map[string]string) bool {
	file := env[s.Variable]
	return strings.HasPrefix(file, "${workspace}") || file != "" && len(s.Beside) == 0 && !strings.ContainsAny(file[:1], "/~$")
}
