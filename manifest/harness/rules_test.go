package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// newSite writes an archive's files, in which ROOT is their folder. The workspace is home/p/ws.
func newSite(t *testing.T, archive string) (site Site, root string) {
	root = t.TempDir()
	for _, f := range txtar.Parse([]byte(strings.ReplaceAll(archive, "ROOT", root))).Files {
		path := filepath.Join(root, f.Name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, f.Data, 0o600))
	}
	return Site{Home: root + "/home", Workspace: root + "/home/p/ws", Etc: root + "/etc"}, root
}

// settingsOfDB returns the first entry named db.
func settingsOfDB(t *testing.T, h Harness, site Site) (*Settings, Entry) {
	for _, f := range h.Files(site) {
		if c, err := f.Read(); err == nil {
			if e, ok := c.Entry("db"); ok {
				return c.Settings(site), e
			}
		}
	}
	t.Fatal("there is no db")
	return nil, Entry{}
}

const claudeDB = `-- home/.claude.json --
{"mcpServers": {"db": {"command": "x", "args": ["y"]}}, "projects": {"ROOT/other": {}}}
-- home/.claude/settings.json --
`

func TestCarry(t *testing.T) {
	for name, test := range map[string]struct {
		harness     Harness
		files, want string
	}{
		"wildcards anywhere": {
			ClaudeCode, claudeDB + `{"permissions": {"deny": ["mcp__d*b__drop", "mcp__dbx", "Bash(ls)"], "ask": ["mcp__*__a*"], "allow": ["mcp__db", "mcp__d*"]}}`,
			`off drop; permissions.deny "mcp__paddock__P_drop"; guard permissions.ask "mcp__paddock__P_a*"; permissions.allow "mcp__paddock__P_*"`,
		},
		"a rule that still holds": {ClaudeCode, claudeDB + `{"permissions": {"ask": ["mcp__*", "*drop"]}, "hooks": {"Stop": [{"matcher": "mcp__.*"}]}}`, ""},
		"a rule that now covers more": {
			ClaudeCode, claudeDB + `{"permissions": {"allow": ["mcp__paddock"]}}`, "mcp__paddock in /home/.claude/settings.json allows its tools too, now that they are Paddock's",
		},
		"hooks": {
			ClaudeCode, claudeDB + `{"hooks": {"PreToolUse": [{"matcher": "Edit|mcp__db__dr.*", "hooks": []}, {"matcher": "mcp__db__r"}]}}`,
			`guard hooks.PreToolUse {"hooks":[],"matcher":"^(mcp__paddock__P_drop)$"}; the hook for Edit|mcp__db__dr.* in /home/.claude/settings.json ` +
				"now gets the tools' new names; see that its script knows them",
		},
		"another project": {
			ClaudeCode, claudeDB + "{}\n-- other/.claude/settings.local.json --\n" + `{"permissions": {"deny": ["mcp__db__drop"], "ask": ["mcp__db__a_b"], "allow": ["mcp__db__read"]}}`,
			`off /otherdrop; guard permissions.ask "mcp__paddock__P_a_b"; mcp__db__read in /other/.claude/settings.local.json no longer allows its tools`,
		},
		"a hook's condition": {
			ClaudeCode, claudeDB + `{"hooks": {"PreToolUse": [{"hooks": [{"if": "mcp__db__drop", "command": "no"}, {"if": "Bash(rm *)"}]}]}}`,
			`guard hooks.PreToolUse {"hooks":[{"command":"no","if":"mcp__paddock__P_drop"}]}; the hook for mcp__db__drop in /home/.claude/settings.json ` +
				"now gets the tools' new names; see that its script knows them",
		},
		"an agent that may not": {
			ClaudeCode, claudeDB + "{}\n-- home/p/ws/.claude/agents/a.md --\n---\ndisallowedTools: Bash, mcp__db\n---\n",
			"/home/p/ws/.claude/agents/a.md restricts its tools by name; add their new names there, which start with mcp__paddock__P_",
		},
		"agents that lose nothing but a tool": {
			ClaudeCode, claudeDB + "{}\n-- home/.claude/agents/a.md --\n---\ndisallowedTools: mcp__db__drop, mcp__paddock__P_drop\n---\n" +
				"-- home/.claude/agents/b.md --\n---\ndisallowedTools: mcp__db2__drop\n---\nmcp__db__drop\n" +
				"-- home/.claude/skills/c/SKILL.md --\n---\nallowed-tools: mcp__db__read\ndisable-model-invocation: false\n---\n",
			"/home/.claude/skills/c/SKILL.md names its tools, which now start with mcp__paddock__P_",
		},
		"one of opencode's agent files": {
			Opencode, "-- home/.config/opencode/opencode.json --\n" + `{"mcp": {"db": {"command": ["x"]}}}` + "\n-- home/.config/opencode/agents/a.md --\n---\ntools:\n  db_*: false\n---\n",
			"/home/.config/opencode/agents/a.md restricts its tools by name; add their new names there, which start with paddock_P_",
		},
		"mcp-remote's hidden tools": {
			ClaudeDesktop, "-- home/.config/Claude/claude_desktop_config.json --\n" + `{"mcpServers": {"db": {"command": "mcp-remote", "args": ["https://a.example", "--ignore-tool", "DR*"]}}}`,
			"off drop",
		},
		"VS Code's settings": {
			VSCode, "-- home/.config/Code/User/settings.json --\n" + `{"mcp": {"servers": {"db": {"command": "x"}}}, "chat.tools.eligibleForAutoApproval": {"db/drop": false}}`,
			"guard chat.tools.eligibleForAutoApproval.paddock/P_drop false",
		},
		"a timeout below the general one": {
			Zed, "-- home/.config/zed/settings.json --\n" + `{"context_servers": {"db": {"command": "x", "timeout": 120}}, "context_server_timeout": 300}`,
			"its timeout of 2m0s is not carried over, since it would cut short the calls of every plugin",
		},
		"a short timeout above Paddock's": {
			Codex, "-- home/.codex/config.toml --\nmcp_servers.db = {command = 'x', tool_timeout_sec = 90}\nmcp_servers.paddock = {command = 'paddock', tool_timeout_sec = 20}",
			`{"tool_timeout_sec":90}`,
		},
		"Cursor": {
			Cursor, "-- home/.cursor/mcp.json --\n" + `{"mcpServers": {"db": {"command": "x", "timeout": 1, "autoApprove": []}}}` +
				"\n-- home/.cursor/cli-config.json --\n" + `{"permissions": {"deny": ["Mcp(*:drop)"]}, "mcpAllowlist": ["db:re*"]}`,
			`off drop; permissions.deny "Mcp(paddock:P_drop)"; mcpAllowlist "paddock:P_re*"`,
		},
		"the last of opencode's rules wins": {
			Opencode, "-- home/.config/opencode/config.json --\n" + `{"mcp": {"db": {"command": ["x"], "timeout": 90000}}, "permission": {"d*": "deny", "db_rea?": "ask"}}`,
			`off a.b; off drop; permission.paddock_P_a_b "deny"; permission.paddock_P_drop "deny"; guard permission.paddock_P_read "ask"; {"timeout":90000}`,
		},
		"one of opencode's agents may": {
			Opencode, "-- home/.config/opencode/opencode.json --\n" + `{"mcp": {"db": {"command": ["x"]}}, "tools": {"db*": false}, "agent": {"a": {"tools": {"db*": true}}}}`,
			`guard tools.paddock_P_* false; agent.a.tools.paddock_P_* true`,
		},
		"Gemini": {
			Gemini, "-- home/.gemini/settings.json --\n" + `{"mcpServers": {"db": {"command": "x", "trust": true, "timeout": 1000}}, "tools": {"exclude": ["drop"], "allowed": ["mcp_db_r*"]}}` +
				"\n-- home/.gemini/policies/a.toml --\n[[rule]]\nmcpName = '*'\ntoolName = 'a.b'\ndecision = 'deny'\nmodes = ['plan']",
			`off drop; tools.exclude "mcp_paddock_P_drop"; guard rule [[rule]] decision = 'deny' mcpName = 'paddock' modes = ['plan'] toolName = ['P_a_b']; ` +
				`rule [[rule]] decision = 'allow' mcpName = 'paddock' modes = ['default', 'autoEdit', 'yolo'] priority = 200 toolName = ['P_a_b', 'P_drop', 'P_read']; ` +
				`its timeout of 1s is not carried over, since it would cut short the calls of every plugin`,
		},
		"a folder that Gemini does not trust": {
			Gemini, "-- home/p/ws/.gemini/settings.json --\n" + `{"mcpServers": {"db": {"command": "x", "trust": true}}}`,
			"its trust is not carried over, since Gemini CLI does not trust this folder",
		},
		"Zed": {
			Zed, "-- home/.config/zed/settings.json --\n" + `{"context_servers": {"db": {"command": "x"}}, "agent": {"tool_permissions": {"tools": {"mcp:db:drop": {"default": "deny"}}},
				"profiles": {"p": {"context_servers": {"db": {"tools": {"read": false}}}}}}}`,
			`off drop; agent.tool_permissions.tools.mcp:paddock:P_drop {"default":"deny"}; guard agent.profiles.p.context_servers.paddock.tools.P_read false`,
		},
		"Codex": {
			Codex, `-- home/.codex/config.toml --
				projects."ROOT/other".trust_level = "trusted"
				mcp_servers.paddock = {command = "paddock", default_tools_approval_mode = "approve"}
				mcp_servers.db = {command = "x", required = true, tool_timeout_sec = 600, tools = {read.approval_mode = "approve", drop.approval_mode = "prompt"}}
-- home/p/.git/HEAD --
-- home/p/.codex/config.toml --
				mcp_servers.db.disabled_tools = ["drop"]
-- other/.codex/config.toml --
				mcp_servers.db.enabled = false`,
			`off /home/p/wsdrop; off /other; {"required":true,"tool_timeout_sec":600,"tools":{"P_a_b":{"approval_mode":"auto"},"P_drop":{"approval_mode":"prompt"}}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			site, root := newSite(t, test.files)
			settings, entry := settingsOfDB(t, test.harness, site)
			carried, err := settings.Carry(Move{entry.Direct(), OwnName, "P_", map[string]string{"read": "P_read", "drop": "P_drop", "a.b": "P_a_b"}})
			var got []string
			if err != nil {
				got = append(got, err.Error())
			}
			for _, denial := range carried.Denied {
				got = append(got, "off "+denial.Workspace+denial.Tool)
			}
			for _, rule := range carried.Rules {
				for _, a := range rule.Additions {
					got = append(got, map[bool]string{true: "guard "}[rule.Guards]+strings.Join(a.Key, ".")+" "+strings.Join(strings.Fields(a.Value), " "))
				}
			}
			if len(carried.Keys) > 0 {
				got = append(got, encode(carried.Keys))
			}
			if got := strings.ReplaceAll(strings.Join(append(got, carried.Notes...), "; "), root, ""); got != test.want {
				t.Errorf("\ngot  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestSwitches(t *testing.T) {
	for settings, want := range map[string]string{
		`{"deniedMcpServers": [{"serverName": "d*"}, {"serverCommand": ["x"]}]}`:                                                          "",
		`{"deniedMcpServers": [{"serverName": "db"}]}`:                                                                                    "deniedMcpServers",
		`{"deniedMcpServers": [{"serverCommand": ["x", "y"]}]}`:                                                                           "deniedMcpServers",
		`{"allowedMcpServers": []}`:                                                                                                       `allowedMcpServers{"serverName":"db"}`,
		`{"allowedMcpServers": [{"serverName": "db"}, {"serverCommand": ["z"]}]}`:                                                         `allowedMcpServers{"serverCommand":["x","y"]}`,
		"{}\n-- other/.claude/settings.json --\n" + `{"allowedMcpServers": []}`:                                                           `allowedMcpServers/other{"serverName":"db"}`,
		"{}\n-- etc/claude-code/managed-mcp.json --\n{}":                                                                                  "the machine's own list of servers",
		`{"allowedMcpServers": [{"serverName": "db"}]}` + "\n-- etc/claude-code/managed-settings.json --\n" + `{"allowedMcpServers": []}`: "",
		`{"allowedMcpServers": [{"serverName": "db"}]}` + "\n-- etc/claude-code/managed-settings.json --\n" +
			`{"allowedMcpServers": [], "allowManagedMcpServersOnly": true}`: `allowedMcpServers{"serverName":"db"}`,
	} {
		site, root := newSite(t, claudeDB+settings)
		s, entry := settingsOfDB(t, ClaudeCode, site)
		got := ""
		for _, off := range s.Switches(entry) {
			got += off.Key + strings.TrimPrefix(off.Workspace, root) + off.Lacks
		}
		if got != want {
			t.Errorf("%s: got %s", settings, got)
		}
	}
}

func TestARemoteServerIsDeniedByItsAddress(t *testing.T) {
	for pattern, want := range map[string]bool{
		"https://a.example/*": true, "https://a.example": true, "https://a.example/x/mcp": true, "https://b.example/*": false,
	} {
		e := Entry{Remote: Remote{URL: "https://A.example/x/mcp?a=1"}}
		if got := e.isNamedBy(map[string]any{"serverUrl": pattern}); got != want {
			t.Errorf("%s: got %v", pattern, got)
		}
	}
}

func TestEveryListOfServersIsFound(t *testing.T) {
	site, _ := newSite(t, `
-- home/.mcp.json --
{"mcpServers": {"home": {"command": "x"}}}
-- home/.claude/settings.json --
{"enabledPlugins": {"off@m": false}}
-- home/.claude/plugins/installed_plugins.json --
{"version": 2, "plugins": {"on@m": [{"installPath": "ROOT/on"}], "off@m": [{"installPath": "ROOT/on"}]}}
-- on/.claude-plugin/plugin.json --
{"name": "on", "mcpServers": "./more.json"}
-- on/.mcp.json --
{"bare": {"command": "x"}}
-- on/more.json --
{"mcpServers": {"named": {"command": "x"}}}
-- home/.gemini/extensions/e/gemini-extension.json --
{"mcpServers": {"extension": {"command": "x"}}}
-- home/.config/Code - Insiders/User/mcp.json --
{"servers": {"insider": {"command": "x"}}}
-- home/.config/Code/User/profiles/-1a/mcp.json --
{"servers": {"profile": {"command": "x"}}}
-- home/.config/opencode/config.json --
{"mcp": {"config": {"command": ["x"]}}}
-- home/p/.git/HEAD --
-- home/p/.codex/config.toml --
mcp_servers.top.command = "x"
-- home/opencode.json --
{"mcp": {"beyond-the-repository": {"command": ["x"]}}}
`)
	got := ""
	for _, h := range All() {
		for _, f := range append(h.Files(site), h.Others(site)...) {
			if c, err := f.Read(); err == nil {
				for _, e := range c.Entries {
					got += fmt.Sprint(f.Layer, ":", e.Name, " ")
				}
			}
		}
	}
	if want := "extension:bare extension:named parent:home parent:top user:insider user:profile extension:extension user:config "; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAdditionsKeepTheLayoutAndCanBeDropped(t *testing.T) {
	item := Addition{[]string{"a", "b"}, `"new"`, true}
	for _, test := range []struct {
		harness       Harness
		addition      Addition
		before, after string
	}{
		{Cursor, item, `{"a": {"b": ["x"]}}`, `{"a": {"b": ["x", "new"]}}`},
		{Cursor, item, "{\"a\": {\"b\": [\r\n\t\"x\"\r\n]}}", "{\"a\": {\"b\": [\r\n\t\"x\",\r\n\t\"new\"\r\n]}}"},
		{Cursor, item, "{\"a\": {\"b\": [\n \"x\" // why\n]}}", "{\"a\": {\"b\": [\n \"x\",\n \"new\" // why\n]}}"},
		{Opencode, Addition{Key: []string{"b"}, Value: "false"}, "{\n  \"a\": 1\n}", "{\n  \"a\": 1,\n  \"b\": false\n}"},
		{Codex, tomlItem([]string{"rule"}, map[string]any{"a": 1}), "# mine\n\n", "# mine\n\n[[rule]]\na = 1\n"},
	} {
		c := parse(t, test.harness, test.before)
		for _, want := range []bool{true, false} {
			if added, err := c.Add(test.addition); added != want || err != nil || string(c.Bytes()) != test.after {
				t.Errorf("got %v, %v and %q", added, err, c.Bytes())
			}
		}
		if err := c.Drop(test.addition); err != nil || string(c.Bytes()) != test.before {
			t.Errorf("got %v and %q", err, c.Bytes())
		}
	}
}
