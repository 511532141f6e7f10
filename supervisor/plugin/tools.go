package plugin

import (
	"encoding/json"
	"fmt"
	"slices"

	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/mcpbridge/jsonscan"
	"paddock/supervisor/definitions"
	"paddock/supervisor/nilmap"
)

// Entry returns what the bridge is to serve of a child. live is what it lists now, if it has run.
// Tools that are off stay in the entry, withheld, so that switching one off renames no other.
func (p *Plugin) Entry(child Child, live *mcpbridge.Definitions) mcpbridge.Server {
	o := definitions.WithDeclared(p.localize(child, p.visible(child, live)), child.Tools)
	entry := mcpbridge.Server{Plugin: p.Name, Name: child.Name, Definitions: o}
	if child.Off != "" {
		entry.Definitions = mcpbridge.Definitions{Tools: o.Tools}
	} else if len(p.profileTools()) > 0 { // nothing but those tools leads to the plugin
		features := mcpbridge.Features{Logging: o.Features.Logging, Initialize: o.Features.Initialize, Tasks: o.Features.Tasks}
		entry.Definitions = mcpbridge.Definitions{Tools: o.Tools, Checked: o.Checked, Fallbacks: o.Fallbacks, Instructions: o.Instructions, Protocol: o.Protocol, Features: features}
	}
	for _, tool := range child.Tools {
		if len(tool.Run) > 0 && !p.Grants.Has(RunChild(tool).Needs) {
			nilmap.Set(&entry.Withheld, tool.Name, true)
		}
	}
	for _, on := range p.Manifest.On {
		if on.Via != "" && child.Kind == Main { // an agent could make up events with it
			nilmap.Set(&entry.Withheld, on.Via, true)
		}
	}
	if child.Off != "" || len(p.DisabledTools) > 0 || p.Profile != nil {
		for _, definition := range o.Tools {
			if own, _, readOnly := mcpbridge.Describe(definition); child.Off != "" || p.disabled(child.Name, own) || !p.inProfile(child.Name, own, readOnly) {
				nilmap.Set(&entry.Withheld, own, true)
			}
		}
	}
	return entry
}

func (p *Plugin) entries() (entries []mcpbridge.Server) {
	for _, child := range p.Children {
		entries = append(entries, p.Entry(child, nil))
	}
	return entries
}

// A switch or a profile records a tool by its own name, which covers every child's, so that it still
// holds when an update moves the tool. Only where children share the name is it qualified.
func qualified(child, own string) string { return child + "/" + own }

func (p *Plugin) disabled(child, own string) bool {
	return p.DisabledTools[own] || p.DisabledTools[qualified(child, own)]
}

// A ToolState is one of a plugin's tools.
type ToolState struct {
	Name        string          `json:"name"` // as agents see it
	Own         string          `json:"own_name"`
	Description string          `json:"description,omitempty"`
	Enabled     bool            `json:"enabled"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
}

// ToolStates returns the tools that are served, or would be if they were enabled.
func (p *Plugin) ToolStates() []ToolState {
	whole := *p
	whole.DisabledTools = nil
	states := []ToolState{}
	for _, tool := range namedTools(whole.entries()) {
		_, description, _ := mcpbridge.Describe(tool.Definition)
		states = append(states, ToolState{tool.Name, tool.Own, description, !p.disabled(tool.Server, tool.Own), jsonscan.Parse(tool.Definition).Get("inputSchema")})
	}
	return states
}

// WhyNotServed says why agents do not get a tool of this name, or nothing if the plugin is served and has none.
func (p *Plugin) WhyNotServed(name string) string {
	if p.Off != "" {
		return p.Name + " " + p.Off
	}
	for _, tool := range p.ToolStates() {
		if tool.Name == name && !tool.Enabled {
			return "it is disabled; run `" + ShellLine("paddock", "enable", p.Name, "--tool", tool.Own) + "`"
		}
	}
	for _, child := range p.Children {
		if child.Off != "" {
			return p.Title(child.Name) + " " + child.Off
		}
	}
	return ""
}

// namedTools returns the tools of entries, under the names that agents see by default.
func namedTools(entries []mcpbridge.Server) []mcpbridge.Tool {
	bridge := mcpbridge.New(mcpbridge.Options{})
	bridge.Update(entries)
	return bridge.Tools()
}

// A Tool is the tool that a person named.
type Tool struct {
	mcpbridge.Tool
	Namesakes []mcpbridge.Tool // the other children's, of the same own name
}

// Key returns the name that it is recorded by.
func (t Tool) Key() string {
	if len(t.Namesakes) > 0 {
		return qualified(t.Server, t.Own)
	}
	return t.Own
}

// FindTool takes a tool's own name, its qualified one, or the one that agents see. It need not be served.
func (p *Plugin) FindTool(typed string) (Tool, error) {
	entries := p.entries()
	for i := range entries {
		entries[i].Withheld = nil
	}
	tools := namedTools(entries)
	i := slices.IndexFunc(tools, func(t mcpbridge.Tool) bool { return t.Answers(typed) || typed == qualified(t.Server, t.Own) })
	if i >= 0 {
		found := tools[i]
		return Tool{found, slices.DeleteFunc(tools, func(t mcpbridge.Tool) bool { return t.Own != found.Own || t.Server == found.Server })}, nil
	}
	// Until approval its tools are unknown, and a dynamic server's may be yet to come.
	if !p.Approved || p.DisabledTools[typed] || slices.ContainsFunc(p.Manifest.Servers, func(s manifest.Server) bool { return s.Dynamic }) {
		return Tool{Tool: mcpbridge.Tool{Own: typed}}, nil
	}
	return Tool{}, fmt.Errorf("%s has no tool %q; `paddock show %[1]s` lists its tools", p.Name, typed)
}

// Switches returns the keys to set so that the tool is on or off, and its namesakes stay as they are.
func (p *Plugin) Switches(t Tool, on bool) map[string]bool {
	switches := map[string]bool{t.Key(): on}
	// It may have been switched off under its other name, before it had namesakes or while it did.
	if own := qualified(t.Server, t.Own); on && p.DisabledTools[own] {
		switches[own] = true
	}
	if on && p.DisabledTools[t.Own] {
		switches[t.Own] = true
		for _, other := range t.Namesakes {
			switches[qualified(other.Server, other.Own)] = false
		}
	}
	return switches
}
