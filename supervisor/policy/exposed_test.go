package policy

import (
	"testing"

	"paddock/capability"
	"paddock/manifest"
)

func TestTheHostAPICountsAsAWayOut(t *testing.T) {
	blind := manifest.Server{NoWorkspace: true}
	for _, test := range []struct {
		child   Child
		grants  capability.Set
		exposed bool
	}{
		{Child{Role: Run}, capability.Set{"net:example.com"}, true},
		{Child{Role: Run}, capability.Set{"net:any"}, false}, // net.fetch never has that
		{Child{Role: Server}, capability.Set{"net:example.com"}, false},
		{Child{Main, blind}, capability.Set{"net:example.com"}, false},
		{Child{Main, blind}, capability.Set{"net:example.com", "exec:rg"}, true},
		{Child{Module, blind}, capability.Set{"net:example.com", "fs:read:workspace"}, true},
		{Child{Module, blind}, capability.Set{"net:example.com", "fs:read:/notes"}, false},
	} {
		if got := (&Plugin{Grants: test.grants}).Exposed(test.child); got != test.exposed {
			t.Errorf("role %d with %v: exposed is %v", test.child.Role, test.grants, got)
		}
	}
}
