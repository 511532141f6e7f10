// Package build installs once what a plugin would otherwise fetch at every
// start, and runs its [setup]. Each command is confined: it sees no workspace,
// and of the network only the person's package registries.
//
// Start with [For], which reads a manifest, and [Plan.Run].
package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/manifest/tree"
	"paddock/sandbox"
	"paddock/sandbox/program"
)

// maxRecord bounds a lock file, and anything else that is read of what an installer wrote.
const maxRecord = 32 << 20

// Folder holds, within a package, what was installed for it: one folder for each [launcher.Launch.Key].
const Folder = ".paddock"

// A Plan is what must be done before a plugin can start.
type Plan struct {
	Installs []Install
	Setup    *manifest.Setup

	programs []string // those that the plugin asks to run, and the build tools that its setup names
}

// An Install stands in for one launcher's command.
type Install struct {
	*launcher.Launch
	command string   // the launcher
	env     []string // of the server, for its packages' install scripts
}

// For returns the plan for a manifest. It refuses a command that fetches at start and cannot become an install.
func For(m *manifest.Plugin) (Plan, error) {
	plan := Plan{Setup: m.Setup, programs: m.Allow.Programs()}
	if m.Setup != nil {
		plan.programs = append(plan.programs, program.NamedIn(strings.Join(m.Setup.Run, " "), "go", "npm", "pnpm", "yarn", "bun", "uv")...)
	}
	for _, command := range m.Commands() {
		launch, err := launcher.Recognize(command)
		if err != nil {
			return Plan{}, err
		}
		if launch != nil && !slices.ContainsFunc(plan.Installs, func(i Install) bool { return i.Key() == launch.Key() }) {
			plan.Installs = append(plan.Installs, Install{launch, command[0], plainEnv(m, command)})
		}
	}
	return plan, nil
}

// plainEnv returns the variables of a command's server that are written out, and so hold no secret.
// The launcher would pass them to install scripts, which some of them steer, as PUPPETEER_SKIP_DOWNLOAD does.
func plainEnv(m *manifest.Plugin, command []string) (env []string) {
	for _, server := range m.Servers {
		for _, name := range slices.Sorted(maps.Keys(server.Env)) {
			ours := slices.Contains([]string{"PATH", "HOME", "TMPDIR", "NODE_OPTIONS"}, name) // the build has its own
			if value := server.Env[name]; slices.Equal(server.CommandLine(), command) && !ours && !strings.Contains(value, "${") {
				env = append(env, name+"="+value)
			}
		}
	}
	return env
}

// Empty reports whether there is nothing to do.
func (p Plan) Empty() bool { return len(p.Installs) == 0 && p.Setup == nil }

// What names the things that it installs.
func (i Install) What() string {
	what := slices.Clone(i.Packages)
	if own := cmp.Or(i.Script, i.Project); own != "" {
		what = append(what, "the dependencies of "+strings.NewReplacer("${plugin}/", "", "${plugin}", "its package").Replace(own))
	}
	return strings.Join(what, ", ")
}

// Paths returns the folders and files outside the package that the installs name.
func (p Plan) Paths() []string {
	var paths []string
	for _, i := range p.Installs {
		for _, word := range slices.Concat(i.Packages, i.Options, []string{i.Project, i.Script}) {
			if _, value, isOption := strings.Cut(word, "="); isOption && word[0] == '-' {
				word = value
			}
			if filepath.IsAbs(word) && !slices.Contains(paths, word) {
				paths = append(paths, word)
			}
		}
	}
	return paths
}

// Network returns all that the plan's commands may reach.
func (p Plan) Network(person Person) sandbox.Network {
	var network sandbox.Network
	for _, i := range p.Installs {
		network.Hosts = slices.Concat(network.Hosts, person.registry(i.Ecosystem).hosts, i.Hosts)
	}
	if p.Setup != nil {
		network.Any = p.Setup.Network.Any
		network.Hosts = slices.Concat(network.Hosts, p.setupRegistry(person).hosts, p.Setup.Network.Hosts)
	}
	slices.Sort(network.Hosts)
	network.Hosts = slices.Compact(network.Hosts)
	return network
}

// A Site is where a plan runs.
type Site struct {
	Person Person
	Finder program.Finder
	// Package is a writable folder, alone in its parent. Scratch is an empty one elsewhere.
	Package, Scratch string
	Hidden, Frozen   []string
	// Read and Hosts are what the commands may reach beyond the plan's own.
	Read, Hosts []string
	// Locks, from [Locks], say exactly what to install. What they leave out is resolved afresh.
	Locks map[string]string
	// Progress hears what is about to be done, such as "running install scripts".
	Progress func(step string)
}

// A Product is what a plan installed.
type Product struct {
	// Commands gives, by its key, the words that run in a launcher's place. They name files of the package.
	Commands map[string][]string
	Packages []string // those that were asked for, each with its version
}

