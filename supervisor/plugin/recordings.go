package plugin

import (
	"reflect"
	"slices"
	"time"

	"paddock/mcpbridge"
	"paddock/supervisor/nilmap"
)

// maxHarnesses bounds the harnesses whose own definitions are remembered, and so the further starts of an approval.
const maxHarnesses = 4

// A Recording is what one child of one version listed in one workspace, with marks in place of its folders.
//
// It is either accepted by a person, or only seen in a session. One that was seen to differ from
// the accepted ones has its harness's Capabilities, since other harnesses may be shown something else.
type Recording struct {
	Plugin, Version, Child string
	Workspace              string // empty if it ran without one
	Accepted               bool
	Time                   time.Time
	Definitions            mcpbridge.Definitions
}

// A history is one child's recordings, newest first.
type history struct {
	accepted []*Recording // in any workspace; there are several only if they differ
	seen     []*Recording // in this workspace
}

func (p *Plugin) sortRecordings() {
	for i := range p.Recordings {
		r := &p.Recordings[i]
		h := p.histories[r.Child]
		if r.Accepted {
			h.accepted = append(h.accepted, r)
		} else if r.Workspace == p.Workspace {
			h.seen = append(h.seen, r)
		}
		nilmap.Set(&p.histories, r.Child, h)
	}
	for _, h := range p.histories {
		slices.SortFunc(h.accepted, newestFirst)
		slices.SortFunc(h.seen, newestFirst)
	}
}

func newestFirst(a, b *Recording) int { return b.Time.Compare(a.Time) }

// WithRecordings returns the plugin as it stands with other recordings.
func (p *Plugin) WithRecordings(recordings []Recording) *Plugin {
	facts := p.Facts
	facts.Recordings = recordings
	return Resolve(p.Record, p.Version, facts)
}

// accepted returns what a person accepted in this workspace, or else most recently, or nil.
func (p *Plugin) accepted(child Child) *Recording {
	accepted := p.histories[child.Name].accepted
	if len(accepted) == 0 {
		return nil
	}
	return accepted[max(0, slices.IndexFunc(accepted, func(r *Recording) bool { return r.Workspace == p.Workspace }))]
}

// latest returns the newest recording of this workspace, or else of any, or nil.
func (p *Plugin) latest(child Child) *Recording {
	seen, accepted := p.histories[child.Name].seen, p.accepted(child)
	if len(seen) > 0 && (accepted == nil || accepted.Workspace != p.Workspace || seen[0].Time.After(accepted.Time)) {
		return seen[0]
	}
	return accepted
}

// Expected returns the recording that stands for a child here, or nil if only a start can tell what it lists.
func (p *Plugin) Expected(child Child) *Recording {
	accepted, last := p.histories[child.Name].accepted, p.latest(child)
	switch {
	case p.Pins(child) && len(accepted) == 1:
	case last == nil || len(last.Definitions.Tools)+len(last.Definitions.Prompts)+len(last.Definitions.Templates)+len(last.Definitions.Resources) == 0:
		return nil // with nothing listed, no call would ever start it
	case len(accepted) > 1 && (last.Workspace != p.Workspace || last.Time.Before(accepted[0].Time)):
		return nil // its definitions differ by project, and those of this one may have changed
	}
	return last
}

// Saw returns how the recordings change now that a running child has listed something for a harness with
// listed.Capabilities. add is nil if nothing is new. What is held for other harnesses stays.
func (p *Plugin) Saw(child Child, listed mcpbridge.Definitions, now time.Time) (add *Recording, remove []*Recording) {
	others := 0
	for _, r := range p.histories[child.Name].seen {
		if told := r.Definitions.Capabilities; told == "" || told == listed.Capabilities || others == maxHarnesses-1 {
			remove = append(remove, r)
		} else {
			others++
		}
	}
	if len(p.Unaccepted(child, listed)) == 0 {
		listed.Capabilities = ""
	}
	// The time of a linked plugin's recording tells whether its author has edited it since.
	if last := p.Expected(child); last != nil && !p.Version.Linked && reflect.DeepEqual(last.Definitions, listed) {
		return nil, slices.DeleteFunc(remove, func(r *Recording) bool { return r == last })
	}
	return &Recording{Plugin: p.Name, Version: p.Version.ID, Child: child.Name, Workspace: p.Workspace, Time: now, Definitions: listed}, remove
}

// Protocol returns the revision that a child agreed to before, and its features, unless it may be another program by now.
func (p *Plugin) Protocol(child Child) (string, mcpbridge.Features) {
	known := p.latest(child)
	if known == nil || p.Version.Linked {
		return "", mcpbridge.Features{}
	} else if accepted := p.accepted(child); accepted != nil && accepted.Definitions.Features.Initialize {
		known = accepted // it also knows the newer protocol, which a run in the older one does not show
	}
	return known.Definitions.Protocol, known.Definitions.Features
}

// LesserCapabilities returns those to try a child with besides all: none, and those
// of the harnesses under which it has listed something that no other start showed.
func (p *Plugin) LesserCapabilities(child Child) []string {
	sets := []string{mcpbridge.NoCapabilities}
	for _, r := range slices.SortedFunc(slices.Values(p.Recordings), func(a, b Recording) int { return newestFirst(&a, &b) }) {
		for _, d := range append([]mcpbridge.Definitions{r.Definitions}, r.Definitions.Fallbacks...) {
			if r.Child == child.Name && d.Capabilities != "" && len(sets) <= maxHarnesses && !slices.Contains(sets, d.Capabilities) {
				sets = append(sets, d.Capabilities)
			}
		}
	}
	return sets
}
