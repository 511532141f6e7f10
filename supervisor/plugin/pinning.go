package plugin

import (
	"slices"
	"time"

	"paddock/mcpbridge"
	"paddock/supervisor/definitions"
)

// Pins reports whether agents see only those definitions of a child that a person has accepted.
func (p *Plugin) Pins(child Child) bool { return child.Lists && !p.Version.Linked && !child.Dynamic }

// Accepted returns the definitions that a person accepted for a child here, with those that the manifest declares.
func (p *Plugin) Accepted(child Child) mcpbridge.Definitions {
	var listed mcpbridge.Definitions
	if accepted := p.accepted(child); accepted != nil {
		listed = accepted.Definitions
	}
	return p.Declared(child, listed)
}

// AcceptedAt returns when a person last accepted a child's definitions, or the zero time.
func (p *Plugin) AcceptedAt(child Child) time.Time {
	if accepted := p.histories[child.Name].accepted; len(accepted) > 0 {
		return accepted[0].Time
	}
	return time.Time{}
}

// Declared adds to what a child listed the tools that the manifest defines for it and that it may run.
func (p *Plugin) Declared(child Child, listed mcpbridge.Definitions) mcpbridge.Definitions {
	if child.Kind == Run {
		return definitions.WithDeclared(listed, p.RunTools())
	}
	return definitions.WithDeclared(listed, child.Tools)
}

// Changes returns how a listing differs from what was accepted, in the words that agents here will read.
func (p *Plugin) Changes(child Child, accepted, listed mcpbridge.Definitions) []definitions.Change {
	return definitions.Diff(p.localize(child, accepted), p.localize(child, p.Declared(child, listed)))
}

func (p *Plugin) localize(child Child, recorded mcpbridge.Definitions) mcpbridge.Definitions {
	home, _ := p.Home(child)
	return definitions.Localize(recorded, p.Workspace, home)
}

// Unaccepted returns the definitions in a listing that no project has accepted.
func (p *Plugin) Unaccepted(child Child, listed mcpbridge.Definitions) []definitions.Change {
	here := p.accepted(child)
	if here == nil || !p.Pins(child) {
		return nil
	}
	changes := definitions.Held(here.Definitions, listed)
	for _, other := range p.histories[child.Name].accepted {
		if other != here && len(changes) > 0 {
			there := definitions.Held(other.Definitions, listed)
			changes = slices.DeleteFunc(changes, func(c definitions.Change) bool { return !c.Among(there) })
		}
	}
	return changes
}

// Held returns the unaccepted definitions that a child has shown to any harness in this workspace.
func (p *Plugin) Held(child Child) (held []definitions.Change) {
	for _, seen := range p.histories[child.Name].seen {
		held = append(held, slices.DeleteFunc(p.Unaccepted(child, seen.Definitions), func(c definitions.Change) bool { return c.Among(held) })...)
	}
	return held
}

// visible returns what agents may see of a child, were all of it served. live is what it lists now, if it has run.
func (p *Plugin) visible(child Child, live *mcpbridge.Definitions) (d mcpbridge.Definitions) {
	accepted, last := p.histories[child.Name].accepted, p.latest(child)
	switch {
	case !child.Lists || last == nil && live == nil || p.Pins(child) && len(accepted) == 0:
	case live == nil && (!p.Pins(child) || len(accepted) > 1):
		d = p.visible(child, &last.Definitions)
	case live == nil:
		d, d.Resources = accepted[0].Definitions, last.Definitions.Resources
	case !p.Pins(child):
		d = *live
	case len(accepted) == 1:
		d = definitions.Pin(accepted[0].Definitions, *live)
	default:
		d = definitions.Undo(*live, p.Unaccepted(child, *live))
	}
	if live == nil && last != nil && last.Workspace != p.Workspace && last.Workspace != "" {
		d.Resources = nil // they are another workspace's data
	}
	return d
}
