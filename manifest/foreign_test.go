package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	toolsManifest = `{"name": "天气", "version": 1.0, "author": "A", "tools": [
  {"name": "now", "run": "python 'my tool.py'", "parameters": {"type": "object", "maximum": 9223372036854775807}}]}`

	runtimeManifest = `{"manifestVersion": "1.0", "id": "org.example.tides", "version": "0.2.0", "name": "潮汐",
  "runtime": {"command": "./run", "workingDir": "bin"},
  "permissions": [{"type": "network", "allowedHosts": ["Tides.example.org", "localhost"]}, {"type": "browser"},
    {"type": "filesystem", "allowedPaths": ["~/tides/*", "*"]}],
  "settings": [{"key": "days", "type": "number", "default": 3}, {"key": "key", "type": "password"},
    {"key": "unit", "type": "select", "options": [{"label": "Metres", "value": "m"}]}]}`

	bundleManifest = `{"manifest_version": "0.3", "name": "B", "server": {"mcp_config": {"command": "x.exe", "env": {"A": "${HOME}${/}a"},
  "platform_overrides": {"linux": {"command": "${user_config.bin}", "args": ["${DOWNLOADS}", "${user_config.more}", "${other}"]}}}},
  "user_config": {"bin": {"type": "string", "default": "${__dirname}/x"}, "more": {"type": "string"}}}`

	registryManifest = `{"name": "com.example/mcp", "packages": [{"registry_name": "nuget", "name": "a"},
  {"registry_name": "npm", "name": "a", "version": "1.0.0", "package_arguments": [
    {"type": "named", "name": "--port", "format": "number"}, {"type": "named", "name": "--stdio"},
    {"type": "positional", "value_hint": "folder", "format": "filepath", "is_repeated": true},
    {"type": "named", "name": "--auth", "value": "Bearer {api_key}", "variables": {"api_key": {"is_secret": true}}}]}]}`
)

func TestModelFlow(t *testing.T) {
	p := must(loadText("manifest.json", toolsManifest, "index.js"))
	wantJSON(t, p, `"name":"plugin-`, `"version":"1.0"`, `"allow":["agents:tools","exec:python3"]`, `"run":["python3","my tool.py"]`,
		`9223372036854775807}}],"format":"modelflow-tools"`, `"ask_hosts":true`)

	p = must(loadText("manifest.json", `{"name": "S", "tools": [{"name": "a"}], "permissions": [{"type": "network", "allowedHosts": ["*"]}]}`, "index.js"))
	wantJSON(t, p, `"servers":[{"name":"server","command":"node","args":["${plugin}/index.js"],"network":{"any":true}}]`)

	p = must(loadText("manifest.json", runtimeManifest))
	wantJSON(t, p, `"name":"tides"`, `["agents:tools","net:tides.example.org","fs:read:~/tides","fs:write:~/tides","exec:bin/run"]`,
		`"network":{"hosts":["tides.example.org"]},"dir":"bin","settings_in_initialize":true`, `"key":"key","type":"secret"`, `"choices":["m"]`,
		`"what":"host \"localhost\""`, `"what":"permission \"browser\""`, `"what":"path \"*\""`)
	wantJSON(t, p.InitParams(Variables{Settings: map[string]string{"key": "7"}}), `"pluginId":"org.example.tides"`, `"settings":{"days":3,"key":"7"}`)
}

func expand(p *Plugin, settings map[string]string) []string {
	v := Variables{Plugin: "/p", Data: "/d", Home: "/h", Declared: p.Settings, Settings: settings}
	s := p.Servers[0]
	return append(append([]string{s.Command}, v.ExpandAll(s.Args)...), v.ExpandEnv(s.Env)...)
}

func TestBundleVariables(t *testing.T) {
	p := must(loadText("manifest.json", bundleManifest))
	wantJSON(t, expand(p, nil), `["x","/h/Downloads","${other}","A=/d/a"]`)
	wantJSON(t, expand(p, map[string]string{"more": "${data}"}), `"/h/Downloads","${data}","${other}"`)
	folder, _ := p.Setting("downloads_folder")
	wantJSON(t, folder.Grants(*folder.Default), `["fs:read:~/Downloads","fs:write:~/Downloads"]`)
}

