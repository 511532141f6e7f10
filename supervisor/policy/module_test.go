package policy_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"paddock/capability"
	"paddock/manifest"
	"paddock/sandbox"
	"paddock/supervisor/policy"
)

func TestNoGrantOrSecretReachesAWorker(t *testing.T) {
	grants := capability.Set{"fs:read:workspace", "fs:write:workspace", "fs:write:data", "fs:write:/srv", "net:any", "net:example.com"}
	p := policy.Plugin{
		Manifest: &manifest.Plugin{Main: []string{"plugin.wasm"}, Settings: []manifest.Setting{{Key: "token", Type: manifest.TypeSecret}}},
		Dir:      "/state/package", DataDir: "/state/data/1", CodeDir: "/state/compiled/1",
		Grants: grants, Added: grants, Paths: map[string]string{"/srv": "/srv"},
		Settings: map[string]string{"token": "made-up"}, Limits: manifest.Limits{}.WithDefaults(),
	}
	site := policy.Site{Workspace: "/project", Binary: "/bin/paddock", Protected: policy.Protection{Hidden: []string{"/state"}}}
	launch, err := p.Launch(p.Children()[0], site, "")

	want := sandbox.Policy{
		Hidden: []string{"/state"}, Package: []string{"/state/package", "/bin/paddock"}, Home: "/state/compiled/1", MemoryMB: 1024, Brief: true,
	}
	if err != nil || !reflect.DeepEqual(launch.Policy, want) {
		t.Errorf("got %+v, %v\nwant %+v", launch.Policy, err, want)
	}
	if all := fmt.Sprint(launch); strings.Contains(all, "made-up") {
		t.Errorf("the secret is in %s", all)
	}
}
