package plugin

import (
	"cmp"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/nilmap"
)

// Reacts reports whether the plugin has subscriptions or sources.
func (p *Plugin) Reacts() bool { return len(p.Manifest.On)+len(p.Manifest.Sources) > 0 }

// Subscriptions returns the plugin's subscriptions, without the kinds of event that it may not see or cannot handle.
func (p *Plugin) Subscriptions() (allowed []manifest.Subscription) {
	for _, s := range p.Manifest.On {
		if p.whyHandlerOff(s) != "" {
			continue
		}
		s.Events = slices.DeleteFunc(slices.Clone(s.Events), func(kind string) bool { return p.whyUnseen(kind) != "" })
		patterns := s.Match
		s.Match = nil
		for field, pattern := range patterns {
			nilmap.Set(&s.Match, field, p.Variables().Expand(pattern))
		}
		allowed = append(allowed, s)
	}
	return allowed
}

func (p *Plugin) whyHandlerOff(s manifest.Subscription) (why string) {
	for _, kind := range s.Events {
		if why = p.whyUnseen(kind); why == "" {
			break
		}
	}
	if len(s.Run) > 0 {
		return cmp.Or(p.Lacks(capability.Exec(s.Run[0])), why)
	}
	return why
}

func (p *Plugin) whyUnseen(kind string) string {
	if needed, guarded := manifest.NeededToSee(kind); guarded {
		return p.Lacks(needed)
	}
	return ""
}

// Sources returns the plugin's sources with their settings filled in, except those whose URL is left empty.
func (p *Plugin) Sources() (sources []manifest.Source) {
	variables := p.Variables()
	variables.Settings = p.StoredSettings()
	for key := range p.SecretFiles { // Paddock itself is the reader here
		variables.Settings[key] = strings.TrimRight(p.SecretValues[key].Text, "\r\n")
	}
	for _, source := range p.Manifest.Sources {
		if source = source.Expanded(variables); source.URL != "" || source.Type == manifest.Poll {
			sources = append(sources, source)
		}
	}
	return sources
}

// Variables returns the values of the manifest's variables that are the same for every child.
func (p *Plugin) Variables() manifest.Variables {
	return manifest.Variables{Plugin: p.Dir, Workspace: p.Workspace, Project: p.Project, Settings: p.Settings, Declared: p.Manifest.Settings}
}
