package harness

import (
	"fmt"
	"testing"
)

func TestRulesThatNameAServer(t *testing.T) {
	for _, test := range []struct {
		harness    Harness
		text, want string
	}{
		{
			ClaudeCode, `{"permissions": {"allow": ["mcp__db", "mcp__dbx__a", "Bash(ls)"], "deny": ["mcp__db__drop"]},
				"hooks": {"PreToolUse": [{"matcher": "Edit|mcp__db__write.*"}]}, "projects": {"/w": {"disabledMcpServers": ["db"]}}}`,
			"* true/w paddock; * false mcp__paddock__T; drop true mcp__paddock__T; write* false mcp__paddock__T; ",
		},
		{Cursor, `{"permissions": {"deny": ["Mcp(db:drop)"]}}`, "drop true Mcp(paddock:T); "},
		{Cursor, `{"permissions": {"deny": ["Mcp(*:drop*)", "Mcp(*:*)"]}, "mcpAllowlist": ["db:read", "*:*"]}`, "drop* true Mcp(paddock:T); read false paddock:T; "},
		{ClaudeCode, `{"hooks": {"PreToolUse": [{"matcher": "mcp__.*__write.*|mcp__.*"}]}}`, "write* false mcp__paddock__T; "},
		{Codex, "[[rule]]\ntoolName = ['mcp_db_drop', 'mcp_*_wipe', 'mcp_*']\ndecision = 'deny'", "drop true mcp_paddock_T; wipe true mcp_paddock_T; "},
		{Codex, "[[rule]]\nmcpName = '*'\ntoolName = 'drop'\ndecision = 'deny'\nmodes = ['plan']", `drop false mcpName = "paddock", toolName = "T"; `},
		{Gemini, `{"mcp": {"allowed": ["other"]}, "tools": {"exclude": ["mcp_db_drop"]}}`, "* true paddock; drop true mcp_paddock_T; "},
		{Opencode, `{"permission": {"db_drop": "deny"}, "agent": {"plan": {"tools": {"db*": false}}}}`, "drop true paddock_T; * false paddock_T; "},
		{Zed, `{"agent": {"tool_permissions": {"tools": {"mcp:db:drop": {"default": "deny"}}}}}`, "drop true mcp:paddock:T; "},
		{Codex, "[mcp_servers.db.tools.drop]\napproval_mode = 'prompt'", "drop false mcp_servers.paddock.tools.T; "},
		{Codex, "[[rule]]\nmcpName = 'db'\ntoolName = 'drop'\ndecision = 'deny'", `drop true mcpName = "paddock", toolName = "T"; `},
	} {
		got := ""
		for _, rule := range parse(t, test.harness, test.text).Settings(Site{}).Rules("db") {
			got += fmt.Sprintf("%s %v%s %s; ", rule.Tool, rule.Denies, rule.Workspace, rule.For("T"))
		}
		if got != test.want {
			t.Errorf("%s:\ngot  %s\nwant %s", test.harness, got, test.want)
		}
	}
}
