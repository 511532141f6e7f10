package manifest

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"paddock/capability"
)

// modelFlowServer is the MCP server of a package whose tools have no commands.
const modelFlowServer = "index.js"

// readModelFlowTools reads the dialect in which each tool has a command line.
func readModelFlowTools(root *table, files fs.FS) *Plugin {
	p := newForeign(root, ModelFlowTools)
	network := readModelFlowShared(p, root)
	tools, hasServer := root.tables("tools"), exists(files, modelFlowServer)
	for _, t := range tools {
		tool := Tool{Name: t.text("name"), Description: t.text("description"), Parameters: t.object("parameters"), Network: network}
		switch tool.Run = t.command("run"); {
		case len(tool.Run) > 0:
			tool.Run[0] = p.allowProgram(tool.Run[0])
			p.Tools = append(p.Tools, tool)
		case !hasServer && !t.has("run"):
			t.problem("run", "nothing answers tool %q; give it a run command, or add an MCP server as %s", tool.Name, modelFlowServer)
		}
	}
	switch {
	case hasServer && (len(tools) == 0 || len(p.Tools) < len(tools)):
		p.addServer(Server{Command: "node", Args: []string{"${plugin}/" + modelFlowServer}, Network: network, SettingsInInitialize: len(p.Settings) > 0})
	case len(tools) == 0:
		root.problem("tools", "the package has no tools; list some, or add an MCP server as %s", modelFlowServer)
	case len(p.Settings) > 0:
		p.cannot("settings", "the format passes them only to an MCP server, and this package has none")
	}
	return p
}

// readModelFlowRuntime reads the dialect that is one MCP server.
func readModelFlowRuntime(root *table) *Plugin {
	p := newForeign(root, ModelFlowRuntime)
	if id := root.text("id"); id != "" {
		// The name is for display, and often in a script that ours cannot hold.
		short := NormalName(id[strings.LastIndexByte(id, '.')+1:])
		if short != "" && (p.ID == "" || strings.ContainsFunc(p.ID, func(r rune) bool { return r > unicode.MaxASCII })) {
			p.Name = short
		}
		p.ID = id
	}
	runtime := root.table("runtime")
	s := Server{
		Command: runtime.text("command"), Args: runtime.texts("args"), Env: runtime.mapping("env"),
		Dir:     path.Clean(runtime.text("workingDir")),
		Network: readModelFlowShared(p, root), SettingsInInitialize: true,
	}
	if s.Command == "" {
		root.problem("runtime", "runtime has no command; name the program that starts the server")
		return nil
	}
	if inDir := path.Join(s.Dir, s.Command); strings.Contains(s.Command, "/") && !path.IsAbs(s.Command) {
		s.Command = inDir
	}
	p.addServer(s)
	return p
}

// readModelFlowShared reads what both dialects may have, and returns the network that their children ask for.
func readModelFlowShared(p *Plugin, root *table) Network {
	for _, t := range root.tables("settings") {
		p.addSetting(readModelFlowSetting(t))
	}
	p.AskHosts = !root.has("permissions")
	for _, item := range root.typed("permissions", kindList).items {
		if item.kind == kindString {
			p.translatePermission(item.text, root.table(""))
		} else if root.expect("permissions", item, kindTable) {
			t := root.reader.open(item, "permissions")
			p.translatePermission(t.text("type"), t)
		}
	}
	if len(root.tables("windows")) > 0 {
		p.cannot("windows", "they belong to ModelFlow's desktop application")
	}
	// This is taken first, since Paddock holds a source's connection and the children need none to its host.
	network := Network{Any: p.Allow.Has(capability.NetAny), Hosts: p.Allow.Hosts()}
	p.addNativeTables(root)
	for _, t := range root.tables("eventSources") {
		p.addEventSource(t)
	}
	for _, t := range root.tables("menuEntries") {
		p.addMenuEntry(t)
	}
	return network
}

// addNativeTables reads the lists that are written as in plugin.toml, and asks for what they need.
func (p *Plugin) addNativeTables(root *table) {
	p.Sources, p.On = readAll(root, "sources", readSource), readAll(root, "on", readSubscription)
	p.Pages, p.Actions = readAll(root, "pages", readPage), readAll(root, "actions", readAction)
	p.Tests = readAll(root, "tests", readTest)
	for _, source := range p.Sources {
		if endpoint, err := source.Endpoint(); err == nil && !p.Allow.CoversHost(endpoint.Address) {
			p.allow(capability.Net(endpoint.Address))
		}
	}
	for _, on := range p.On {
		if len(on.Run) > 0 {
			on.Run[0] = p.allowProgram(on.Run[0])
		}
		for _, kind := range on.Events {
			if needed, guarded := NeededToSee(kind); guarded {
				p.allow(needed)
			}
		}
	}
}

