package policy

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"paddock/capability"
	"paddock/manifest"
	"paddock/sandbox"
	"paddock/sandbox/program"
	"paddock/supervisor/plugin"
)

var site = Site{
	Workspace: "/ws", Blank: "/state/blank", Home: "/home/u", Env: []string{"LANG=C", "TERM=dumb"},
	Protected: Protect([]string{"/home/u"}, func(name string) string { return map[string]string{"CODEX_HOME": "/codex"}[name] }, "/state", "/bin/paddock"),
}

// sample has main, a server that asks for a host and a secret file, and one that asks for nothing.
func sample(grants ...capability.Capability) (p *plugin.Plugin, main, web, plain plugin.Child) {
	p = &plugin.Plugin{
		Name: "demo", Workspace: "/ws", Version: &plugin.Version{},
		Facts: plugin.Facts{Dir: "/state/package", DataDir: "/state/data", Files: fstest.MapFS{"index.js": {}, "notes.txt": {}}},
		Manifest: &manifest.Plugin{
			Main:  []string{"node", "index.js"},
			Allow: capability.Set{"exec:node", "net:*.example.com", capability.ReadWorkspace, capability.WriteData},
			Servers: []manifest.Server{
				{
					Name: "web", Command: "node", Args: []string{"--quiet", "index.js", "notes.txt", "${workspace}"},
					Network: manifest.Network{Hosts: []string{"api.example.com"}},
					Env:     map[string]string{"KEY": "${settings.key}", "LANG": "de"},
				},
				{Name: "plain", Command: "node", SharedHome: true, NoWorkspace: true},
			},
		},
		Programs: map[string]program.Program{"node": {Path: "/nvm/bin/node", Trees: []string{"/nvm"}, PathDirs: []string{"/nvm/bin"}}},
		Targets:  map[capability.Capability]string{"fs:read:~/docs": "/mnt/docs"},
		Settings: map[string]string{"key": "/state/secret"}, SecretFiles: map[string]bool{"key": true},
	}
	p = p.With(capability.Set{"exec:node"}.With(grants...))
	children := p.Children
	return p, children[0], children[1], children[2]
}

