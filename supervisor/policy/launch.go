package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/needs"
	"paddock/sandbox"
	"paddock/sandbox/program"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

// A Launch is all that is needed to start one child.
type Launch struct {
	Policy     sandbox.Policy
	Command    sandbox.Command // without its descriptors
	Roots      []string        // the folders that the child is told it may work in
	InitParams map[string]any
}

// For says how to start a child. scratch is a folder for a HOME that does
// not last. The error names what the person must do first.
func For(p *plugin.Plugin, child plugin.Child, site Site, scratch string) (Launch, error) {
	if p.Forbidden != "" {
		return Launch{}, errors.New("it " + p.Forbidden)
	} else if child.Kind == plugin.Module {
		return worker(p, child, site), p.CheckSettings()
	}
	if err := ready(p, child); err != nil {
		return Launch{}, err
	}
	if child.Kind == plugin.Exec {
		p = p.With(slices.DeleteFunc(slices.Clone(p.Grants), func(c capability.Capability) bool { _, isProgram := c.Program(); return !isProgram }))
	} else {
		child = p.Installed(child)
	}
	workspace := cmp.Or(site.Workspace, site.Blank)
	if child.NoWorkspace {
		workspace = site.Blank
	}
	home, lasts := p.Home(child)
	if !lasts {
		home = scratch
	}
	variables := p.Variables()
	variables.Workspace, variables.Data, variables.Home = workspace, home, site.Home
	launch := Launch{Command: command(p, child, site, variables)}
	launch.Policy = sandbox.Policy{
		Hidden:   site.Protected.Hidden,
		Frozen:   site.Protected.frozenFor(site.Workspace),
		Package:  ownFiles(p, child, site),
		Home:     home,
		Network:  network(p, child),
		MemoryMB: p.Limits.MemoryMB,
		DiskMB:   p.Limits.DiskMB,
		// Only a child whose reads are seen can be told which host it was refused.
		Brief: child.OneShot && !child.Network.Any && len(child.Network.Hosts) == 0,
	}
	launch.Policy.Read, launch.Policy.Write = grantedPaths(p, false), grantedPaths(p, true)
	if !child.NoWorkspace {
		launch.Roots = []string{workspace}
	}
	launch.Roots = slices.Concat(launch.Roots, launch.Policy.Write, launch.Policy.Read)
	for _, path := range launch.Policy.Write {
		launch.Policy.Write = append(launch.Policy.Write, needs.Journals(path)...)
	}
	if workspace != site.Blank {
		launch.Policy.Read = append(launch.Policy.Read, workspace)
		if p.Grants.Has(capability.WriteWorkspace) {
			launch.Policy.Write = append(launch.Policy.Write, workspace)
		}
		addRepository(&launch.Policy, p.Place)
	}
	if site.GitFiles != nil && len(launch.Policy.Read)+len(launch.Policy.Write) > 0 {
		launch.Command.Dotfiles = site.GitFiles(site.Workspace)
	}
	launch.Policy.Guarded, launch.Policy.Private = slices.Concat(launch.Policy.Read, launch.Policy.Write), p.Private
	if workspace != site.Blank {
		launch.Policy.Read = append(launch.Policy.Read, p.Place.GitFiles...)
	}
	for _, name := range usablePrograms(p, child) {
		launch.Policy.Read = append(launch.Policy.Read, p.Programs[name].Trees...)
	}
	if child.SettingsInInitialize {
		launch.InitParams = p.Manifest.InitParams(variables)
	}
	return launch, nil
}

func ready(p *plugin.Plugin, child plugin.Child) error {
	if lacks := p.Lacks(child.Needs); lacks != "" {
		return fmt.Errorf("it %s; see `paddock show %s`", lacks, p.Name)
	}
	if p.Dir != "" {
		if _, err := fs.Stat(p.Files, "."); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("its folder %s is gone; install it again", p.Dir)
		}
	}
	if _, found := p.Programs[p.Installed(child).Command]; !found {
		return fmt.Errorf("its program %s was not found when it was approved; install the program, then run `paddock approve %s`", child.Command, p.Name)
	}
	return p.CheckSettings()
}

