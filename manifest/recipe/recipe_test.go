package recipe

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"paddock/capability"
	"paddock/manifest"
)

func TestOnlyTheRealPackageGetsItsRecipe(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y @upstash/context7-mcp@latest --api-key k":           "context7-mcp",
		"/opt/bin/context7-mcp":                                     "context7-mcp",
		"node /lib/node_modules/@upstash/context7-mcp/dist/main.js": "context7-mcp",
		"npx -y context7-mcp":                                       "",
		"npx -y @upstash/context7-mcp@npm:other":                    "",
		"npx -p other -p @upstash/context7-mcp context7-mcp":        "",
		"npx github-mcp-server":                                     "",
		"uvx tavily-mcp":                                            "",
	} {
		words, got := strings.Fields(line), ""
		if r := For(words[0], words[1:]); r != nil {
			got = r.Program
		}
		if got != want {
			t.Errorf("%s: got the recipe for %q, want %q", line, got, want)
		}
	}
}

func cook(program string, server manifest.Server, fact string) *manifest.Plugin {
	server.Name, server.Command = "server", program
	p := &manifest.Plugin{Name: "p", Allow: capability.Set{capability.Exec(program)}, Servers: []manifest.Server{server}}
	For(program, nil).Apply(p, func(string) string { return fact })
	return p
}

func TestEveryRecipeGivesASoundPlugin(t *testing.T) {
	for _, r := range All() {
		for _, fact := range []string{"", "/somewhere"} {
			p := &manifest.Plugin{Name: "p", Allow: capability.Set{capability.Exec("x")}, Servers: []manifest.Server{{Name: "server", Command: "x"}}}
			r.Apply(p, func(string) string { return fact })
			if err := p.Validate(); err != nil || r.Checked == "" || mentions(&p.Servers[0], "<") || p.Servers[0].NoWorkspace == r.Workspace {
				t.Errorf("%s: %v: %+v", r.Package+r.Program, err, p)
			}
			if fixed := slices.DeleteFunc(slices.Clone(r.Hosts), func(host string) bool { return strings.Contains(host, "$") }); len(r.hosts(nil)) != len(fixed) {
				t.Errorf("%s: one of the hosts %q is malformed", r.Package, fixed)
			}
		}
	}
}

func TestWhatThePersonWroteStays(t *testing.T) {
	p := cook("playwright-mcp", manifest.Server{Args: []string{"--browser=firefox", "--headless", "--output-dir", "/o"}}, "/b")
	if got := fmt.Sprint(p.Servers[0].Args); got != "[--browser=firefox --headless --output-dir /o --no-sandbox --isolated]" {
		t.Errorf("got %s", got)
	}
	const file = "${workspace}/memory.jsonl"
	p = cook("mcp-server-memory", manifest.Server{Env: map[string]string{"MEMORY_FILE_PATH": file}}, "")
	if s := p.Servers[0]; s.Env["MEMORY_FILE_PATH"] != file || s.NoWorkspace || !p.Allow.Has(capability.WriteWorkspace) {
		t.Errorf("got %+v", p)
	}
}

func TestAHostFollowsTheEntry(t *testing.T) {
	for site, want := range map[string]string{"acme": "[acme.atlassian.net]", "": "[]", "*": "[]", "a.com/": "[]", "${settings.SITE}": "[]"} {
		p := cook("mcp-atlassian-jira", manifest.Server{Env: map[string]string{"ATLASSIAN_SITE_NAME": site}}, "")
		if got := fmt.Sprint(p.Allow.Hosts()); got != want {
			t.Errorf("the site %q gives %s, want %s", site, got, want)
		}
	}
}

func TestOnlyTheServicesOwnSecretIsBound(t *testing.T) {
	for named, want := range map[string]string{"sentry.io": "[sentry.io us.sentry.io de.sentry.io] []", "sentry.example.com": "[] []"} {
		p := &manifest.Plugin{
			Servers:  []manifest.Server{{Args: []string{"--access-token=" + manifest.SettingVariable("own")}, Env: map[string]string{"OPENAI_API_KEY": manifest.SettingVariable("other")}}},
			Settings: []manifest.Setting{{Key: "own", Type: manifest.TypeSecret}, {Key: "other", Type: manifest.TypeSecret}},
		}
		For("npx", []string{"@sentry/mcp-server"}).Bind(p, []string{named})
		if got := fmt.Sprint(p.Settings[0].Hosts, p.Settings[1].Hosts); got != want {
			t.Errorf("with %s in the entry they are bound to %s, want %s", named, got, want)
		}
	}
}