func (p *Plugin) addMenuEntry(t *table) {
	a := Action{Title: t.text("label"), Tool: t.text("action"), Arguments: t.object("args")}
	switch what := fmt.Sprintf("menu entry %q", a.Title); {
	case a.Tool == "" || a.Title == "" || !isTitle(a.Title):
		p.cannot(what, fmt.Sprintf("it needs a tool as its action, and a label of at most %d characters", maxTitle))
	case len(p.Actions) >= maxPages || slices.ContainsFunc(p.Actions, func(other Action) bool { return other.Title == a.Title }):
		p.cannot(what, fmt.Sprintf("a plugin has at most %d, each with its own label", maxPages))
	default:
		p.Actions = append(p.Actions, a)
	}
}

// addEventSource keeps to ModelFlow's intervals: a minute unless given, and at least five seconds.
func (p *Plugin) addEventSource(t *table) {
	id, seconds := t.text("id"), 60.0
	if interval := t.number("interval"); interval != nil {
		seconds = min(max(*interval, 5), 1e8)
	}
	s := Source{
		Name: NormalName(id), Type: t.text("type"), Tool: t.text("tool"), Arguments: t.object("pollArguments"),
		Every: Interval(fmt.Sprintf("%.0fs", seconds)),
	}
	if s.Name == "" || slices.ContainsFunc(p.Sources, func(other Source) bool { return other.Name == s.Name }) {
		s.Name += fmt.Sprintf("source_%d", len(p.Sources)+1)
	}
	switch what := fmt.Sprintf("event source %q", id); {
	case s.Type != Poll || s.Tool == "":
		p.cannot(what, `eventSources takes only the type poll, with a tool; declare a connection under "sources"`)
	case len(p.Sources) >= maxReactions:
		p.cannot(what, fmt.Sprintf("a plugin has at most %d", maxReactions))
	default:
		p.Sources = append(p.Sources, s)
	}
}

func readModelFlowSetting(t *table) Setting {
	s := Setting{
		Key: t.text("key"), Type: TypeString, Title: t.text("label"), Description: t.text("description"),
		Required: t.flag("required"), Default: readDefault(t),
	}
	switch typ := t.text("type"); typ {
	case TypeNumber, TypeBoolean:
		s.Type = typ
	case "password":
		s.Type = TypeSecret
	case "select":
		s.Type = TypeChoice
		s.Choices = readAll(t, "options", func(option *table) string { return option.scalar("value") })
	}
	return s
}

func (p *Plugin) translatePermission(name string, t *table) {
	what := fmt.Sprintf("permission %q", name)
	switch name {
	case "network":
		p.allowHosts(t.texts("allowedHosts"))
	case "filesystem":
		p.allowPaths(t.texts("allowedPaths"))
	case "event_source": // each source is named on its own
	case "browser", "clipboard", "notification", "window":
		p.cannot(what, "a confined server cannot reach your desktop")
	default:
		if c, err := capability.Parse(name); err == nil {
			p.allow(c)
		} else {
			p.cannot(what, "Paddock has no such capability")
		}
	}
}

func (p *Plugin) allowHosts(hosts []string) {
	if slices.Contains(hosts, "*") {
		p.allow(capability.NetAny)
	}
	p.AskHosts = p.AskHosts || len(hosts) == 0
	for _, host := range hosts {
		if canonical, err := capability.ParseHost(host); err == nil {
			p.allow(capability.Net(canonical))
		} else if host != "*" {
			p.cannot(fmt.Sprintf("host %q", host), err.Error())
			p.AskHosts = true
		}
	}
}

func (p *Plugin) allowPaths(paths []string) {
	if len(paths) == 0 {
		p.allow(capability.ReadWorkspace, capability.WriteData)
		p.cannot(`permission "filesystem" for every path`, "it reads the workspace and writes its own data folder; grant other paths with `paddock grant`")
	}
	for _, folder := range paths {
		grants := Setting{Access: AccessWrite}.Grants(strings.TrimSuffix(strings.TrimRight(folder, "*"), "/") + "/")
		if len(grants) == 0 || strings.Trim(folder, "*") == "" {
			p.cannot(fmt.Sprintf("path %q", folder), "a grant is of one absolute path; give one with `paddock grant`")
			continue
		}
		p.allow(grants...)
	}
}