func command(p *plugin.Plugin, child plugin.Child, site Site, variables manifest.Variables) sandbox.Command {
	executable := programPath(p, child.Command)
	args := variables.ExpandAll(child.Args)
	// Only the manifest's own words can name a file of the package: a setting's value is the person's.
	if i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }); i >= 0 &&
		slices.Contains(child.Args, args[i]) && p.HasFile(args[i]) {
		args[i] = filepath.Join(p.Dir, args[i])
	}
	dir := variables.Workspace
	if named := project.Absolute(child.Dir, p.Project); filepath.IsAbs(named) {
		dir = named
	} else if child.NoWorkspace || child.Dir != "" {
		dir = filepath.Join(cmp.Or(p.Dir, variables.Data), child.Dir)
	}
	words := append([]string{executable}, args...)
	if runner := child.Runner; len(runner) > 0 {
		words = slices.Concat([]string{runner[0]}, variables.ExpandAll(runner[1:]), words)
	}
	return sandbox.Command{Path: words[0], Args: words, Dir: dir, Env: environment(p, child, site, variables)}
}

func environment(p *plugin.Plugin, child plugin.Child, site Site, variables manifest.Variables) []string {
	var folders []string
	for _, name := range usablePrograms(p, child) {
		folders = append(folders, p.Programs[name].PathDirs...)
	}
	declared := variables.ExpandEnv(child.Env)
	usual := append([]string{"PATH=" + program.SearchPath(folders)}, site.Env...)
	for _, name := range slices.Backward(usablePrograms(p, child)) { // the last value counts
		usual = append(usual, p.Programs[name].Env...)
	}
	if slices.ContainsFunc(usablePrograms(p, child), func(name string) bool { return path.Base(name) == "npx" || path.Base(name) == "npm" }) {
		usual = append(usual, "npm_config_update_notifier=false") // or it asks the registry for news of itself, and is refused
	}
	usual = slices.DeleteFunc(usual, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.ContainsFunc(declared, func(own string) bool { return strings.HasPrefix(own, name+"=") })
	})
	return append(usual, declared...)
}

// programPath returns where a program was found at approval, or nothing if it was not.
func programPath(p *plugin.Plugin, name string) string {
	found := p.Programs[name].Path
	if found == "" || filepath.IsAbs(found) {
		return found
	}
	return filepath.Join(p.Dir, found)
}

// usablePrograms returns the child's own program, then the others that it may start.
func usablePrograms(p *plugin.Plugin, child plugin.Child) []string {
	return append([]string{child.Command}, p.Grants.Without(capability.Exec(child.Command)).Programs()...)
}

// ownFiles returns what the child may read within Paddock's state.
func ownFiles(p *plugin.Plugin, child plugin.Child, site Site) []string {
	files := []string{site.Blank}
	if p.Dir != "" {
		files = append(files, p.Dir)
	}
	used := manifest.SettingsUsed(child.Texts()...)
	for _, key := range slices.Sorted(maps.Keys(p.SecretFiles)) {
		if child.SettingsInInitialize || slices.Contains(used, key) {
			files = append(files, p.Settings[key])
		}
	}
	return files
}

func network(p *plugin.Plugin, child plugin.Child) sandbox.Network {
	granted := p.Network(child)
	return sandbox.Network{
		Any: granted.Any, Hosts: granted.Hosts, Listen: p.ListenPorts(child), Sockets: p.Sockets(child), Secrets: p.BoundSecrets(child),
	}
}

func grantedPaths(p *plugin.Plugin, write bool) []string {
	var targets []string
	for _, c := range p.Grants {
		if _, writes, isPath := c.Path(); isPath && writes == write && p.Targets[c] != "" {
			targets = append(targets, p.Targets[c])
		}
	}
	return targets
}