// Run carries the plan out. Nothing of it is running when it returns.
func (p Plan) Run(ctx context.Context, site Site) (Product, error) {
	product := Product{Commands: map[string][]string{}}
	if err := tree.Remove(filepath.Join(site.Package, Folder)); err != nil {
		return product, err
	}
	for _, install := range p.Installs {
		if err := install.run(ctx, site, &product); err != nil {
			return product, fmt.Errorf("installing %s: %w", install.What(), err)
		}
	}
	if p.Setup != nil {
		if err := p.runSetup(ctx, site); err != nil {
			return product, fmt.Errorf("its [setup]: %w", err)
		}
	}
	return product, nil
}

// run installs in a HOME of its own, and then moves the result into the package.
func (i Install) run(ctx context.Context, site Site, product *Product) error {
	key := i.Key()
	site.Progress("fetching " + i.What())
	w, err := openWorkshop(site, filepath.Join(site.Scratch, key), site.Person.registry(i.Ecosystem))
	if err != nil {
		return err
	}
	defer w.files.Close()
	w.policy.Network.Hosts = append(w.policy.Network.Hosts, i.Hosts...)
	if len(i.Hosts) > 0 {
		w.registry = w.registry.anonymous() // a git dependency runs its own code while it is fetched
	}
	if err := w.files.Mkdir(made, 0o755); err != nil {
		return err
	}
	for _, name := range lockFiles(key) {
		if text, ok := site.Locks[path.Join(key, name)]; ok {
			w.locked, err = true, errors.Join(err, w.files.WriteFile(path.Join(made, name), []byte(text), 0o644))
		}
	}
	if err != nil {
		return err
	}
	install := i.installNPM
	if i.Ecosystem == launcher.PyPI {
		install = i.installPyPI
	}
	command, packages, err := install(ctx, w)
	if err != nil {
		return err
	}
	for n, word := range command {
		command[n] = path.Join(Folder, key, word)
	}
	product.Commands[key], product.Packages = command, append(product.Packages, packages...)
	return moveFolder(w.path(made), filepath.Join(site.Package, Folder, key))
}

func (p Plan) runSetup(ctx context.Context, site Site) error {
	site.Progress("running its setup")
	// A child writes only in its HOME, so for now that is the folder around the package.
	home := filepath.Dir(site.Package)
	w, err := openWorkshop(site, home, p.setupRegistry(site.Person))
	if err != nil {
		return err
	}
	defer w.files.Close()
	w.policy.Package, w.policy.Network.Any = nil, p.Setup.Network.Any
	w.policy.Network.Hosts = append(w.policy.Network.Hosts, p.Setup.Network.Hosts...)
	variables := manifest.Variables{Plugin: site.Package, Data: home}
	w.registry.env = slices.Concat(w.registry.env, variables.ExpandEnv(p.Setup.Env))
	words := variables.ExpandAll(p.Setup.Run)
	if own := filepath.Join(site.Package, words[0]); strings.Contains(words[0], "/") && filepath.IsLocal(words[0]) || isFile(own) {
		words[0] = own
	}
	if words[0], err = w.use(words[0]); err != nil {
		return err
	}
	for _, name := range p.programs {
		_, _ = w.use(name) // one that is missing may be what the setup makes
	}
	if err := w.run(ctx, site.Package, words...); err != nil {
		return err
	}
	return keepOnly(site.Package)
}

// setupRegistry has no credentials, because the setup is the plugin's own code.
func (p Plan) setupRegistry(person Person) registry {
	all := person.registry(launcher.NPM).anonymous().with(person.registry(launcher.PyPI).anonymous())
	if slices.Contains(p.programs, "go") {
		all = all.with(person.goRegistry())
	}
	return all
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// checkFolder makes sure that what ran has not put a link in a folder's place.
func checkFolder(dir string) error {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return errors.New("it removed or replaced the folder that it was to fill")
	}
	return nil
}

func moveFolder(from, to string) error {
	if err := errors.Join(checkFolder(from), os.MkdirAll(filepath.Dir(to), 0o755)); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// keepOnly removes the caches that were left beside a folder.
func keepOnly(dir string) error {
	parent := filepath.Dir(dir)
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.Name() != filepath.Base(dir) {
			err = errors.Join(err, tree.Remove(filepath.Join(parent, entry.Name())))
		}
	}
	return errors.Join(err, checkFolder(dir))
}

func lockFiles(key string) []string {
	if strings.HasPrefix(key, string(launcher.PyPI)) {
		return []string{pypiLock}
	}
	return []string{npmManifest, npmLock}
}

// Locks returns the lock files of the installs with these keys in the package at dir. They name no registry.
func Locks(dir string, keys []string) (map[string]string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	locks := map[string]string{}
	for _, key := range keys {
		for _, name := range lockFiles(key) {
			text, err := readSmall(root.FS(), path.Join(Folder, key, name))
			if err != nil {
				return nil, err
			}
			locks[path.Join(key, name)] = text
		}
	}
	return locks, nil
}

// readSmall reads a file that a stranger's code may have replaced with a pipe or a giant.
func readSmall(files fs.FS, name string) (string, error) {
	if info, err := fs.Stat(files, name); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > maxRecord {
		return "", fmt.Errorf("%s is not an ordinary file of at most %d MiB", name, maxRecord>>20)
	}
	text, err := fs.ReadFile(files, name)
	return string(text), err
}
