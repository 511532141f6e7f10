package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestHarnessUsesItsImportedServers(t *testing.T) {
	slow(t)
	t.Parallel()
	reader := model{tool: regexp.MustCompile(`plugin_memory_read_graph$`), arguments: object{}, answer: regexp.MustCompile(`Ada \w+`)}
	claude, codex := need(t, "claude"), need(t, "codex")
	need(t, "npx")
	memory, err := filepath.EvalSymlinks(need(t, "mcp-server-memory"))
	check(t, err)
	installed, _, _ := strings.Cut(memory, "/@modelcontextprotocol/")
	offline(t, func() {
		m := newMachine(t)
		check(t, os.Symlink(installed, m.path("~/node_modules"))) // where npx finds them with no registry
		m.write("~/.npm/_npx/1/node_modules/@modelcontextprotocol/server-memory/dist/memory.jsonl",
			`{"type":"entity","name":"Ada Lovelace","entityType":"person","observations":[]}`)
		// Both harnesses list the same three, so one import starts each once.
		modelURL, servers := reader.start(t), map[string][]string{
			"memory":     {"-y", "@modelcontextprotocol/server-memory"},
			"files":      {"-y", "@modelcontextprotocol/server-filesystem", "."},
			"everything": {"-y", "@modelcontextprotocol/server-everything"},
		}
		prompts := map[string][]string{claude: npxInClaudeCode(m, servers, modelURL), codex: npxInCodex(m, servers, modelURL)}
		if output := m.paddock("import", "--yes"); strings.Count(output, "starts confined") != len(prompts)*len(servers) {
			t.Fatal(output)
		}
		for harness, args := range prompts {
			wantText(t, m.run(harness, args...), "RESULT: Ada Lovelace")
		}
	})
}

func npxInClaudeCode(m *machine, servers map[string][]string, modelURL string) []string {
	claudeCode(m, []string{"unused"}, modelURL)
	m.env = append(m.env, "MCP_CONNECTION_NONBLOCKING=false")
	entries := object{}
	for name, args := range servers {
		entries[name] = object{"command": "npx", "args": args}
	}
	m.write("~/.claude.json", toJSON(object{"mcpServers": entries}))
	return []string{"-p", "recall", "--allowedTools", "mcp__paddock"}
}

func npxInCodex(m *machine, servers map[string][]string, modelURL string) []string {
	args := codex(m, []string{"unused"}, modelURL)
	config, _, _ := strings.Cut(m.read("~/.codex/config.toml"), "[mcp_servers.")
	for name, args := range servers {
		config += fmt.Sprintf("[mcp_servers.%s]\ncommand = 'npx'\nargs = %s\n", name, toJSON(args))
	}
	m.write("~/.codex/config.toml", config)
	return slices.Concat([]string{"-c", "mcp_servers.paddock.required=true", "-c", `mcp_servers.paddock.default_tools_approval_mode="approve"`}, args)
}

// Each harness has been told to deny one tool of a server, and to call another without asking. The model takes the first
// that it is offered.
func TestHarnessKeepsItsRulesThroughAnImport(t *testing.T) {
	slow(t)
	t.Parallel()
	adder := model{tool: regexp.MustCompile(`(echo|get.sum)$`), arguments: object{"a": 2, "b": 40}, answer: regexp.MustCompile(`The sum of [^"\\]*`)}
	for program, configure := range map[string]recipe{"claude": rulesInClaudeCode, "codex": rulesInCodex, "gemini": rulesInGemini, "opencode": rulesInOpencode} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			harness, everything := need(t, program), need(t, "mcp-server-everything")
			offline(t, func() {
				m := newMachine(t)
				args := configure(m, []string{everything, "stdio"}, adder.start(t))
				m.paddock("import", "--yes", "--untried")
				wantText(t, m.run(harness, args...), "RESULT: The sum of 2 and 40 is 42.")
				wantText(t, m.paddock("audit"), "get-sum")
				if program == "claude" {
					listed := m.run(harness, "mcp", "list")
					wantText(t, listed, "paddock serve")
					wantNoText(t, listed, "Conflicting", "Failed")
				}
			})
		})
	}
}

func rulesInClaudeCode(m *machine, server []string, modelURL string) []string {
	claudeCode(m, server, modelURL)
	m.env = append(m.env, "MCP_CONNECTION_NONBLOCKING=false")
	m.write("~/.claude.json", toJSON(object{
		"mcpServers": object{"pad": object{"command": server[0]}}, "projects": object{m.workspace: object{"hasTrustDialogAccepted": true}},
	}))
	m.write(".mcp.json", toJSON(object{"mcpServers": object{"pad2": object{"command": server[0], "args": server[1:]}}}))
	m.write("~/.claude/settings.json", `{"enableAllProjectMcpServers": true, "permissions": {"deny": ["mcp__*d__echo", "mcp__*2__echo"], "allow": ["mcp__pad", "mcp__pad2"]}}`)
	return []string{"-p", "add"}
}

