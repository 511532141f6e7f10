package host

import "sync"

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
	)
	return []Method{
		{"fs.read", "fs:read:workspace", "0.1", None, "Reads a file of up to 16 MiB, or a part of a larger one.", quick(caller, (*Caller).read)},
		{"fs.list", "fs:read:workspace", "0.1", None, "Lists a folder by name, ignored files included.", quick(caller, (*Caller).list)},
		{"fs.stat", "fs:read:workspace", "0.1", None, "Describes a file or folder.", quick(caller, (*Caller).stat)},
		{"fs.files", "fs:read:workspace", "0.1", None, "Finds the workspace's files, without those that git ignores.", slow(workspace, Workspace.Files)},
		{"fs.writeData", "fs:write:data", "0.1", Outside, "Replaces or removes a file in the plugin's data folder for this workspace, atomically. The folder holds up to 64 MiB in 4,096 files.", quick(data, Data.Write)},

		{"graph.node", "graph:read", "0.1", None, "Returns one node.", quick(graph, Graph.Node)},
		{"graph.children", "graph:read", "0.1", None, "Lists what is under a node: a folder's entries, then the nodes that plugins put there.", quick(graph, Graph.Children)},
		{"graph.neighbors", "graph:read", "0.1", None, "Lists the links to and from a node.", quick(graph, Graph.Neighbors)},
		{"graph.search", "graph:read", "0.1", None, "Finds the nodes whose path, name, kind, description or tags hold every word of a query, in any case.", slow(graph, Graph.Search)},
		{"graph.create", "graph:write", "0.2", Stored, "Adds a node.", quick(graph, Graph.Create)},
		{"graph.patch", "graph:write", "0.2", Stored, "Renames an added node; describes, tags or links any node.", quick(graph, Graph.Patch)},
		{"graph.move", "graph:write", "0.2", Stored, "Puts an added node under another parent.", quick(graph, Graph.Move)},
		{"graph.remove", "graph:write", "0.2", Stored, "Removes an added node, with all under it and their links. Of a file or folder it removes only what plugins added.", quick(graph, Graph.Remove)},
	}
})
