package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/manifest/needs"
	"paddock/sandbox/program"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
	"paddock/supervisor/state"
)

// addedServer is the name of the one child of a plugin that was added as a command.
const addedServer = "server"

// An Addition is an existing MCP server that is to become a plugin.
type Addition struct {
	Name     string
	Server   manifest.Server    // its Name and Network are filled in
	Allow    capability.Set     // beyond its tools, program and path arguments
	Secrets  []string           // the environment names whose values are secrets
	Settings []manifest.Setting // others that the server's words refer to
	Limits   manifest.Limits
	For      project.Place // enable it only in this project
	Imported string        // see [plugin.Record]
	From     string        // the folder that relative paths start in, if not the current one
	NoRecipe bool
	// Values are those of its settings and secrets, where they are known. Add reads them for hosts, and stores none.
	Values map[string]string
}

// Add installs a server from its command line, and does not run it.
func Add(ctx context.Context, s *state.State, a Addition) (*plugin.Plugin, error) {
	m, err := a.Manifest(s)
	if err != nil {
		return nil, err
	}
	return register(ctx, s, &plugin.Version{Manifest: m}, InstallOptions{For: a.For, Imported: a.Imported}, nil)
}

// Manifest returns the plugin that [Add] would make.
func (a Addition) Manifest(s *state.State) (*manifest.Plugin, error) {
	if err := a.check(); err != nil {
		return nil, err
	} else if a.Server.IsRemote() {
		return a.remoteManifest(s)
	}
	finder, recipe := state.FinderIn(a.From), a.Recipe()
	server := a.Server
	server.Name = addedServer
	server.Network = manifest.Network{Any: a.Allow.Has(capability.NetAny), Hosts: a.Allow.Hosts()}
	pointAtCopies(&server)
	resolveNpx(finder, &server)
	if strings.Contains(server.Command, "/") {
		server.Command = state.AbsoluteFrom(finder.Dir, server.Command)
	}
	if _, err := finder.Find(server.Command); err != nil {
		return nil, err
	}
	var paths capability.Set
	server.Args, paths = pathArguments(s, finder, server.Command, server.Args, a.Allow)
	paths = paths.With(modulePaths(s, server.Env)...)
	m := &manifest.Plugin{
		Name: a.Name, Limits: a.Limits,
		Allow:    capability.Set{capability.AgentsTools, capability.Exec(server.Command)}.With(paths...).With(a.Allow...),
		Settings: append(declareSecrets(&server, a.Secrets), a.Settings...),
	}
	m.Servers = []manifest.Server{server}
	if recipe != nil {
		if err := recipe.Check(server.Args); err != nil {
			return nil, fmt.Errorf("%s: %w", a.Name, err)
		}
		recipe.Apply(m, machineFact)
	}
	words := wordsOf(m, a.Values)
	m.Allow = withWrites(m.Allow, a.named(s, words))
	if m.Servers[0].Network.Hosts = m.Allow.Hosts(); recipe != nil {
		recipe.Bind(m, m.Allow.With(needs.Hosts(words)...).Hosts())
	}
	if named, guessed := loginsOf(m, words); len(named)+len(guessed) > 0 {
		m.Servers[0].SharedHome = true // or the copy would be there in one workspace only
	}
	if m = InProject(m, a.For); !a.Server.NoWorkspace {
		askForWorkspace(m, !m.Servers[0].NoWorkspace && (recipe != nil || !isService(m, words, finder.Dir)))
	}
	if err := m.Validate(); err != nil {
		return nil, err
	}
	for _, c := range a.Allow {
		if err := checkGrantable(s, c, a.For); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// withWrites joins two sets, without the reads that a write of the same path makes needless.
func withWrites(set, more capability.Set) capability.Set {
	return slices.DeleteFunc(set.With(more...), func(c capability.Capability) bool {
		path, write, ok := c.Path()
		return ok && !write && more.Has(capability.WritePath(path))
	})
}

// ErrBadCommand is in the error of an addition that was typed wrongly.
var ErrBadCommand = errors.New("the server cannot be added")

func (a Addition) check() error {
	if source.IsURL(a.Server.Command) {
		return fmt.Errorf("%w: give a remote server's address with --url", ErrBadCommand)
	}
	if key, _, assigns := strings.Cut(a.Server.Command, "="); assigns && !strings.ContainsAny(key, "/ -") {
		return fmt.Errorf("%w: no shell runs the command; pass --env %s=VALUE or --secret %[2]s before the --", ErrBadCommand, key)
	}
	for _, key := range a.Secrets {
		if key, _, valued := strings.Cut(key, "="); valued {
			return fmt.Errorf("%w: a secret cannot be an argument, because other programs could read it; give only the name, %s, and its value when asked", ErrBadCommand, key)
		}
	}
	return nil
}

// declareSecrets makes a setting of each key, and passes it in the environment
// unless the command already says where it goes.
func declareSecrets(server *manifest.Server, keys []string) []manifest.Setting {
	placed := manifest.SettingsUsed(server.Texts()...)
	server.Env = maps.Clone(server.Env)
	var settings []manifest.Setting
	for _, key := range keys {
		settings = append(settings, manifest.Setting{Key: key, Type: manifest.TypeSecret, Required: true})
		if !slices.Contains(placed, key) {
			nilmap.Set(&server.Env, key, manifest.SettingVariable(key))
		}
	}
	return settings
}

// pathArguments makes the paths among a command's arguments absolute, and
// proposes to let it read them and run the runtimes that they name.
func pathArguments(s *state.State, finder program.Finder, command string, args []string, allowed capability.Set) ([]string, capability.Set) {
	var proposed capability.Set
	if launch, _ := launcher.Recognize(append([]string{command}, args...)); launch != nil && filepath.IsAbs(launch.Dir) {
		finder.Dir = launch.Dir // uv's --directory
	}
	args, reads := finder.Arguments(command, args)
	for _, path := range reads {
		if read := capability.ReadPath(path); !allowed.Has(capability.WritePath(path)) && checkGrantable(s, read, project.Place{}) == nil {
			proposed = proposed.With(read)
		}
	}
	for _, name := range finder.Started(command, args) {
		proposed = proposed.With(capability.Exec(name))
	}
	return args, proposed
}

// modulePaths proposes to let a server read the folders in which its variables tell its runtime to look for code.
func modulePaths(s *state.State, env map[string]string) (reads capability.Set) {
	for _, name := range []string{"PYTHONPATH", "NODE_PATH", "RUBYLIB"} {
		for _, path := range filepath.SplitList(env[name]) {
			if read := capability.ReadPath(path); existing(path) != "" && checkGrantable(s, read, project.Place{}) == nil {
				reads = reads.With(read)
			}
		}
	}
	return reads
}

// resolveNpx replaces a plain npx command with the person's own installed copy
// of its package, which is what npx would run. Any other becomes a [Build], as
// does one that names a version or a tag: the copy may not be that, or stay so.
func resolveNpx(finder program.Finder, server *manifest.Server) {
	plain := []string{"-y", "--yes", "-q", "--quiet", "--no", "--no-install", "--"}
	i := slices.IndexFunc(server.Args, func(arg string) bool { return !slices.Contains(plain, arg) })
	if filepath.Base(server.Command) != "npx" || i < 0 || strings.HasPrefix(server.Args[i], "-") || strings.LastIndexByte(server.Args[i], '@') > 0 {
		return
	}
	if path, installed := finder.NpmProgram(server.Args[i]); installed {
		server.Command, server.Args = path, server.Args[i+1:]
	}
}

// AddAsIs installs a server that was added on another machine, with just the manifest that it had there.
func AddAsIs(ctx context.Context, s *state.State, m *manifest.Plugin, source string, options InstallOptions) error {
	if m.Setup != nil || len(m.Main)+len(m.Tools) > 0 {
		return errors.New("a server that was added has one command and nothing else; export it again")
	}
	if err := m.Validate(); err != nil {
		return err
	}
	_, err := register(ctx, s, &plugin.Version{Manifest: m, Source: source}, options, nil)
	return err
}
