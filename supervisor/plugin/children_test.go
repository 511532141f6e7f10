package plugin

import (
	"slices"
	"testing"
	"time"

	"paddock/capability"
	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor/project"
)

func TestTheHostAPICountsAsAWayOut(t *testing.T) {
	blind := manifest.Server{NoWorkspace: true}
	for _, test := range []struct {
		child   Child
		grants  capability.Set
		exposed bool
	}{
		{Child{Kind: Run, HostAPI: true}, capability.Set{"net:example.com"}, true},
		{Child{Kind: Run, HostAPI: true}, capability.Set{"net:any"}, false}, // net.fetch never has that
		{Child{Kind: Server}, capability.Set{"net:example.com"}, false},
		{Child{Kind: Main, Server: blind, HostAPI: true}, capability.Set{"net:example.com"}, false},
		{Child{Kind: Main, Server: blind, HostAPI: true}, capability.Set{"net:example.com", "exec:rg"}, true},
		{Child{Kind: Module, Server: blind, HostAPI: true}, capability.Set{"net:example.com", "fs:read:workspace"}, true},
		{Child{Kind: Module, Server: blind, HostAPI: true}, capability.Set{"net:example.com", "fs:read:/notes"}, false},
	} {
		if got := (&Plugin{Grants: test.grants}).Exposed(test.child); got != test.exposed {
			t.Errorf("kind %d with %v: exposed is %v", test.child.Kind, test.grants, got)
		}
	}
}

// granted returns an approved plugin that asks for these capabilities and has them.
func granted(m manifest.Plugin, facts Facts, grants ...capability.Capability) *Plugin {
	m.Allow = grants
	r, v := New("notes", "notes-1", project.Everywhere), &Version{Manifest: &m}
	answers := map[capability.Capability]Grant{}
	for _, c := range grants {
		path, _, _ := c.Path()
		answers[c] = Grant{Decision: Granted, Target: project.Path(path)}
	}
	r.Approve(project.Everywhere, v, answers)
	return Resolve(r, v, facts)
}

func TestWhatAProfileLeavesOfAPlugin(t *testing.T) {
	reads := capability.Set{"fs:write:data", "exec:rg", "net:example.com", "graph:read", "agents:tools"}
	all := reads.With("graph:write", "terminal", "clipboard:write", "agents:write", "agents:start", "docs:write", "fs:write:/out")
	for _, test := range []struct {
		profile Profile
		grants  capability.Set
		reacts  bool
	}{
		{Profile{Name: "reading", Everything: true, ReadOnly: true}, reads.With("fs:read:/out"), false},
		{Profile{Name: "one-tool", Plugins: map[string][]string{"notes": {"search"}}}, all, false},
		{Profile{Name: "all", Everything: true}, all, true},
	} {
		p := granted(manifest.Plugin{Sources: make([]manifest.Source, 1)}, Facts{Profile: &test.profile}, all...)
		if !slices.Equal(p.Grants, test.grants) || p.Reacts() != test.reacts || p.Targets[p.Grants[len(p.Grants)-1]] != "/out" {
			t.Errorf("%s leaves %v, which lead to %v; it handles events: %v", test.profile.Name, p.Grants, p.Targets, p.Reacts())
		}
	}
}

func TestARunInTheOlderEraDoesNotHideTheNewer(t *testing.T) {
	both := mcpbridge.Definitions{Protocol: "2026-07-28", Features: mcpbridge.Features{Initialize: true}}
	p := granted(manifest.Plugin{}, Facts{Recordings: []Recording{
		{Accepted: true, Definitions: both}, {Time: time.Now(), Definitions: mcpbridge.Definitions{Protocol: "2025-11-25"}},
	}})
	if protocol, features := p.Protocol(Child{}); protocol != both.Protocol || !features.Initialize {
		t.Errorf("got %s and %+v, want %+v", protocol, features, both)
	}
}

func TestEachPartThatIsOffHasAReason(t *testing.T) {
	p := granted(manifest.Plugin{
		Format:  manifest.Native,
		Tools:   []manifest.Tool{{Name: "list", Run: []string{"sh"}}, {Name: "find", Run: []string{"rg"}}},
		Servers: []manifest.Server{{Name: "web", Command: "node"}},
		On:      []manifest.Subscription{{Name: "saves", Events: []string{"file"}, Run: []string{"rg"}}},
	}, Facts{}, capability.AgentsTools, "exec:rg")
	want := []Part{
		{"the tool list", "needs exec:sh, which is not granted"},
		{"notes.web", "needs exec:node, which is not granted"},
		{"the handler for saves", "needs fs:read:workspace, which is not granted"},
	}
	if got := p.OffParts(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
