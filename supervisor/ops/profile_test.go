package ops

import (
	"slices"
	"testing"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/store"
)

func TestWhatAProfileLeavesOfAPlugin(t *testing.T) {
	reads := capability.Set{"fs:write:data", "exec:rg", "net:example.com", "graph:read", "agents:tools"}
	whole := &Plugin{}
	whole.Name, whole.Manifest = "notes", &manifest.Plugin{Sources: make([]manifest.Source, 1)}
	whole.Grants = reads.With("graph:write", "terminal", "clipboard:write", "agents:write", "agents:start", "docs:write", "fs:write:/out")
	for _, test := range []struct {
		profile store.Profile
		grants  capability.Set
		reacts  bool
	}{
		{store.Profile{Name: "reading", Everything: true, ReadOnly: true}, reads.With("fs:read:/out"), false},
		{store.Profile{Name: "one-tool", Plugins: map[string][]string{"notes": {"search"}}}, whole.Grants, false},
		{store.Profile{Name: "all", Everything: true}, whole.Grants, true},
	} {
		if p := narrow([]*Plugin{whole}, test.profile)[0]; !slices.Equal(p.Grants, test.grants) || p.Reacts() != test.reacts {
			t.Errorf("%s leaves %v; it handles events: %v", test.profile.Name, p.Grants, p.Reacts())
		}
	}
}
