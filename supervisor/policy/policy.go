// Package policy decides how each child of a plugin is run and confined. It is
// pure: a manifest and its grants go in, and a sandbox policy comes out.
//
// Start with [Plugin.Launch]. [Plugin.Explain] goes the other way, from
// something that the sandbox refused to the capability that would allow it.
package policy

import (
	"io/fs"

	"paddock/capability"
	"paddock/manifest"
	"paddock/sandbox/program"
)

// A Plugin is one version of a plugin, with what it was granted in one workspace.
type Plugin struct {
	Name     string
	Manifest *manifest.Plugin
	Dir      string // its package; empty if it has none
	Files    fs.FS  // the contents of Dir
	DataDir  string // holds its children's HOMEs
	CodeDir  string // holds its module's native code

	Grants   capability.Set
	Added    capability.Set             // those of Grants that the manifest did not ask for
	Paths    map[string]string          // where each granted path leads
	Programs map[string]program.Program // as recorded at approval
	Installs map[string][]string        // what runs in place of each launcher, by its key
	Limits   manifest.Limits            // with no zero left

	Settings    map[string]string // secrets included
	SecretFiles map[string]bool   // the settings whose value is the path of a secret file
}

// A Site is where a plugin runs.
type Site struct {
	// Workspace is a real path. Where it is empty, Blank stands in for it.
	Workspace string
	Blank     string // an empty folder in the state
	Home      string // the person's
	Binary    string // Paddock's own
	Protected Protection
	Lang      string
	Term      string
}

// A Role is the part that a child plays in its plugin.
type Role int

// The roles.
const (
	Server Role = iota
	Main
	Run    // started once for each call of a tool
	Module // a main that is WebAssembly
	Exec   // started by exec.run
)

// The names of the children that are not servers. All of a plugin's run tools
// count as one child, and so share a HOME.
const (
	MainName = "main"
	RunName  = "run"
)

// A Child is something that a plugin runs, described as a server would be.
type Child struct {
	Role Role
	manifest.Server
}

// Children returns the long-lived children, in the order that settles a clash of tool names.
func (p *Plugin) Children() []Child {
	var children []Child
	if main := p.Manifest.Main; p.Manifest.HasModule() {
		children = append(children, Child{Module, manifest.Server{Name: MainName, Command: main[0], Args: main[1:], NoWorkspace: true}})
	} else if len(main) > 0 {
		sees := p.Grants.Has(capability.ReadWorkspace) || p.Grants.Has(capability.WriteWorkspace)
		children = append(children, Child{Main, manifest.Server{Name: MainName, Command: main[0], Args: main[1:], NoWorkspace: !sees}})
	}
	for _, server := range p.Manifest.Servers {
		children = append(children, Child{Server, server})
	}
	return children
}

// RunChild returns the child that answers one call of a run tool.
func RunChild(tool manifest.Tool) Child {
	return Child{Run, manifest.Server{Name: RunName, Command: tool.Run[0], Args: tool.Run[1:], Network: tool.Network, Env: tool.Env}}
}

// ExecChild returns the child of exec.run, which shares the run tools' HOME. Its
// arguments are no part of it, since nothing in them is to be expanded.
func ExecChild(program string) Child {
	return Child{Exec, manifest.Server{Name: RunName, Command: program}}
}

// onlyPrograms returns the plugin without any grant that opens a path or a host.
func (p Plugin) onlyPrograms() *Plugin {
	programs := p.Grants.Programs()
	p.Grants, p.Added = nil, nil
	for _, name := range programs {
		p.Grants = append(p.Grants, capability.Exec(name))
	}
	return &p
}

// Lacks returns the capability without which a child is switched off, if it was not granted.
func (p *Plugin) Lacks(child Child) (capability.Capability, bool) {
	// The exec sentence is about reading the workspace, which main does not get with its program.
	needed := capability.Exec(child.Command)
	return needed, child.Role != Main && child.Role != Module && !p.Grants.Has(needed)
}

// Exposed reports whether a child could both read the person's files and send them somewhere.
func (p *Plugin) Exposed(child Child) bool {
	network := p.network(child)
	reads := !child.NoWorkspace || child.Role != Module && len(p.Grants.Paths(false))+len(p.Grants.Paths(true)) > 0
	sends := network.Any || len(network.Hosts) > 0
	if child.Role != Server { // the host API has fs.read, exec.run and net.fetch
		reads = reads || p.Grants.Has(capability.ReadWorkspace) || len(p.Grants.Programs()) > 0
		sends = sends || len(p.Grants.Hosts()) > 0
	}
	return reads && sends
}

// RunTools returns the run tools whose programs were granted.
func (p *Plugin) RunTools() []manifest.Tool {
	var tools []manifest.Tool
	for _, tool := range p.Manifest.Tools {
		if len(tool.Run) > 0 && p.Grants.Has(capability.Exec(tool.Run[0])) {
			tools = append(tools, tool)
		}
	}
	return tools
}

// MayAdd reports whether a person can grant c although the manifest does not ask for it.
func (p *Plugin) MayAdd(c capability.Capability) bool {
	_, _, isPath := c.Path()
	_, isHost := c.Host()
	_, isProgram := c.Program()
	return isPath || isHost || isProgram ||
		capability.Set{capability.NetAny, capability.ReadWorkspace, capability.WriteWorkspace, capability.AgentsSample}.Has(c)
}
