// Package manifest reads every package format into one [Plugin] value.
//
// Start with [Load], which takes a package's folder in any format. Its error is a [Problems] that lists everything
// wrong at once. [Variables] expands a plugin's commands when they are run.
//
// A file goes one way: its text becomes nodes (node.go), which a format's reader takes by type (table.go) to make a
// Plugin (native.go, foreign.go), whose rules are the same for every format (validate.go).
//
// Below it, tree copies and hashes a package's files, archive unpacks and packs them, signature and scan say what
// they are, and catalog is the index that lists packages. launcher recognises commands that fetch code, recipe knows
// well-known servers, harness reads the files that list them, and scaffold writes a new plugin.
package manifest

import (
	"encoding/json"
	"maps"
	"slices"

	"paddock/capability"
)

// A Plugin is what a package declares, whatever its format.
//
// The first word of each command is in the form of [capability.ProgramName]. Commands, arguments and the values of
// Env may hold [Variables].
type Plugin struct {
	Name        string `json:"name"`
	Version     string `json:"version,omitempty"`
	API         string `json:"api,omitempty"` // empty: the newest
	Description string `json:"description,omitempty"`
	Author      string `json:"author,omitempty"` // as the package claims; only a signature proves a publisher

	Main     []string       `json:"main,omitempty"` // a command, or a .wasm file and its arguments
	Allow    capability.Set `json:"allow,omitempty"`
	Limits   Limits         `json:"limits,omitzero"`
	Tools    []Tool         `json:"tools,omitempty"`
	Servers  []Server       `json:"servers,omitempty"`
	Settings []Setting      `json:"settings,omitempty"`
	Pages    []Page         `json:"pages,omitempty"`
	Actions  []Action       `json:"actions,omitempty"`
	On       []Subscription `json:"on,omitempty"`
	Sources  []Source       `json:"sources,omitempty"`
	Tests    []Test         `json:"tests,omitempty"`
	Setup    *Setup         `json:"setup,omitempty"`

	Format Format `json:"format,omitempty"` // empty for a Plugin built in code
	ID     string `json:"id,omitempty"`     // what the package calls itself, in a format whose names are not ours
	// Unsupported is what the package asks for and will not get. Installing shows it.
	Unsupported []Unsupported `json:"unsupported,omitempty"`
	// AskHosts means that the package does not say which hosts it needs, so approval asks the person.
	AskHosts bool `json:"ask_hosts,omitempty"`
	// Recipe means that one has said which hosts the server needs, so none is guessed from its code.
	Recipe bool `json:"recipe,omitempty"`
	// Download means that the manifest only points at a bundle: fetch that, and load it in this one's place.
	Download *Download `json:"download,omitempty"`
}

// A Format is a kind of manifest.
type Format string

// The formats that [Load] reads.
const (
	Native           Format = "plugin.toml"
	ModelFlowTools   Format = "modelflow-tools"
	ModelFlowRuntime Format = "modelflow-runtime"
	Bundle           Format = "mcpb" // and DXT, its former name
	Registry         Format = "server.json"
)

// A Tool is run once for each call or, without Run, answered by the plugin's Main.
type Tool struct {
	Name        string            `json:"name"`
	Description string            `json:"description,omitempty"`
	Run         []string          `json:"run,omitempty"`
	Parameters  json.RawMessage   `json:"parameters,omitempty"` // a JSON Schema; empty: any object
	Annotations json.RawMessage   `json:"annotations,omitempty"`
	Network     Network           `json:"network,omitzero"`
	Env         map[string]string `json:"env,omitempty"`
}

// A Server is an MCP server: a command that speaks on stdio, or a URL.
type Server struct {
	Name        string            `json:"name"` // without "<plugin>."
	Command     string            `json:"command,omitempty"`
	Args        []string          `json:"args,omitempty"`
	URL         string            `json:"url,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	Network     Network           `json:"network,omitzero"`
	Env         map[string]string `json:"env,omitempty"`
	NoWorkspace bool              `json:"no_workspace,omitempty"`
	IdleMinutes *int              `json:"idle_minutes,omitempty"` // nil: the default; 0: never stopped for being idle
	SharedHome  bool              `json:"shared_home,omitempty"`
	Dynamic     bool              `json:"dynamic,omitempty"`

	// WorkspaceByGrant means that it sees the workspace only while fs:read:workspace or fs:write:workspace is granted.
	WorkspaceByGrant bool `json:"workspace_by_grant,omitempty"`
	// Dir is the folder that it starts in, relative to the package ("." for its root). Empty: the usual one.
	// Only a Plugin built in code may name an absolute one.
	Dir string `json:"dir,omitempty"`
	// SettingsInInitialize means that it expects [Plugin.InitParams] among the parameters of initialize.
	SettingsInInitialize bool `json:"settings_in_initialize,omitempty"`
}

// Network is what one child asks to reach.
type Network struct {
	Any   bool     `json:"any,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
}

// Setup is a build step, run once in the package's folder when it is installed.
type Setup struct {
	Run     []string          `json:"run"`
	Network Network           `json:"network,omitzero"` // hosts beyond the person's package registries; not part of Allow
	Env     map[string]string `json:"env,omitempty"`
}

// Unsupported is one thing that a package of another format asks for and Paddock does not give.
type Unsupported struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// A Download is a bundle at a URL.
type Download struct {
	URL    string `json:"url"`
	SHA256 string `json:"sha256"` // of the file, in lower-case hex
}

// Setting returns the setting with this key.
func (p *Plugin) Setting(key string) (Setting, bool) {
	i := slices.IndexFunc(p.Settings, func(s Setting) bool { return s.Key == key })
	if i < 0 {
		return Setting{}, false
	}
	return p.Settings[i], true
}

// CommandLine returns the server's program and its arguments, or nothing for a remote one.
func (s Server) CommandLine() []string {
	if s.IsRemote() {
		return nil
	}
	return append([]string{s.Command}, s.Args...)
}

// Texts returns all of the server that may hold variables.
func (s Server) Texts() []string {
	if s.IsRemote() {
		return slices.AppendSeq([]string{s.URL}, maps.Values(s.Headers))
	}
	return slices.AppendSeq(slices.Clone(s.Args), maps.Values(s.Env))
}

// Commands returns every command that the plugin runs once it is installed.
func (p *Plugin) Commands() [][]string {
	commands := [][]string{p.Main}
	for _, server := range p.Servers {
		commands = append(commands, server.CommandLine())
	}
	for _, tool := range p.Tools {
		commands = append(commands, tool.Run)
	}
	for _, subscription := range p.On {
		commands = append(commands, subscription.Run)
	}
	return slices.DeleteFunc(commands, func(command []string) bool { return len(command) == 0 })
}