func TestRegistry(t *testing.T) {
	p := must(loadText("server.json", registryManifest))
	wantJSON(t, p, `"name":"example"`, `"key":"api_key","type":"secret"`)
	wantJSON(t, expand(p, map[string]string{"api_key": "k"}), `["npx","-y","a@1.0.0","--stdio","--auth","Bearer k"]`)
	wantJSON(t, expand(p, map[string]string{"port": "80", "folder": "/a b\n~/c"}), `"--port","80","--stdio","/a b","/h/c"`)

	sum := strings.Repeat("ab", 32)
	p = must(loadText("server.json", `{"name": "a/b", "packages": [{"registryType": "mcpb", "identifier": "https://example.com/b.mcpb", "fileSha256": "`+sum+`"}]}`))
	wantJSON(t, p, `"download":{"url":"https://example.com/b.mcpb","sha256":"`+sum)
}

func TestForeignRefusals(t *testing.T) {
	pkg := func(fields string) string { return `{"name": "a", "packages": [{"identifier": "a", ` + fields + `}]}` }
	for text, want := range map[string]string{
		`[]`:                                  "no manifest that Paddock knows",
		`{"mcpServers": {}}`:                  "paddock import",
		"{\"name\": \"a\",\n\"name\": \"b\"}": ":2: invalid JSON: duplicate",
		"{}\n{}":                              ":2: invalid JSON",
		strings.Repeat("[", 200):              "nested",
		`{"name": "a", "tools": [{"name": "t"}]}`: "index.js",
		`{"name": "a", "runtime": {}}`:            "no command",
		`{"name": "a", "server": {"type": "uv"}}`: "how to start",
		`{"name": "a", "server": {"mcp_config": {"command": "x"}}, "compatibility": {"platforms": ["darwin"]}}`: "only for darwin",
		`{"name": "a", "server": {"mcp_config": {"command": "x", "args": ["${user_config.k}"]}}}`:               "add \"k\" to user_config",
		pkg(`"registryType": "mcpb"`):                                        "fileSha256",
		pkg(`"registryType": "npm", "transport": {"type": "sse"}`):           "speaks sse",
		pkg(`"registryType": "npm", "registryBaseUrl": "https://a.example"`): "registry of its own",
	} {
		if _, err := loadText("manifest.json", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v; want %q", text, err, want)
		}
	}
}

// A verdict is a sample's name and its command with default settings, or the reason for which it is refused.
func TestSamples(t *testing.T) {
	const samples = "../../shared/samples"
	if _, err := os.Stat(samples); err != nil {
		t.Skip("the shared samples are absent")
	}
	verdicts := map[string]string{
		"mcpb/0.1-file-manager-python":          "file-manager-python: python3 /p/server/main.py --workspace=/h/Documents DEBUG=false PYTHONPATH=/p/server/lib.",
		"mcpb/0.3-devkit-binary":                "devkit-engine: server/devkit mcp.",
		"mcpb/0.3-hello-world-node":             "hello-world-node: node /p/server/index.js --verbose=false --max-results=10 --workspace=/h/Documents DEBUG=info.",
		"mcpb/0.3-kubernetes-binary":            "kubernetes-mcp-server: kubernetes-mcp-server KUBECONFIG=/h/.kube/config.",
		"mcpb/0.3-touchdesigner-npx":            "touchdesigner-mcp: npx -y touchdesigner-mcp-server@latest --stdio --port=9981.",
		"mcpb/0.4-automox-uv":                   "automox-mcp: uv run --directory /p server/main.py AUTOMOX_MCP_READ_ONLY=false.",
		"mcpb/0.4-hello-world-uv":               "hello-world-uv: uv run --directory /p src/server.py.",
		"mcpb/dxt-0.1-filesystem":               "filesystem: node /p/server/index.js /a /b.",
		"mcpb/dxt-0.1-smart-tree-invalid":       ":35: invalid JSON",
		"server-json/automox":                   "automox-mcp: uvx automox-mcp@2.2.9.",
		"server-json/context7":                  "context7: npx -y @upstash/context7-mcp@2.0.2 CONTEXT7_API_KEY=k.",
		"server-json/github":                    `"${VERSION}" is not a version`,
		"server-json/registry-2025-07-template": "this is a template",
	}
	for _, folder := range []string{"mcpb", "server-json"} {
		for _, file := range must(filepath.Glob(filepath.Join(samples, folder, "*"))) {
			var got string
			if p, err := load(os.DirFS(filepath.Dir(file)), filepath.Base(file)); err != nil {
				got = err.Error()
			} else {
				got = p.Name + ": " + strings.Join(expand(p, map[string]string{"allowed_directories": "/a\n/b", "CONTEXT7_API_KEY": "k"}), " ") + "."
			}
			if want := verdicts[folder+"/"+strings.TrimSuffix(filepath.Base(file), ".json")]; want == "" || !strings.Contains(got, want) {
				t.Errorf("%s\n got %s\nwant %s", file, got, want)
			}
		}
	}
}
