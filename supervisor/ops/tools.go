package ops

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"paddock/capability"
	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/mcpbridge/jsonscan"
	"paddock/supervisor/offer"
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

// Entry returns what the bridge is to serve of a child. live is what it offers now, if it has run.
func (p *Plugin) Entry(child policy.Child, live *mcpbridge.Offer) mcpbridge.Server {
	o := p.offerOf(child, live)
	if p.Off(child) != "" {
		return p.entry(child.Name, mcpbridge.Offer{Tools: o.Tools}, namesIn(o))
	}
	return p.entry(child.Name, o, nil)
}

// RunEntry is [Plugin.Entry] for the run tools.
func (p *Plugin) RunEntry() mcpbridge.Server {
	var ungranted map[string]bool
	for _, tool := range p.Manifest.Tools {
		if len(tool.Run) > 0 && (!p.Grants.Has(capability.AgentsTools) || !p.Grants.Has(capability.Exec(tool.Run[0]))) {
			store.Set(&ungranted, tool.Name, true)
		}
	}
	return p.entry(policy.RunName, offer.OfRunTools(p.Manifest.Tools), ungranted)
}

// entry also withholds the tools that are disabled or outside a profile. They stay in the offer, so that
// switching one off renames no other.
func (p *Plugin) entry(child string, o mcpbridge.Offer, withheld map[string]bool) mcpbridge.Server {
	if len(p.DisabledTools) > 0 || !p.part.whole() {
		for _, definition := range o.Tools {
			if own, _, readOnly := mcpbridge.Describe(definition); p.disabled(child, own) || !p.part.holds(child, own, readOnly) {
				store.Set(&withheld, own, true)
			}
		}
	}
	return mcpbridge.Server{Plugin: p.Name, Name: child, Offer: p.part.of(o), Withheld: withheld}
}

func (p *Plugin) entries() []mcpbridge.Server {
	entries := []mcpbridge.Server{p.RunEntry()}
	for _, child := range p.Children() {
		entries = append(entries, p.Entry(child, nil))
	}
	return entries
}

func namesIn(o mcpbridge.Offer) (names map[string]bool) {
	for _, definition := range o.Tools {
		store.Set(&names, offer.Name(definition), true)
	}
	return names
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

// toolStates returns the tools that are served, or would be if they were enabled.
func (p *Plugin) toolStates() []ToolState {
	whole := *p
	whole.DisabledTools = nil
	states := []ToolState{}
	for _, tool := range namedTools(whole.entries()) {
		_, description, _ := mcpbridge.Describe(tool.Definition)
		states = append(states, ToolState{tool.Name, tool.Own, description, !p.disabled(tool.Server, tool.Own), jsonscan.Parse(tool.Definition).Get("inputSchema")})
	}
	return states
}

// namedTools returns the tools of entries, under the names that agents see by default.
func namedTools(entries []mcpbridge.Server) []mcpbridge.Tool {
	bridge := mcpbridge.New(mcpbridge.Options{})
	bridge.Update(entries)
	return bridge.Tools()
}

// A foundTool is the tool that a person named.
type foundTool struct {
	mcpbridge.Tool
	namesakes []mcpbridge.Tool // the other children's, of the same own name
}

// key returns the name that it is recorded by.
func (t foundTool) key() string {
	if len(t.namesakes) > 0 {
		return qualified(t.Server, t.Own)
	}
	return t.Own
}

// findTool takes a tool's own name, its qualified one, or the one that agents see. It need not be served.
func (p *Plugin) findTool(typed string) (foundTool, error) {
	entries := p.entries()
	for i := range entries {
		entries[i].Withheld = nil
	}
	tools := namedTools(entries)
	i := slices.IndexFunc(tools, func(t mcpbridge.Tool) bool { return t.Answers(typed) || typed == qualified(t.Server, t.Own) })
	if i >= 0 {
		found := tools[i]
		return foundTool{found, slices.DeleteFunc(tools, func(t mcpbridge.Tool) bool { return t.Own != found.Own || t.Server == found.Server })}, nil
	}
	// Until approval its tools are unknown, and a dynamic server's may be yet to come.
	if !p.Approved || p.DisabledTools[typed] || slices.ContainsFunc(p.Manifest.Servers, func(s manifest.Server) bool { return s.Dynamic }) {
		return foundTool{Tool: mcpbridge.Tool{Own: typed}}, nil
	}
	return foundTool{}, fmt.Errorf("%s has no tool %q; `paddock show %[1]s` lists its tools", p.Name, typed)
}

// Namesakes returns, as agents see them, the other children's tools that have the same own name as one.
func (s *State) Namesakes(ctx context.Context, name, workspace, tool string) (names []string) {
	if p, err := s.approvedSomewhere(ctx, name, workspace); err == nil {
		found, _ := p.findTool(tool) // what does not exist has none
		for _, other := range found.namesakes {
			names = append(names, other.Name)
		}
	}
	return names
}

// SetToolEnabled switches one tool on or off, in one workspace or in all. It
// takes the tool's own name or the one that agents see.
func (s *State) SetToolEnabled(ctx context.Context, name, workspace, tool string, enabled bool) error {
	p, err := s.approvedSomewhere(ctx, name, workspace)
	if err != nil {
		return err
	}
	found, err := p.findTool(tool)
	if err != nil {
		return err
	}
	switches := map[string]bool{found.key(): enabled}
	// It may have been switched off under its other name, before it had namesakes or while it did.
	if own := qualified(found.Server, found.Own); enabled && p.DisabledTools[own] {
		switches[own] = true
	}
	if enabled && p.DisabledTools[found.Own] {
		switches[found.Own] = true
		for _, other := range found.namesakes {
			switches[qualified(other.Server, other.Own)] = false
		}
	}
	return s.edit(ctx, name, func(e *edit) error {
		for key, on := range switches {
			if workspace == store.Everywhere {
				for _, scope := range e.Scopes {
					delete(scope.Tools, key)
				}
			}
			store.Set(&e.Scope(workspace).Tools, key, on)
		}
		e.audit(workspace, switched(enabled), found.key())
		return nil
	})
}
