package plugin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/supervisor/nilmap"
)

// A Kind says how a child is run. What else sets one kind apart is in the fields of [Child].
type Kind int

// The kinds of child.
const (
	Server Kind = iota // an MCP server, on stdio or remote
	Main               // one on stdio, as a plugin's own code
	Module             // a main that is WebAssembly
	Run                // a command that is started for each call or event
	Exec               // a program that exec.run starts
	Events             // the handlers of events, together
)

// The names of the children that are not servers. All of a plugin's run tools count as one child, and so share a HOME.
const (
	MainName = "main"
	RunName  = "run"
)

// A Child is something that a plugin runs, described as a server would be.
type Child struct {
	Kind Kind
	manifest.Server
	// Off says why it is not served, if that is so. The text follows its name.
	Off string

	Needs     capability.Capability // to be started, if anything
	Tools     []manifest.Tool       // those that the manifest defines for it
	Lists     bool                  // it lists definitions of its own
	HostAPI   bool                  // it may call the host API
	OneShot   bool                  // it is a command that ends by itself
	NoHome    bool                  // its HOME is thrown away
	TakesHost bool                  // a host that the person adds reaches it
	Runner    []string              // the command that starts its installed program, if one does; see [Plugin.Installed]
}

func (p *Plugin) children() (children []Child) {
	var run, answered []manifest.Tool
	for _, tool := range p.Manifest.Tools {
		if len(tool.Run) > 0 {
			run = append(run, tool)
		} else {
			answered = append(answered, tool)
		}
	}
	if len(run) > 0 {
		children = append(children, Child{Kind: Run, Server: manifest.Server{Name: RunName}, Tools: run, HostAPI: true})
	}
	if words := p.Manifest.Main; len(words) > 0 {
		main := Child{Kind: Module, Tools: answered, HostAPI: true}
		main.Server = manifest.Server{Name: MainName, Command: words[0], Args: words[1:], Dir: ".", NoWorkspace: true}
		if !p.Manifest.HasModule() {
			main.Kind, main.Lists, main.NoHome = Main, true, !p.Grants.Has(capability.WriteData)
			main.NoWorkspace = !p.grantsWorkspace()
		}
		children = append(children, main)
	}
	for _, server := range p.Manifest.Servers {
		if server.WorkspaceByGrant = server.WorkspaceByGrant && !server.NoWorkspace; server.WorkspaceByGrant {
			server.NoWorkspace = !p.grantsWorkspace()
		}
		children = append(children, Child{Kind: Server, Server: server, Needs: server.Needs(), Lists: true, TakesHost: !server.IsRemote(), NoHome: server.IsRemote()})
	}
	for i, child := range children {
		children[i].Off = p.whyChildOff(child)
	}
	return children
}

func (p *Plugin) grantsWorkspace() bool {
	return p.Grants.Has(capability.ReadWorkspace) || p.Grants.Has(capability.WriteWorkspace)
}

func (p *Plugin) whyChildOff(child Child) string {
	switch lacks := p.Lacks(child.Needs, capability.AgentsTools); {
	case child.Kind == Module && p.Untrusted != nil:
		return p.Untrusted.Error()
	case !child.Lists && len(child.Tools) == 0: // it only handles events
		return ""
	case lacks != "":
		return lacks
	case child.Kind == Run && len(p.RunTools()) == 0:
		return p.Lacks(RunChild(child.Tools[0]).Needs)
	case p.Pins(child) && len(p.histories[child.Name].accepted) == 0 && !p.Trial:
		return "did not answer at approval; `paddock approve " + p.Name + "` tries it again"
	}
	return ""
}

// RunChild returns the child that answers one call of a run tool.
func RunChild(tool manifest.Tool) Child {
	return Child{
		Kind: Run, Needs: capability.Exec(tool.Run[0]), HostAPI: true, OneShot: true, TakesHost: tool.Network.Any || len(tool.Network.Hosts) > 0,
		Server: manifest.Server{Name: RunName, Command: tool.Run[0], Args: tool.Run[1:], Network: tool.Network, Env: tool.Env},
	}
}

// ExecChild returns the child of exec.run, which shares the run tools' HOME. Its
// arguments are no part of it, since nothing in them is to be expanded.
func ExecChild(program string) Child {
	return Child{Kind: Exec, Needs: capability.Exec(program), OneShot: true, Server: manifest.Server{Name: RunName, Command: program}}
}

// Child returns the child with a name, or the zero value.
func (p *Plugin) Child(name string) Child {
	if i := slices.IndexFunc(p.Children, func(c Child) bool { return c.Name == name }); i >= 0 {
		return p.Children[i]
	}
	return Child{}
}

// RunTools returns the run tools whose programs are granted.
func (p *Plugin) RunTools() []manifest.Tool {
	return slices.DeleteFunc(slices.Clone(p.Manifest.Tools), func(tool manifest.Tool) bool {
		return len(tool.Run) == 0 || !p.Grants.Has(capability.Exec(tool.Run[0]))
	})
}

// A Part is a child, tool or handler that is not served, with the reason.
type Part struct {
	Name string `json:"part"`
	Why  string `json:"why"` // follows the name
}

