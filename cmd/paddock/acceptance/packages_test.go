package acceptance

import (
	"strings"
	"testing"
)

// Two servers with one tool, greet, which answers with GREETING and the server's arguments.
const (
	nodeGreeter = `#!/usr/bin/env node
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "g", version: "1" } },
    "tools/list": { tools: [{ name: "greet", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: ["GREETING", ...process.argv.slice(2)].join(" ") }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result, error: result ? undefined : { code: -32601, message: "no" } }));
});
`
	pythonGreeter = `import json, sys
def main() -> None:
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "g", "version": "1"}},
        "tools/list": {"tools": [{"name": "greet", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": " ".join(["GREETING", *sys.argv[1:]])}]},
    }
    for request in map(json.loads, sys.stdin):
        method = request.get("method")
        answer = {"result": results[method]} if method in results else {"error": {"code": -32601, "message": "no"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
`
)

func TestNpxIsInstalledOnceAndStartsOffline(t *testing.T) {
	t.Parallel()
	need(t, "npx")
	const token = "made-up-registry-token"
	m, r := newMachine(t), newRegistry(t, token)
	m.write("~/.npmrc", "\ufeffregistry="+r.URL+"/\r\n"+strings.TrimPrefix(r.URL, "http:")+"/:_authToken=${NPM_TOKEN}\r\n")
	m.env = append(m.env, "NPM_TOKEN="+token)
	peek := "(echo ran; env; cat ~/.npmrc " + m.path("~/.npmrc") + " " + m.path("hello.txt") + ") > seen 2>&1 || true"
	wantText(t, m.run("sh", "-c", peek+"; cat seen"), token, "hello paddock")
	r.publishNPM("1.0.0", nodeGreeter, peek)

	wantText(t, m.paddock("add", "hi", "--yes", "--", "npx", "-y", "greeter", "--loud"), "greeter@1.0.0", "running install scripts")
	seen := m.run("sh", "-c", "cat ~/.local/share/paddock/packages/*/package/.paddock/*/node_modules/greeter/seen")
	if wantText(t, seen, "ran"); strings.Contains(seen, token) || strings.Contains(seen, "hello paddock") {
		t.Errorf("the install script saw a credential or the workspace:\n%s", seen)
	}
	m.paddock("export", "set.json")

	r.publishNPM("2.0.0", strings.ReplaceAll(nodeGreeter, "GREETING", "HOWDY"), "true")
	wantText(t, m.paddock("call", "plugin_hi_greet"), "GREETING --loud")
	wantText(t, m.paddock("update", "hi", "--yes"), "- greeter@1.0.0", "+ greeter@2.0.0")

	// Elsewhere the recorded locks give the version that was exported, and not the newest.
	if !testing.Short() {
		m.paddock("--home", m.path("~/elsewhere"), "apply", "set.json", "--yes")
		wantText(t, m.paddock("--home", m.path("~/elsewhere"), "call", "plugin_hi_greet"), "GREETING --loud")
	}

	r.Close()
	m.paddock("config", "hi", "args", "--", "-y", "greeter", "--quiet")
	wantText(t, m.paddock("call", "plugin_hi_greet"), "HOWDY --quiet")
	m.paddock("rollback", "hi")
	wantText(t, m.paddock("call", "plugin_hi_greet"), "GREETING --loud")
}

func TestNpxUsesAnInstalledCopyUnlessAVersionIsNamed(t *testing.T) {
	t.Parallel()
	need(t, "npx")
	m := newMachine(t)
	m.write("node_modules/greeter/package.json", `{"version": "1.0.0", "bin": {"greet": "server.js"}}`)
	m.run("chmod", "+x", m.write("node_modules/.bin/greet", nodeGreeter))
	wantText(t, m.paddock("add", "copy", "--", "npx", "-y", "greeter"), "Using your installed copy")
	wantText(t, m.paddock("show", "copy"), "not pinned")
	for name, spec := range map[string]string{"same": "greeter@1.0.0", "newest": "greeter@latest"} {
		m.paddock("add", name, "--", "npx", "-y", spec)
		asked, _ := m.try(binary(t), "approve", name) // nobody is there to agree to the build
		wantText(t, asked, "install "+spec+" from npm")
	}
}

func TestUvIsInstalledOnceAndStartsOffline(t *testing.T) {
	t.Parallel()
	need(t, "uvx")
	m, r := newMachine(t), newRegistry(t, "")
	m.write("~/.config/uv/uv.toml", "[[index]]\nurl = \""+r.URL+"/simple\"\ndefault = true\n")
	r.publishWheel("1.0", pythonGreeter)
	m.paddock("install", "pypi:py-greeter@1.0", "--name", "named")
	wantText(t, m.paddock("approve", "named", "--all"), "py-greeter==1.0")

	wantText(t, m.paddock("update", "named", "--yes"), "up to date")

	m.write("bundle/manifest.json", `{"manifest_version": "0.4", "name": "bundled", "version": "1.0.0", "description": "Greets",
		"author": {"name": "Ada"}, "server": {"type": "uv", "entry_point": "src/server.py"}}`)
	m.write("bundle/pyproject.toml", "[project]\nname = \"bundled\"\nversion = \"1\"\ndependencies = [\"py-greeter\"]\n")
	m.write("bundle/src/server.py", "import py_greeter\npy_greeter.main()\n")
	m.paddock("install", "bundle")
	m.paddock("approve", "bundled", "--all")

	script := m.write("~/tools/script.py", "# /// script\n# dependencies = [\"py-greeter\"]\n# ///\nimport py_greeter\npy_greeter.main()\n")
	m.add("script", "--", "uv", "run", script)

	r.Close()
	for _, name := range []string{"named", "bundled", "script"} {
		wantText(t, m.paddock("call", "plugin_"+name+"_greet"), "GREETING")
	}
}

func TestBundlePackedByMCPBInstallsFromAURL(t *testing.T) {
	t.Parallel()
	mcpb := need(t, "mcpb")
	m, r := newMachine(t), newRegistry(t, "")
	m.write("bundle/manifest.json", `{"manifest_version": "0.3", "name": "packed", "version": "1.0.0", "description": "Greets",
		"author": {"name": "Ada"}, "server": {"type": "node", "entry_point": "server/index.js",
		"mcp_config": {"command": "node", "args": ["${__dirname}/server/index.js", "${user_config.whom}"]}},
		"user_config": {"whom": {"type": "string", "title": "Whom", "description": "Whom to greet", "required": true}}}`)
	m.write("bundle/server/index.js", nodeGreeter)
	m.run(mcpb, "pack", "bundle", "packed.mcpb")
	r.publish("/download", []byte(m.run("cat", "packed.mcpb")))
	sum, _, _ := strings.Cut(m.run("sha256sum", "packed.mcpb"), " ")

	m.paddock("install", strings.Replace(r.URL, "//", "//ada:made-up-password@", 1)+"/download", "--sha256", sum, "--set", "whom=world")
	m.paddock("approve", "packed", "--all")
	wantText(t, m.paddock("call", "plugin_packed_greet"), "GREETING world")
	if shown := m.paddock("show", "packed", "--json"); strings.Contains(shown, "made-up-password") {
		t.Errorf("the address's password is shown:\n%s", shown)
	}
}
