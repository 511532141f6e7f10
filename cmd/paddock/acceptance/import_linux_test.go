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
	if testing.Short() {
		t.Skip("real harnesses are slow to start")
	}
	reader := model{tool: regexp.MustCompile(`plugin_memory_read_graph$`), arguments: object{}, answer: regexp.MustCompile(`Ada \w+`)}
	for program, configure := range map[string]func(*machine, map[string][]string, string) []string{"claude": npxInClaudeCode, "codex": npxInCodex} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			harness := need(t, program)
			need(t, "npx")
			memory, err := filepath.EvalSymlinks(need(t, "mcp-server-memory"))
			check(t, err)
			installed, _, _ := strings.Cut(memory, "/@modelcontextprotocol/")
			offline(t, func() {
				m := newMachine(t)
				check(t, os.Symlink(installed, m.path("~/node_modules"))) // where npx finds them with no registry
				m.write("~/.npm/_npx/1/node_modules/@modelcontextprotocol/server-memory/dist/memory.jsonl",
					`{"type":"entity","name":"Ada Lovelace","entityType":"person","observations":[]}`)
				args := configure(m, map[string][]string{
					"memory":     {"-y", "@modelcontextprotocol/server-memory"},
					"everything": {"-y", "@modelcontextprotocol/server-everything"},
					"files":      {"-y", "@modelcontextprotocol/server-filesystem", "."},
				}, reader.start(t))
				if output := m.paddock("import", "--yes"); strings.Count(output, "works, confined") != 3 {
					t.Fatal(output)
				}
				wantText(t, m.run(harness, args...), "RESULT: Ada Lovelace")
			})
		})
	}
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
	written, err := os.ReadFile(m.path("~/.codex/config.toml"))
	check(m.t, err)
	config, _, _ := strings.Cut(string(written), "[mcp_servers.")
	for name, args := range servers {
		config += fmt.Sprintf("[mcp_servers.%s]\ncommand = 'npx'\nargs = %s\n", name, toJSON(args))
	}
	m.write("~/.codex/config.toml", config)
	return slices.Concat([]string{"-c", "mcp_servers.paddock.required=true", "-c", `mcp_servers.paddock.default_tools_approval_mode="approve"`}, args)
}
