package capability

import "slices"

// The capabilities that take no argument.
const (
	ReadWorkspace  Capability = "fs:read:workspace"
	WriteWorkspace Capability = "fs:write:workspace"
	WriteData      Capability = "fs:write:data"
	NetAny         Capability = "net:any"
	ListenAny      Capability = "net:listen:any"
	GraphRead      Capability = "graph:read"
	GraphWrite     Capability = "graph:write"
	AgentsRead     Capability = "agents:read"
	AgentsWrite    Capability = "agents:write"
	AgentsStart    Capability = "agents:start"
	AgentsTools    Capability = "agents:tools"
	AgentsSample   Capability = "agents:sample"
	ClipboardWrite Capability = "clipboard:write"
	Terminal       Capability = "terminal"
	DocsWrite      Capability = "docs:write"
	SetupRead      Capability = "setup:read"
)

// The rows that take an argument.
const (
	execSyntax      = "exec:PROGRAM"
	hostSyntax      = "net:HOST"
	localhostSyntax = "net:localhost:PORT"
	listenSyntax    = "net:listen:PORT"
	socketSyntax    = "net:unix:PATH"
	readSyntax      = "fs:read:PATH"
	writeSyntax     = "fs:write:PATH"
)

// A Row describes one kind of capability. Words in capitals stand for its argument.
type Row struct {
	Syntax   string `json:"syntax"`
	Sentence string `json:"sentence"` // what the person reads after the plugin's name
	Allows   string `json:"allows"`
	API      string `json:"api"` // the version that introduced it
}

// Table returns every kind of capability, in the order of the documentation.
func Table() []Row { return slices.Clone(table[:]) }

// APIs returns the versions that a manifest may declare, oldest first.
func APIs() []string { return []string{"0.1", "0.2", "0.3"} }

var table = [...]Row{
	{
		string(ReadWorkspace), "can read your workspace's files, and its repository's git folder",
		"fs.read, fs.list, fs.stat and fs.files, and the current line and selection in context.get. It also lets main read the workspace directly", "0.1",
	},
	{
		string(WriteData), "can store files in a data folder of its own",
		"fs.writeData, and reading those files back. It also keeps the HOME of main between starts", "0.1",
	},
	{
		execSyntax, "can run PROGRAM in the sandbox, where it reads your workspace",
		"PROGRAM as a tool's run or a server's command, and exec.run with any arguments. A program that exec.run starts gets no network and no write grants. Approval records the program's path", "0.1",
	},
	{
		hostSyntax, "can exchange data with HOST",
		"net.fetch over HTTPS, and connections from a child that lists HOST in its network. HOST is a name or an address, and may have a port. A leading * stands for exactly one label", "0.1",
	},
	{
		localhostSyntax, "can talk to whatever listens on port PORT of this machine",
		"net.fetch over HTTP or HTTPS, and connections from a child that lists the port in its network", "0.1",
	},
	{
		string(NetAny), "its servers can reach every host on the network",
		"connections from children with network = true. It does not cover net.fetch, this machine's own ports or link-local addresses", "0.2",
	},
	{
		string(GraphRead), "can read the workspace graph",
		"graph.node, graph.children, graph.neighbors and graph.search", "0.1",
	},
	{
		string(GraphWrite), "can add, rename, describe, tag, move and remove graph nodes; changes carry its name and have no undo",
		"graph.create, graph.patch, graph.move and graph.remove, in this workspace only. It does not include graph:read", "0.2",
	},
	{
		string(AgentsRead), "can see your agents, their activity and their conversations",
		"agents.list and agents.get. From API 0.2 it also allows agents.transcript, which leaves out tool results and command output", "0.1",
	},
	{
		string(AgentsWrite), "can send your agents text that they may act on",
		"agents.send, agents.attach, and a prompt in agents.start", "0.2",
	},
	{
		string(AgentsStart), "can start agents, outside the sandbox and at your expense, up to N in ten minutes",
		"agents.start, as often as the limit agent_starts permits", "0.2",
	},
	{
		string(AgentsTools), "can offer tools to your agents, who read the answers",
		"serving the plugin's tools, prompts, resources and instructions. Without it, none are served", "0.2",
	},
	{
		string(ClipboardWrite), "can replace what is on your clipboard",
		"clipboard.write", "0.2",
	},
	{
		string(Terminal), "can open visible terminals that run commands as you, with no sandbox",
		"terminal.open, terminal.show and terminal.close. A plugin can show and close only its own terminals", "0.2",
	},
	{
		string(DocsWrite), "can edit documents open in your editor, one undo step an edit",
		"docs.edit", "0.2",
	},
	{
		string(SetupRead), "can see how your coding agents are configured: names and paths, never keys or tokens",
		"setup.read and setup.layer", "0.2",
	},
	{
		readSyntax, "can read everything under PATH",
		"reading that path, for its servers, run tools and main", "0.3",
	},
	{
		writeSyntax, "can change everything under PATH",
		"reading and writing that path, for its servers, run tools and main", "0.3",
	},
	{
		string(WriteWorkspace), "can change your workspace's files, including scripts that you later run unsandboxed",
		"writing the workspace, for its servers, run tools and main", "0.3",
	},
	{
		string(AgentsSample), "can have your agent's model write text, at your expense",
		"MCP sampling requests from its servers", "0.3",
	},
	{
		listenSyntax, "can listen on port PORT of this machine, where every program and web page on it can connect",
		"listening on that TCP port, for its servers. Other machines cannot connect, whichever address the server asks for", "0.3",
	},
	{
		string(ListenAny), "can listen on any free port of this machine, where every program and web page on it can connect",
		"listening on any TCP port, for a server that picks its own", "0.3",
	},
	{
		socketSyntax, "can talk to whatever listens on the socket PATH",
		"connecting to that unix socket, for its servers. The person is warned if the socket is known to give control of the machine", "0.3",
	},
}
