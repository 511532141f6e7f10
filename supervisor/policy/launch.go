package policy

import (
	"cmp"
	"crypto/sha256"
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
	"paddock/sandbox"
)

const systemPath = "/usr/local/bin:/usr/bin:/bin"

// A Launch is all that is needed to start one child.
type Launch struct {
	Policy     sandbox.Policy
	Command    sandbox.Command // without its descriptors
	Roots      []string        // the folders that the child is told it may work in
	InitParams map[string]any
}

// Launch says how to start a child. scratch is a folder for a HOME that does
// not last. The error names what the person must do first.
func (p *Plugin) Launch(child Child, site Site, scratch string) (Launch, error) {
	if child.Role == Module {
		return p.worker(child, site), p.CheckSettings()
	}
	if err := p.ready(child); err != nil {
		return Launch{}, err
	}
	if child.Role == Exec {
		p = p.onlyPrograms()
	} else {
		child = p.Installed(child)
	}
	workspace := cmp.Or(site.Workspace, site.Blank)
	if child.NoWorkspace {
		workspace = site.Blank
	}
	home, lasts := p.Home(child, site.Workspace)
	if !lasts {
		home = scratch
	}
	variables := manifest.Variables{
		Plugin: p.Dir, Workspace: workspace, Data: home,
		Settings: p.Settings, Declared: p.Manifest.Settings, Home: site.Home,
	}
	launch := Launch{Command: p.command(child, site, variables)}
	launch.Policy = sandbox.Policy{
		Hidden:   site.Protected.Hidden,
		Frozen:   site.Protected.frozenFor(site.Workspace),
		Package:  p.ownFiles(child, site),
		Home:     home,
		Network:  p.network(child),
		MemoryMB: p.Limits.MemoryMB,
		// Only a child whose reads are seen can be told which host it was refused.
		Brief: (child.Role == Run || child.Role == Exec) && !child.Network.Any && len(child.Network.Hosts) == 0,
	}
	launch.Policy.Read, launch.Policy.Write = p.grantedPaths(false), p.grantedPaths(true)
	if !child.NoWorkspace {
		launch.Roots = []string{workspace}
	}
	launch.Roots = slices.Concat(launch.Roots, launch.Policy.Write, launch.Policy.Read)
	if workspace != site.Blank {
		launch.Policy.Read = append(launch.Policy.Read, workspace)
		if p.Grants.Has(capability.WriteWorkspace) {
			launch.Policy.Write = append(launch.Policy.Write, workspace)
		}
	}
	launch.Policy.Guarded, launch.Policy.Private = slices.Concat(launch.Policy.Read, launch.Policy.Write), site.Protected.Private
	for _, name := range p.usablePrograms(child) {
		launch.Policy.Read = append(launch.Policy.Read, p.Programs[name].Trees...)
	}
	if child.SettingsInInitialize {
		launch.InitParams = p.Manifest.InitParams(variables)
	}
	return launch, nil
}

func (p *Plugin) ready(child Child) error {
	if needed, lacking := p.Lacks(child); lacking {
		return fmt.Errorf("it needs the capability %s, which was not granted; see `paddock show %s`", needed, p.Name)
	}
	if p.Dir != "" {
		if _, err := fs.Stat(p.Files, "."); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("its folder %s is gone; install it again", p.Dir)
		}
	}
	if _, found := p.Programs[p.Installed(child).Command]; !found {
		return fmt.Errorf("its program %s was not found at approval; install that, then run `paddock approve %s`", child.Command, p.Name)
	}
	return p.CheckSettings()
}

// MissingSettings returns the required settings that have no value.
func (p *Plugin) MissingSettings() []manifest.Setting {
	return slices.DeleteFunc(slices.Clone(p.Manifest.Settings), func(setting manifest.Setting) bool {
		_, set := p.Settings[setting.Key]
		return set || !setting.Required || setting.Default != nil
	})
}

// CheckSettings names the missing settings, and how to give each one.
func (p *Plugin) CheckSettings() (err error) {
	for _, setting := range p.MissingSettings() {
		remedy := fmt.Sprintf("config %s %s VALUE", p.Name, setting.Key)
		if setting.Type == manifest.TypeSecret {
			remedy = fmt.Sprintf("secret %s %s", p.Name, setting.Key)
		}
		err = errors.Join(err, fmt.Errorf("the required setting %s has no value; run `paddock %s`", setting.Key, remedy))
	}
	return err
}

