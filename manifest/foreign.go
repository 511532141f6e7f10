package manifest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"paddock/capability"
)

// foreignServer names the one server of a package in another format.
const foreignServer = "server"

// readForeign tells the JSON formats apart by their keys. It returns nil if the document cannot be a plugin.
// Their unknown keys are ignored, as their own readers do.
func readForeign(root *table, files fs.FS) *Plugin {
	switch {
	case root.has("server") && root.has("_meta") && !root.has("name"): // as the registry's API wraps an entry
		return readRegistry(root.table("server"))
	case root.has("manifest_version") && root.has("server") || root.has("dxt_version") || root.has("mcpb_version"):
		return readBundle(root)
	case root.has("runtime") || root.has("manifestVersion"):
		return readModelFlowRuntime(root)
	case root.has("packages") || root.has("remotes"):
		return readRegistry(root)
	case root.has("server"):
		return readBundle(root)
	case root.has("tools") || root.has("name") && exists(files, modelFlowServer):
		return readModelFlowTools(root, files)
	case root.has("mcpServers") || root.has("servers"):
		root.problem("", "this is a harness's configuration and not a package; use `paddock import`")
	default:
		root.problem("", "this is no manifest that Paddock knows: it has no server (MCPB), tools or runtime (ModelFlow), or packages (server.json); write a plugin.toml")
	}
	return nil
}

func exists(files fs.FS, name string) bool {
	_, err := fs.Stat(files, name)
	return err == nil
}

// newForeign reads what all the other formats share.
func newForeign(root *table, format Format) *Plugin {
	name := root.text("name")
	p := &Plugin{
		Format:      format,
		ID:          name,
		Name:        NormalName(name[strings.LastIndexByte(name, '/')+1:]),
		Version:     root.scalar("version"),
		Description: root.text("description"),
		Allow:       capability.Set{capability.AgentsTools},
	}
	if p.Name == "" && name != "" { // a name in another script
		p.Name = fmt.Sprintf("plugin-%.3x", sha256.Sum256([]byte(name)))
	}
	if author := root.get("author"); author != nil && author.kind == kindTable {
		p.Author = root.table("author").text("name")
	} else {
		p.Author = strings.Join(root.texts("author"), ", ")
	}
	return p
}

func (p *Plugin) allow(more ...capability.Capability) {
	if len(p.Allow) <= maxItems { // past that the plugin is refused
		p.Allow = p.Allow.With(more...)
	}
}

func (p *Plugin) cannot(what, why string) {
	if u := (Unsupported{printable(what), printable(why)}); len(p.Unsupported) < maxItems && !slices.Contains(p.Unsupported, u) {
		p.Unsupported = append(p.Unsupported, u)
	}
}

// allowProgram asks for a program, and returns the name to run it by.
func (p *Plugin) allowProgram(program string) string {
	if program == "python" { // the name on Windows; many Linux systems have no such command
		program = "python3"
	}
	program = programName(program)
	if c, err := capability.Parse("exec:" + program); err == nil {
		p.allow(c)
	}
	return program
}

func (p *Plugin) addServer(s Server) {
	s.Name, s.Command = foreignServer, p.allowProgram(s.Command)
	p.Servers = append(p.Servers, s)
}

// addSetting forgives what the other formats do not check.
func (p *Plugin) addSetting(s Setting) {
	if s.Type != TypeNumber {
		s.Min, s.Max = nil, nil
	}
	if s.Type != TypeChoice {
		s.Choices = nil
	} else if len(s.Choices) == 0 {
		s.Type = TypeString
	}
	if s.Default != nil && s.Check(*s.Default) != nil {
		p.cannot("the default of setting "+s.Key, "it is not a value that the setting allows")
		s.Default = nil
	}
	if len(p.Settings) <= maxItems {
		p.Settings = append(p.Settings, s)
	}
}

// mayBeEmpty reports whether a child can start while the setting has no value.
func (s Setting) mayBeEmpty() bool { return !s.Required && s.Default == nil }

// optionalVariable is text and the setting's value, or nothing while the setting is empty.
func optionalVariable(key, text string) string { return SettingVariable(key + "?" + text) }
