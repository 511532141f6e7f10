package ops

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor/store"
)

// Profiles returns every profile.
func (s *State) Profiles(ctx context.Context) ([]store.Profile, error) {
	return store.Get(ctx, s.Store, (*store.Tx).Profiles)
}

// Profile returns one profile.
func (s *State) Profile(ctx context.Context, name string) (store.Profile, error) {
	return store.Get(ctx, s.Store, func(tx *store.Tx) (store.Profile, error) { return tx.Profile(name) })
}

// SetProfile makes or replaces a profile. It takes a tool's own name or the one that agents see.
func (s *State) SetProfile(ctx context.Context, profile store.Profile) error {
	before, _ := s.Profile(ctx, profile.Name) // there may be none
	members := map[string][]string{}
	for name, tools := range profile.Plugins {
		var err error
		// What it holds already may since have been uninstalled.
		if old, held := before.Plugins[name]; held && slices.Equal(old, tools) {
			members[name] = tools
		} else if members[name], err = s.toolKeys(ctx, name, tools); err != nil {
			return err
		}
	}
	profile.Plugins = members
	return s.RestoreProfile(ctx, profile)
}

// RestoreProfile saves a profile as it is, even if it names plugins that are not installed.
func (s *State) RestoreProfile(ctx context.Context, profile store.Profile) error {
	if err := manifest.CheckNameOf("profile", profile.Name); err != nil {
		return err
	}
	return s.Store.Change(ctx, func(tx *store.Tx) error {
		return errors.Join(tx.PutProfile(profile), tx.AuditChange("", store.Everywhere, "profile set", profile.Name+": "+Members(profile)))
	})
}

func (s *State) toolKeys(ctx context.Context, name string, typed []string) ([]string, error) {
	p, err := s.approvedSomewhere(ctx, name, store.Everywhere)
	if err != nil {
		return nil, err
	}
	keys := make([]string, len(typed))
	for i, tool := range typed {
		found, err := p.findTool(tool)
		if err != nil {
			return nil, err
		}
		keys[i] = found.key()
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

// DeleteProfile removes a profile. A session that serves it then serves nothing.
func (s *State) DeleteProfile(ctx context.Context, name string) error {
	return s.Store.Change(ctx, func(tx *store.Tx) error {
		if _, err := tx.Profile(name); err != nil {
			return err
		}
		return errors.Join(tx.DeleteProfile(name), tx.AuditChange("", store.Everywhere, "profile deleted", name))
	})
}

// Members says in a line what a profile holds.
func Members(profile store.Profile) string {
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

// narrow returns what a profile leaves of the plugins that are served.
func narrow(served []*Plugin, profile store.Profile) (narrowed []*Plugin) {
	for _, whole := range served {
		tools, held := profile.Plugins[whole.Name]
		if !held && !profile.Everything {
			continue
		}
		p := *whole
		if p.part = (part{tools, profile.ReadOnly}); profile.ReadOnly {
			p.Grants, p.Added = readOnly(p.Grants), readOnly(p.Added)
		}
		// An event is handled once for all sessions, so a part of a plugin must not use it up and fail.
		if !p.part.whole() {
			deaf := *p.Manifest
			deaf.On, deaf.Sources, p.Manifest = nil, nil, &deaf
		}
		narrowed = append(narrowed, &p)
	}
	return narrowed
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

// A part is what a profile keeps of one plugin. Its zero value is the whole.
type part struct {
	tools    []string
	readOnly bool
}

func (p part) whole() bool { return len(p.tools) == 0 && !p.readOnly }

func (p part) holds(child, own string, readOnly bool) bool {
	return (readOnly || !p.readOnly) && (len(p.tools) == 0 || slices.Contains(p.tools, own) || slices.Contains(p.tools, qualified(child, own)))
}

// of leaves no other way to the plugin than its tools, if the part names some.
func (p part) of(o mcpbridge.Offer) mcpbridge.Offer {
	if len(p.tools) == 0 {
		return o
	}
	return mcpbridge.Offer{Tools: o.Tools, Instructions: o.Instructions, Protocol: o.Protocol, Features: mcpbridge.Features{
		Logging: o.Features.Logging, Initialize: o.Features.Initialize,
	}}
}
