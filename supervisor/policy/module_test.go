package policy_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"paddock/capability"
	"paddock/manifest"
	"paddock/sandbox"
	"paddock/supervisor/plugin"
	"paddock/supervisor/policy"
)

func TestNoGrantOrSecretReachesAWorker(t *testing.T) {
	grants := capability.Set{"fs:read:workspace", "fs:write:workspace", "fs:write:data", "fs:write:/srv", "net:any", "net:example.com"}
	m := &manifest.Plugin{Main: []string{"plugin.wasm"}, Settings: []manifest.Setting{{Key: "token", Type: manifest.TypeSecret}}}
	p := plugin.Resolve(&plugin.Record{}, &plugin.Version{Manifest: m}, plugin.Facts{
		Dir: "/state/package", DataDir: "/state/data/1", CodeDir: "/state/compiled/1", SecretValues: map[string]plugin.SecretValue{"token": {Text: "made-up"}},
	}).With(grants)
	p.Targets = map[capability.Capability]string{"fs:write:/srv": "/srv"}
	site := policy.Site{Workspace: "/project", Binary: "/bin/paddock", Protected: policy.Protection{Hidden: []string{"/state"}}}
	launch, err := policy.For(p, p.Children[0], site, "")

	want := sandbox.Policy{
		Hidden: []string{"/state"}, Package: []string{"/state/package", "/bin/paddock"}, Home: "/state/compiled/1", MemoryMB: 1024, DiskMB: 16384, Brief: true,
	}
	if err != nil || !reflect.DeepEqual(launch.Policy, want) {
		t.Errorf("got %+v, %v\nwant %+v", launch.Policy, err, want)
	}
	if all := fmt.Sprint(launch); strings.Contains(all, "made-up") {
		t.Errorf("the secret is in %s", all)
	}
}