func rulesInCodex(m *machine, server []string, modelURL string) []string {
	args := codex(m, server, modelURL)
	m.write("~/.codex/config.toml", m.read("~/.codex/config.toml")+fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", m.workspace))
	m.write(".codex/config.toml", "[mcp_servers.pad]\ndisabled_tools = ['echo']\n")
	return args
}

func rulesInGemini(m *machine, server []string, modelURL string) []string {
	args := geminiCLI(m, server, modelURL) // with trust
	m.write(".gemini/settings.json", `{"tools": {"exclude": ["echo"]}}`)
	return args
}

func rulesInOpencode(m *machine, server []string, modelURL string) []string {
	args := opencode(m, server, modelURL)
	m.write("opencode.json", `{"permission": {"pad_*": "deny", "pad_get-sum": "allow"}}`)
	return args
}

// The database's folder stays closed, though SQLite makes and removes files there.
func TestAddedServerWritesItsDatabase(t *testing.T) {
	t.Parallel()
	python, m := need(t, "python3"), newMachine(t)
	database, secret := m.write("~/data/notes.db", ""), m.write("~/data/other.txt", "private")
	script := m.write("~/server/db.py", `import json, sqlite3, sys
def work():
    for mode in ("delete", "wal"):
        db = sqlite3.connect(sys.argv[1])
        db.executescript(f"pragma journal_mode={mode}; create table if not exists t(a); insert into t values(1)")
        rows = db.execute("select count(*) from t").fetchone()[0]
        db.close()
    try:
        return open(`+toJSON(secret)+`).read()
    except OSError:
        return f"{rows} rows"
for line in sys.stdin:
    asked = json.loads(line)
    reply = {"error": {"code": -32601, "message": "no"}}
    if asked["method"] == "initialize":
        reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "db", "version": "1"}}}
    elif asked["method"] == "tools/list":
        reply = {"result": {"tools": [{"name": "work", "inputSchema": {"type": "object"}}]}}
    elif asked["method"] == "tools/call":
        reply = {"result": {"content": [{"type": "text", "text": work()}]}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
`)
	m.add("db", "--", python, script, database)
	wantText(t, m.paddock("call", "plugin_db_work"), "2 rows")
}

func TestPythonServersAreImportedAndApplied(t *testing.T) {
	t.Parallel()
	need(t, "uvx")
	m, r := newMachine(t), newRegistry(t, "")
	m.write("~/.config/uv/uv.toml", "[[index]]\nurl = \""+r.URL+"/simple\"\ndefault = true\n")
	r.publishWheel("1.0", pythonGreeter)
	m.write("pyproject.toml", "[project]\nname = \"own\"\nversion = \"1\"\ndependencies = [\"py-greeter\"]\n")
	m.write("server.py", "import py_greeter\npy_greeter.main()\n")
	m.write("own/__main__.py", pythonGreeter+"main()\n")
	commands := map[string][]string{
		"tool":    {"uvx", "py-greeter", "tool"},
		"project": {"uv", "run", "server.py", "project"},
		"here":    {"uv", "--directory", ".", "run", "server.py", "here"},
		"module":  {"python3", "-m", "own", "module"},
		"shell":   {"sh", "-c", "exec python3 -m own shell"},
	}
	entries := object{}
	for name, words := range commands {
		entries[name] = object{"command": words[0], "args": words[1:]}
	}
	m.write(".mcp.json", toJSON(object{"mcpServers": entries}))
	if output := m.paddock("import", "--yes"); strings.Count(output, "starts confined") != len(commands) {
		t.Fatal(output)
	}
	m.paddock("export", "set.json")

	// Another checkout gets the locked packages, though a fresh resolution would now fail.
	other := newMachine(t)
	m.run("cp", "-R", m.workspace, m.path("~/.config"), other.home)
	other.write("pyproject.toml", "[project]\nname = \"own\"\nversion = \"1\"\ndependencies = [\"py-greeter>1\"]\n")
	other.paddock("apply", "set.json", "--yes")
	other.paddock("apply", "set.json", "--check")
	wantText(t, other.paddock("tools", "--json"), m.paddock("tools", "--json"))

	r.Close()
	for name := range commands {
		wantText(t, m.paddock("call", "plugin_"+name+"_greet"), "GREETING "+name)
	}
}