// Home returns a child's HOME in a workspace, if it has one that lasts.
func (p *Plugin) Home(child Child, workspace string) (string, bool) {
	if child.Role == Module {
		return p.CodeDir, true
	}
	if p.DataDir == "" || child.Role == Main && !p.Grants.Has(capability.WriteData) {
		return "", false
	}
	folder := "shared"
	if !child.SharedHome {
		sum := sha256.Sum256([]byte(workspace))
		folder = fmt.Sprintf("%s-%x", cmp.Or(manifest.NormalName(filepath.Base(workspace)), "none"), sum[:8])
	}
	return filepath.Join(p.DataDir, child.Name, folder), true
}

// DataFolder returns where fs.writeData keeps a workspace's files, if they last. No child can open it.
func (p *Plugin) DataFolder(workspace string) (string, bool) {
	return p.Home(Child{Server, manifest.Server{Name: ".files"}}, workspace)
}

func (p *Plugin) command(child Child, site Site, variables manifest.Variables) sandbox.Command {
	executable := p.ProgramPath(child.Command)
	args := variables.ExpandAll(child.Args)
	// Only the manifest's own words can name a file of the package: a setting's value is the person's.
	if i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }); i >= 0 &&
		slices.Contains(child.Args, args[i]) && p.HasFile(args[i]) {
		args[i] = filepath.Join(p.Dir, args[i])
	}
	dir := variables.Workspace
	if filepath.IsAbs(child.Dir) {
		dir = child.Dir
	} else if child.Role == Main || child.NoWorkspace || child.Dir != "" {
		dir = filepath.Join(cmp.Or(p.Dir, variables.Data), child.Dir)
	}
	return sandbox.Command{Path: executable, Args: append([]string{executable}, args...), Dir: dir, Env: p.environment(child, site, variables)}
}

func (p *Plugin) environment(child Child, site Site, variables manifest.Variables) []string {
	var folders []string
	for _, name := range p.usablePrograms(child) {
		for _, folder := range p.Programs[name].PathDirs {
			if !slices.Contains(folders, folder) && !slices.Contains(filepath.SplitList(systemPath), folder) {
				folders = append(folders, folder)
			}
		}
	}
	declared := variables.ExpandEnv(child.Env)
	usual := []string{"PATH=" + strings.Join(append(folders, systemPath), ":"), "LANG=" + site.Lang, "TERM=" + site.Term}
	if slices.ContainsFunc(p.usablePrograms(child), func(name string) bool { return path.Base(name) == "npx" || path.Base(name) == "npm" }) {
		usual = append(usual, "npm_config_update_notifier=false") // or it asks the registry for news of itself, and is refused
	}
	usual = slices.DeleteFunc(usual, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.ContainsFunc(declared, func(own string) bool { return strings.HasPrefix(own, name+"=") })
	})
	return append(usual, declared...)
}

// HasFile reports whether the package holds a file by this relative name.
func (p *Plugin) HasFile(name string) bool {
	if p.Dir == "" {
		return false
	}
	info, err := fs.Stat(p.Files, path.Clean(name))
	return err == nil && !info.IsDir()
}

// ProgramPath returns where a program was found at approval, or nothing if it was not.
func (p *Plugin) ProgramPath(name string) string {
	found := p.Programs[name].Path
	if found == "" || filepath.IsAbs(found) {
		return found
	}
	return filepath.Join(p.Dir, found)
}

// usablePrograms returns the child's own program, then the others that it may start.
func (p *Plugin) usablePrograms(child Child) []string {
	return append([]string{child.Command}, p.Grants.Without(capability.Exec(child.Command)).Programs()...)
}

// ownFiles returns what the child may read within Paddock's state.
func (p *Plugin) ownFiles(child Child, site Site) []string {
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

func (p *Plugin) grantedPaths(write bool) []string {
	var paths []string
	for _, granted := range p.Grants.Paths(write) {
		if target, recorded := p.Paths[granted]; recorded {
			paths = append(paths, target)
		}
	}
	return paths
}

// network gives a child what it asks for and was granted. What the person
// added reaches every server, and the run tools that use the network at all.
func (p *Plugin) network(child Child) sandbox.Network {
	asked := child.Network
	network := sandbox.Network{Any: asked.Any && p.Grants.Has(capability.NetAny)}
	for _, host := range asked.Hosts {
		if p.Grants.OpensHost(host) {
			network.Hosts = append(network.Hosts, host)
		}
	}
	if asked.Any {
		// Whoever asks for every host also gets those that were granted by name, such as a local port.
		network.Hosts = append(network.Hosts, p.Grants.Without(p.Added...).Hosts()...)
	}
	if child.Role == Server || asked.Any || len(asked.Hosts) > 0 {
		network.Any = network.Any || p.Added.Has(capability.NetAny)
		network.Hosts = append(network.Hosts, p.Added.Hosts()...)
	}
	return network
}
