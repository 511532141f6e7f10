package plugin

import (
	"slices"
	"time"

	"paddock/mcpbridge"
	"paddock/supervisor/definitions"
	"paddock/supervisor/nilmap"
)

// A Recording is what one child of one version listed in one workspace, after [Plugin.Generalize].
type Recording struct {
	Plugin, Version, Child string
	Workspace              string // empty if it ran without one
	// Accepted means that a person accepted it. Otherwise it is what the child listed when it last ran there.
	Accepted    bool
	Time        time.Time
	Definitions mcpbridge.Definitions
}

// recorded is what is known of one child. There are several accepted recordings only if they differ.
type recorded struct {
	accepted []*Recording // newest first
	here     *Recording   // the newest of this workspace, accepted or not
	seen     *Recording   // what it listed when it last ran in this workspace
}

func (p *Plugin) sortRecordings() {
	for i := range p.Recordings {
		r := &p.Recordings[i]
		known := p.recorded[r.Child]
		if r.Accepted {
			known.accepted = append(known.accepted, r)
			slices.SortFunc(known.accepted, func(a, b *Recording) int { return b.Time.Compare(a.Time) })
		}
		if !r.Accepted {
			known.seen = r
		}
		if r.Workspace == p.Workspace && (known.here == nil || r.Time.After(known.here.Time)) {
			known.here = r
		}
		nilmap.Set(&p.recorded, r.Child, known)
	}
}

// latest returns the best guess at what the child lists here, or nil.
func (r recorded) latest() *Recording {
	if r.here != nil || len(r.accepted) == 0 {
		return r.here
	}
	return r.accepted[0]
}

// Records reports whether what a child lists is recorded at approval, and held to that.
func (p *Plugin) Records(child Child) bool { return child.Lists && !p.Version.Linked && !child.Dynamic }

// Generalize returns what a child lists here in the form in which it is recorded and compared.
func (p *Plugin) Generalize(child Child, listed mcpbridge.Definitions) mcpbridge.Definitions {
	home, _ := p.Home(child)
	return definitions.Generalize(listed, p.Workspace, home)
}

// Accepted returns the definitions that a person accepted for a child here, with those that the manifest declares.
func (p *Plugin) Accepted(child Child) mcpbridge.Definitions {
	var listed mcpbridge.Definitions
	if accepted := p.acceptedHere(child); accepted != nil {
		listed = accepted.Definitions
	}
	return p.Declared(child, listed)
}

func (p *Plugin) acceptedHere(child Child) *Recording {
	accepted := p.recorded[child.Name].accepted
	if len(accepted) == 0 {
		return nil
	}
	return accepted[max(0, slices.IndexFunc(accepted, func(r *Recording) bool { return r.Workspace == p.Workspace }))]
}

// AcceptedAt returns when a person last accepted a child's definitions, or the zero time.
func (p *Plugin) AcceptedAt(child Child) time.Time {
	if accepted := p.recorded[child.Name].accepted; len(accepted) > 0 {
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
	home, _ := p.Home(child)
	return definitions.Diff(definitions.Localize(accepted, p.Workspace, home), definitions.Localize(p.Declared(child, listed), p.Workspace, home))
}

// Held returns a child's definitions that wait for approval, since no project has accepted them.
// live is what it lists now, if it has run.
func (p *Plugin) Held(child Child, live *mcpbridge.Definitions) []definitions.Change {
	known := p.recorded[child.Name]
	if live == nil && known.seen != nil {
		live = &known.seen.Definitions
	}
	if live == nil || len(known.accepted) == 0 || !p.Records(child) {
		return nil
	}
	held := definitions.Held(p.acceptedHere(child).Definitions, *live)
	for _, other := range known.accepted {
		if len(held) > 0 && len(known.accepted) > 1 {
			heldThere := definitions.Held(other.Definitions, *live)
			held = slices.DeleteFunc(held, func(c definitions.Change) bool {
				return !slices.ContainsFunc(heldThere, func(d definitions.Change) bool { return d.String() == c.String() })
			})
		}
	}
	return held
}

// listing returns what agents may see of a child, were all of it served. live is what it lists now, if it has run.
func (p *Plugin) listing(child Child, live *mcpbridge.Definitions) (o mcpbridge.Definitions) {
	known := p.recorded[child.Name]
	last := known.latest()
	switch {
	case !child.Lists || last == nil && live == nil || p.Records(child) && len(known.accepted) == 0:
	case live == nil && (!p.Records(child) || len(known.accepted) > 1):
		o = p.listing(child, &last.Definitions)
	case live == nil:
		o, o.Resources = known.accepted[0].Definitions, last.Definitions.Resources
	case !p.Records(child):
		o = *live
	case len(known.accepted) == 1:
		o = definitions.Pin(known.accepted[0].Definitions, *live)
	default:
		o = definitions.Undo(*live, p.Held(child, live))
	}
	if live == nil && last != nil && last.Workspace != p.Workspace && last.Workspace != "" {
		o.Resources = nil // they are another workspace's data
	}
	return o
}

// LastDefinitions returns what a child listed when it last ran, unless it may be another program by now.
func (p *Plugin) LastDefinitions(child Child) mcpbridge.Definitions {
	switch known := p.recorded[child.Name]; {
	case p.Version.Linked || known.latest() == nil:
		return mcpbridge.Definitions{}
	case len(known.accepted) > 0 && known.accepted[0].Definitions.Features.Initialize:
		return known.accepted[0].Definitions // it also knows the newer protocol, which a run in the older one does not show
	default:
		return known.latest().Definitions
	}
}

// LastRecording returns the recording that stands for a child here, or nil if only a start can tell what it lists.
func (p *Plugin) LastRecording(child Child) *Recording {
	known := p.recorded[child.Name]
	last := known.latest()
	switch {
	case p.Records(child) && len(known.accepted) == 1:
	case last == nil || len(last.Definitions.Tools)+len(last.Definitions.Prompts)+len(last.Definitions.Templates)+len(last.Definitions.Resources) == 0:
		return nil // with nothing listed, no call would ever start it
	case len(known.accepted) > 1 && (known.here == nil || last.Time.Before(known.accepted[0].Time)):
		return nil // its definitions differ by project, and those of this one may have changed
	}
	return last
}

// maxHarnesses bounds the further starts of an approval.
const maxHarnesses = 4

// LesserCapabilities returns those to try a child with besides all: none, and those
// of the harnesses under which it has listed something that no other start showed.
func (p *Plugin) LesserCapabilities(child Child) []string {
	sets := []string{mcpbridge.NoCapabilities}
	newestFirst := func(a, b Recording) int { return b.Time.Compare(a.Time) }
	for _, r := range slices.SortedFunc(slices.Values(p.Recordings), newestFirst) {
		for _, o := range append([]mcpbridge.Definitions{r.Definitions}, r.Definitions.Fallbacks...) {
			if r.Child == child.Name && o.Capabilities != "" && len(sets) <= maxHarnesses && !slices.Contains(sets, o.Capabilities) {
				sets = append(sets, o.Capabilities)
			}
		}
	}
	return sets
}