func launch(t *testing.T, p *plugin.Plugin, child plugin.Child) Launch {
	t.Helper()
	l, err := For(p, child, site, "/scratch")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func want[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestServer(t *testing.T) {
	p, _, web, plain := sample("fs:read:~/docs")
	l := launch(t, p, web)
	want(t, "arguments", l.Command.Args, []string{"/nvm/bin/node", "--quiet", "/state/package/index.js", "notes.txt", "/ws"})
	want(t, "environment", l.Command.Env, []string{"PATH=/nvm/bin:" + "/usr/local/bin:/usr/bin:/bin", "TERM=dumb", "KEY=/state/secret", "LANG=de"})
	want(t, "folder", l.Command.Dir, "/ws")
	want(t, "reads", l.Policy.Read, []string{"/mnt/docs", "/ws", "/nvm"})
	want(t, "writes", l.Policy.Write, nil)
	want(t, "roots", l.Roots, []string{"/ws", "/mnt/docs"})
	want(t, "own files", l.Policy.Package, []string{"/state/blank", "/state/package", "/state/secret"})

	l = launch(t, p, plain)
	want(t, "folder without a workspace", l.Command.Dir, "/state/package")
	want(t, "reads without a workspace", l.Policy.Read, []string{"/mnt/docs", "/nvm"})
	want(t, "own files without the secret", l.Policy.Package, []string{"/state/blank", "/state/package"})
	want(t, "shared HOME", l.Policy.Home, "/state/data/plain/shared")
}

func TestMainNeedsGrantsForWorkspaceAndHome(t *testing.T) {
	p, main, _, _ := sample()
	l := launch(t, p, main)
	want(t, "reads", l.Policy.Read, []string{"/nvm"})
	want(t, "HOME", l.Policy.Home, "/scratch")

	p, main, _, _ = sample(capability.ReadWorkspace, capability.WriteData)
	l = launch(t, p, main)
	want(t, "reads", l.Policy.Read, []string{"/ws", "/nvm"})
	want(t, "HOME lasts", strings.HasPrefix(l.Policy.Home, "/state/data/main/ws-"), true)
}

func TestNetwork(t *testing.T) {
	for _, c := range []struct {
		grant      capability.Capability
		web, plain sandbox.Network
	}{
		{grant: capability.WriteData},
		{grant: "net:*.example.com", web: sandbox.Network{Hosts: []string{"api.example.com"}}},
		{"net:added.test", sandbox.Network{Hosts: []string{"added.test"}}, sandbox.Network{Hosts: []string{"added.test"}}},
		{capability.NetAny, sandbox.Network{Any: true}, sandbox.Network{Any: true}},
	} {
		p, main, web, plain := sample(c.grant)
		want(t, string(c.grant)+" for web", launch(t, p, web).Policy.Network, c.web)
		want(t, string(c.grant)+" for plain", launch(t, p, plain).Policy.Network, c.plain)
		want(t, string(c.grant)+" for main", launch(t, p, main).Policy.Network, sandbox.Network{})
	}
}

func TestLaunchNamesWhatIsMissing(t *testing.T) {
	for remedy, spoil := range map[string]func(*plugin.Plugin){
		"exec:node":            func(p *plugin.Plugin) { p.Grants = nil },
		"paddock approve demo": func(p *plugin.Plugin) { p.Programs = nil },
		"paddock secret demo token": func(p *plugin.Plugin) {
			p.Manifest.Settings = []manifest.Setting{{Key: "token", Type: manifest.TypeSecret, Required: true}}
		},
	} {
		p, _, web, _ := sample()
		spoil(p)
		if _, err := For(p, web, site, ""); err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("got %v, want %q in it", err, remedy)
		}
	}
}

func TestExplain(t *testing.T) {
	p, main, web, plain := sample()
	for _, c := range []struct {
		child   plugin.Child
		access  sandbox.Access
		target  string
		needs   capability.Capability
		futile  bool
		guarded bool
	}{
		{child: web, access: sandbox.Writing, target: "/ws/a", needs: capability.WriteWorkspace},
		{child: main, access: sandbox.Reading, target: "/ws/a", needs: capability.ReadWorkspace},
		{child: plain, access: sandbox.Reading, target: "/ws/a", futile: true},
		{child: web, access: sandbox.Reading, target: "/wsx", needs: "fs:read:/wsx"},
		{child: web, access: sandbox.Reading, target: "/a\x1b[2J", futile: true},
		{child: web, access: sandbox.Reading, target: "/home/u/.ssh/id", guarded: true, futile: true},
		{child: web, access: sandbox.Writing, target: "/state/package/db", futile: true},
		{child: web, access: sandbox.Connecting, target: "api.example.com:443", needs: "net:*.example.com"},
		{child: web, access: sandbox.Connecting, target: "other.test:443", needs: "net:other.test"},
		{child: web, access: sandbox.Connecting, target: "127.0.0.1:443", needs: "net:localhost:443"},
		{child: main, access: sandbox.Connecting, target: "other.test:443", futile: true},
		{child: web, access: sandbox.Listening, target: "localhost:80", needs: "net:listen:80"},
	} {
		needs, why := Explain(p, c.child, site, sandbox.Refusal{Access: c.access, Target: c.target, Protected: c.guarded})
		if needs != c.needs || (why != "") != c.futile {
			t.Errorf("%s %s %q needs %q (%s), want %q", c.child.Name, c.access, c.target, needs, why, c.needs)
		}
	}
}

func TestAHostWithoutAPortOpensOnly443(t *testing.T) {
	p, _, web, _ := sample("net:*.example.com")
	web.Network.Hosts = []string{"api.example.com", "api.example.com:443", "db.example.com:5432"}
	want(t, "hosts", launch(t, p, web).Policy.Network.Hosts, web.Network.Hosts[:2])

	// A refused lookup has no port, and leads to the one that the manifest gives.
	p.Manifest.Allow = p.Manifest.Allow.With("net:db.example.com:5432")
	needs, _ := Explain(p, web, site, sandbox.Refusal{Access: sandbox.Connecting, Target: "db.example.com:443"})
	want(t, "needs", needs, "net:db.example.com:5432")
}

func TestNpmIsToldNotToLookForUpdates(t *testing.T) {
	const quiet = "npm_config_update_notifier=false"
	p, _, web, _ := sample()
	want(t, "without npx", slices.Contains(launch(t, p, web).Command.Env, quiet), false)
	p, _, web, _ = sample("exec:npx")
	want(t, "with npx", slices.Contains(launch(t, p, web).Command.Env, quiet), true)
}

func TestProtection(t *testing.T) {
	for path, closed := range map[string][2]bool{ // to reading, and to writing
		"/home/u/.ssh/id_rsa": {true, true}, "/state/paddock.db": {true, true}, "/codex/auth.json": {true, true},
		"/home/u/.claude/hooks/x": {false, true}, "/bin/paddock": {false, true}, "/home/u/.sshfoo": {false, false},
	} {
		_, unreadable := site.Protected.Covers(path, false)
		_, unwritable := site.Protected.Covers(path, true)
		want(t, path, [2]bool{unreadable, unwritable}, closed)
	}
	for workspace, frozen := range map[string]bool{"/home/u/.codex/worktrees/a": false, "/home/u/.codex/rules": true} {
		want(t, workspace+" frozen", slices.Contains(site.Protected.frozenFor(workspace), "/home/u/.codex"), frozen)
	}
}
