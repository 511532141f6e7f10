package plugin

import (
	"maps"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/supervisor/nilmap"
)

// A Profile is a named part of what is served.
type Profile struct {
	Name string `json:"name"`
	// ReadOnly keeps only the tools that are marked read-only, and none of the grants to change things.
	ReadOnly bool `json:"read_only"`
	// Everything means that it holds every plugin, also those installed later.
	Everything bool `json:"everything"`
	// Plugins gives the own names of each plugin's tools in it. With none, the plugin is in it whole.
	Plugins map[string][]string `json:"plugins"`
}

// Members says in a line what the profile holds.
func (profile Profile) Members() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(profile.Plugins)) {
		if len(profile.Plugins[name]) == 0 {
			words = append(words, name)
		}
		for _, tool := range profile.Plugins[name] {
			words = append(words, name+":"+tool)
		}
	}
	if profile.Everything {
		words = append(words, "every plugin")
	} else if len(words) == 0 {
		words = append(words, "nothing")
	}
	if profile.ReadOnly {
		words = append(words, "(read-only)")
	}
	return strings.Join(words, " ")
}

// Holds reports whether any of a plugin is in the profile.
func (profile Profile) Holds(name string) bool {
	_, listed := profile.Plugins[name]
	return listed || profile.Everything
}

func (p *Plugin) applyProfile() {
	if p.Profile == nil {
		return
	}
	if p.Profile.ReadOnly {
		kept := readOnly(p.Grants)
		for _, c := range p.Grants.Without(kept...) {
			nilmap.Set(&p.withheld, c, "a read-only profile leaves out")
			if path, _, ok := c.Path(); ok && p.Targets[capability.ReadPath(path)] == "" {
				nilmap.Set(&p.Targets, capability.ReadPath(path), p.Targets[c])
			}
		}
		p.Grants, p.Added = kept, readOnly(p.Added)
	}
	// An event is handled once for all sessions, so a part of a plugin must not use it up and fail.
	if p.Profile.ReadOnly || len(p.profileTools()) > 0 {
		partial := *p.Manifest
		partial.On, partial.Sources, p.Manifest = nil, nil, &partial
	}
}

// profileTools returns the tools by which the profile lists the plugin, if it does not hold it whole.
func (p *Plugin) profileTools() []string {
	if p.Profile == nil {
		return nil
	}
	return p.Profile.Plugins[p.Name]
}

func (p *Plugin) inProfile(child, own string, readOnly bool) bool {
	tools := p.profileTools()
	return p.Profile == nil || (readOnly || !p.Profile.ReadOnly) &&
		(len(tools) == 0 || slices.Contains(tools, own) || slices.Contains(tools, qualified(child, own)))
}

// readOnly turns the grants to write files into grants to read them, and keeps only those others that are known to
// change nothing outside a child's HOME. Hosts stay: no tool could look anything up without them.
func readOnly(grants capability.Set) (kept capability.Set) {
	harmless := capability.Set{
		capability.ReadWorkspace, capability.WriteData, capability.NetAny, capability.GraphRead,
		capability.AgentsRead, capability.AgentsTools, capability.AgentsSample, capability.SetupRead,
	}
	for _, c := range grants {
		_, isHost := c.Host()
		_, isProgram := c.Program()
		switch path, _, isPath := c.Path(); {
		case isPath:
			kept = kept.With(capability.ReadPath(path))
		case c == capability.WriteWorkspace:
			kept = kept.With(capability.ReadWorkspace)
		case isHost || isProgram || harmless.Has(c):
			kept = kept.With(c)
		}
	}
	return kept
}
