package host

import (
	"slices"
	"sync"
)

// Methods returns every method, in the order of the table.
func Methods() []Method { return slices.Clone(table()) }

// Lookup finds a method by its name.
func Lookup(name string) (*Method, bool) {
	methods := table()
	for i := range methods {
		if methods[i].Name == name {
			return &methods[i], true
		}
	}
	return nil, false
}

var table = sync.OnceValue(func() []Method {
	var (
		caller    = func(c *Caller) *Caller { return c }
		workspace = func(c *Caller) Workspace { return c.Workspace }
		data      = func(c *Caller) Data { return c.Data }
		graph     = func(c *Caller) Graph { return c.Graph }
		programs  = func(c *Caller) Programs { return c.Programs }
		web       = func(c *Caller) Web { return c.Web }
		editor    = func(c *Caller) Editor { return c.Editor }
		agents    = func(c *Caller) Agents { return c.Agents }
		clipboard = func(c *Caller) Clipboard { return c.Clipboard }
		terminals = func(c *Caller) Terminals { return c.Terminals }
	)
	return []Method{
		{"fs.read", "fs:read:workspace", "0.1", None, "Reads a file of up to 16 MiB, or a part of a larger one.", quick(caller, (*Caller).read)},
		{"fs.list", "fs:read:workspace", "0.1", None, "Lists a folder by name, ignored files included.", quick(caller, (*Caller).list)},
		{"fs.stat", "fs:read:workspace", "0.1", None, "Describes a file or folder.", quick(caller, (*Caller).stat)},
		{"fs.files", "fs:read:workspace", "0.1", None, "Finds the workspace's files, without those that git ignores.", slow(workspace, Workspace.Files)},
		{"fs.writeData", "fs:write:data", "0.1", Outside, "Replaces or removes a file in the plugin's data folder for this workspace, atomically. The folder holds up to 64 MiB in 4,096 files.", quick(data, Data.Write)},

		{"context.get", "", "0.1", None, "Says which workspace this is, and where the person is in their editor.", slow(caller, (*Caller).context)},
		{"exec.run", "exec:PROGRAM", "0.1", None, "Runs a program in the sandbox, in the workspace. It can read that, write only its HOME, reach no network, and print 8 MiB on each stream.", slow(programs, Programs.Run)},
		{"net.fetch", "net:HOST", "0.1", Outside, "Makes an HTTPS request, or an HTTP one to localhost. Each redirect needs its grant too. It may take 60 s, and carry 16 MiB each way.", slow(web, Web.Fetch)},

		{"graph.node", "graph:read", "0.1", None, "Returns one node.", quick(graph, Graph.Node)},
		{"graph.children", "graph:read", "0.1", None, "Lists what is under a node: a folder's entries, then the nodes that plugins put there.", quick(graph, Graph.Children)},
		{"graph.neighbors", "graph:read", "0.1", None, "Lists the links to and from a node.", quick(graph, Graph.Neighbors)},
		{"graph.search", "graph:read", "0.1", None, "Finds the nodes whose path, name, kind, description or tags hold every word of a query, in any case.", slow(graph, Graph.Search)},
		{"graph.create", "graph:write", "0.2", Stored, "Adds a node.", quick(graph, Graph.Create)},
		{"graph.patch", "graph:write", "0.2", Stored, "Renames an added node; describes, tags or links any node.", quick(graph, Graph.Patch)},
		{"graph.move", "graph:write", "0.2", Stored, "Puts an added node under another parent.", quick(graph, Graph.Move)},
		{"graph.remove", "graph:write", "0.2", Stored, "Removes an added node, with all under it and their links. Of a file or folder it removes only what plugins added.", quick(graph, Graph.Remove)},

		{"agents.list", "agents:read", "0.1", None, "Lists the harnesses that are connected to this workspace, through any serve.", quick(agents, Agents.List)},
		{"agents.get", "agents:read", "0.1", None, "Returns one of them.", quick(agents, Agents.Get)},
		{"agents.transcript", "agents:read", "0.2", None, "Returns what Claude Code or Codex and the person have said. Tool calls, their results and command output are left out.", slow(agents, Agents.Transcript)},
		{"agents.send", "agents:write", "0.2", Outside, "Adds a message, marked as the plugin's words, to an agent's next tool result. Up to 32 wait, for as long as that agent is connected.", slow(agents, Agents.Send)},
		{"agents.attach", "agents:write", "0.2", Outside, "Pastes a line into the composer of an agent in tmux. Only the person can submit it.", slow(agents, Agents.Attach)},
		{"agents.start", "agents:start", "0.2", Outside, "Starts the operator's harness in a new terminal. The limit agent_starts counts every session's starts.", slow(agents, Agents.Start)},

		{"clipboard.write", "clipboard:write", "0.2", Outside, "Replaces the clipboard, through wl-copy, xclip or tmux.", slow(clipboard, Clipboard.Write)},
		{"terminal.open", "terminal", "0.2", Outside, "Opens a tmux window in the workspace, outside the sandbox. It stays until it is closed, and a plugin may have 16.", slow(terminals, Terminals.Open)},
		{"terminal.show", "terminal", "0.2", Outside, "Brings one of the plugin's terminals to the front.", slow(terminals, Terminals.Show)},
		{"terminal.close", "terminal", "0.2", Outside, "Closes one of the plugin's terminals, and ends what runs in it.", slow(terminals, Terminals.Close)},
		{"docs.edit", "docs:write", "0.2", Outside, "Edits a file of the workspace that is open in Neovim, as one undo step. It saves nothing.", slow(editor, Editor.Edit)},

		{"setup.read", "setup:read", "0.2", None, "Lists the names and paths of the harnesses' instructions, skills, hooks, MCP servers and settings.", slow(caller, (*Caller).setup)},
		{"setup.layer", "setup:read", "0.2", None, "Lists those of one layer.", slow(caller, (*Caller).layer)},
	}
})