// OffParts returns each part of the plugin that is off although the plugin itself may be served.
func (p *Plugin) OffParts() (parts []Part) {
	add := func(name, why string) {
		if why != "" {
			parts = append(parts, Part{name, why})
		}
	}
	for _, child := range p.Children {
		if child.Kind != Run {
			add(p.Title(child.Name), child.Off)
			continue
		}
		for _, tool := range child.Tools {
			add("the tool "+tool.Name, p.Lacks(RunChild(tool).Needs, capability.AgentsTools))
		}
	}
	for _, s := range p.Manifest.On {
		add("the handler for "+s.Name, p.whyHandlerOff(s))
	}
	if lacks := p.Lacks(capability.WriteData); lacks != "" && p.Manifest.Allow.Has(capability.WriteData) {
		add("its data folder", lacks+", so nothing that it stores there is kept")
	}
	return parts
}

// RefusedParts is [Plugin.OffParts] as far as the operator's decisions show it, without what the children listed.
func (p *Plugin) RefusedParts() []Part { return p.unrecorded().OffParts() }

// AllRefused reports whether those decisions leave the plugin nothing to run.
func (p *Plugin) AllRefused() bool {
	return !slices.ContainsFunc(p.unrecorded().Children, func(c Child) bool { return c.Off == "" && (c.Lists || len(c.Tools) > 0) }) &&
		!slices.ContainsFunc(p.Manifest.On, func(s manifest.Subscription) bool { return p.whyHandlerOff(s) == "" })
}

// unrecorded returns the plugin as a trial sees it, which needs no recordings.
func (p *Plugin) unrecorded() *Plugin {
	other := *p
	other.Trial = true
	other.Children = other.children()
	return &other
}

// Installed returns the child as it runs: where its command is a launcher such
// as npx, with the program that was installed in that one's place.
func (p *Plugin) Installed(child Child) Child {
	installs := p.Version.Installs()
	if len(installs) == 0 {
		return child
	}
	launch, _ := launcher.Recognize(child.CommandLine()) // nothing is installed for a bad one
	if launch == nil || len(installs[launch.Key()]) == 0 {
		return child
	}
	if len(launch.Runner) > 0 {
		beside := filepath.Dir(p.Programs[child.Command].Path)
		child.Runner = append([]string{filepath.Join(beside, launch.Runner[0])}, launch.Runner[1:]...)
	}
	child.Env = maps.Clone(child.Env)
	for _, pair := range launch.Env {
		name, value, _ := strings.Cut(pair, "=")
		nilmap.Set(&child.Env, name, value)
	}
	words := installs[launch.Key()]
	child.Command, child.Args = words[0], slices.Concat(words[1:], launch.Args)
	if dir, inPackage := strings.CutPrefix(launch.Dir, "${plugin}"); inPackage {
		child.Dir = path.Clean("./" + dir)
	} else if dir != "" && !strings.Contains(dir, "${") {
		child.Dir = dir
	}
	return child
}

// Home returns a child's HOME here, if it has one that lasts.
func (p *Plugin) Home(child Child) (string, bool) {
	if child.Kind == Module {
		return p.CodeDir, true
	} else if child.NoHome {
		return "", false
	}
	folder := "shared"
	if !child.SharedHome {
		sum := sha256.Sum256([]byte(p.Workspace))
		folder = fmt.Sprintf("%s-%x", cmp.Or(manifest.NormalName(filepath.Base(p.Workspace)), "none"), sum[:8])
	}
	return filepath.Join(p.DataDir, child.Name, folder), true
}

// DataFolder returns where fs.writeData keeps this workspace's files. No child can open it.
func (p *Plugin) DataFolder() string {
	folder, _ := p.Home(Child{Server: manifest.Server{Name: ".files"}})
	return folder
}

// HasFile reports whether the package holds a file by this relative name.
func (p *Plugin) HasFile(name string) bool {
	if p.Dir == "" {
		return false
	}
	info, err := fs.Stat(p.Files, path.Clean(name))
	return err == nil && !info.IsDir()
}

// Network returns what a child asks to reach and is granted, and the hosts that the person added if they reach it.
func (p *Plugin) Network(child Child) manifest.Network {
	asked := child.Network
	network := manifest.Network{Any: asked.Any && p.Grants.Has(capability.NetAny)}
	for _, host := range asked.Hosts {
		if p.Grants.OpensHost(host) {
			network.Hosts = append(network.Hosts, host)
		}
	}
	if asked.Any {
		// Whoever asks for every host also gets those that were granted by name, such as a local port.
		network.Hosts = append(network.Hosts, p.Grants.Without(p.Added...).Hosts()...)
	}
	if child.TakesHost {
		network.Any = network.Any || p.Added.Has(capability.NetAny)
		network.Hosts = append(network.Hosts, p.Added.Hosts()...)
	}
	return network
}

// With returns the plugin as it would be with just these grants, to ask what they would allow.
func (p *Plugin) With(grants capability.Set) *Plugin {
	other := *p
	other.Grants, other.Added = grants, grants.Without(p.Manifest.Allow...)
	other.Children = other.children()
	return &other
}

// Exposed reports whether a child could both read the person's files and send them somewhere.
func (p *Plugin) Exposed(child Child) bool {
	if child.IsRemote() { // it gets only what is sent to it
		return false
	}
	network := p.Network(child)
	reads := !child.NoWorkspace || child.Kind != Module && len(p.Grants.Paths(false))+len(p.Grants.Paths(true)) > 0
	sends := network.Any || len(network.Hosts)+len(p.ListenPorts(child))+len(p.Sockets(child)) > 0
	if child.HostAPI { // it has fs.read, exec.run and net.fetch
		reads = reads || p.Grants.Has(capability.ReadWorkspace) || len(p.Grants.Programs()) > 0
		sends = sends || len(p.Grants.Hosts()) > 0
	}
	return reads && sends
}
