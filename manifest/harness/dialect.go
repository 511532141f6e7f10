package harness

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A dialect is how one harness writes what it is to do with a server's tools.
type dialect struct {
	// The files that hold rules, beside those that list servers, named as in a [layout].
	folder, moved          string
	user, project, machine string
	agents                 string // the files of agents and skills, within that folder and the project's

	toolName  string // the format of a tool's name, given the server's and its own
	merges    bool   // entries of one name are merged key by key, where other harnesses take the last
	entryKeys string // those of an entry that only this harness has, and that are carried over
	timeout   timeoutKey
}

// A timeoutKey is the key of an entry that bounds a call.
type timeoutKey struct {
	key         string
	unit, usual time.Duration
	general     string // the setting that replaces usual, as keys with spaces between
}

func (h Harness) dialect() dialect {
	switch h {
	case ClaudeCode:
		return dialect{
			folder: ".claude", moved: "CLAUDE_CONFIG_DIR", user: "settings.json", project: ".claude/settings.json|.claude/settings.local.json",
			machine: "claude-code/managed-settings.json|claude-code/managed-settings.d/*.json", toolName: "mcp__%s__%s",
			agents: "{agents/**/*.md,commands/**/*.md,skills/*/SKILL.md}", timeout: timeoutKey{"timeout", time.Millisecond, 24 * time.Hour, "env MCP_TOOL_TIMEOUT"},
		}
	case Codex:
		return dialect{
			folder: ".codex", moved: "CODEX_HOME", user: "*.config.toml", machine: "codex/requirements.toml", toolName: "mcp__%s__%s",
			merges: true, entryKeys: "required default_tools_approval_mode tools", timeout: timeoutKey{"tool_timeout_sec", time.Second, 5 * time.Minute, ""},
		}
	case Cursor:
		return dialect{folder: ".cursor", user: "cli-config.json|permissions.json", project: ".cursor/cli.json|.cursor/permissions.json", toolName: "%s:%s"}
	case Gemini:
		return dialect{
			folder: ".gemini", user: "mcp-server-enablement.json|trustedFolders.json|policies/*.toml", project: ".gemini/policies/*.toml",
			machine: "gemini-cli/settings.json|gemini-cli/policies/*.toml", toolName: "mcp_%s_%s",
			agents: "agents/*.md", entryKeys: "trust", timeout: timeoutKey{"timeout", time.Millisecond, 10 * time.Minute, ""},
		}
	case Zed:
		return dialect{toolName: "mcp:%s:%s", timeout: timeoutKey{"timeout", time.Second, time.Minute, "context_server_timeout"}}
	case Opencode:
		return dialect{
			folder: ".config", moved: xdgConfig, agents: "{,opencode/}{agent,agents}/**/*.md", toolName: "%s_%s", machine: "opencode/opencode.{json,jsonc}",
			merges: true, timeout: timeoutKey{"timeout", time.Millisecond, time.Minute, "experimental mcp_timeout"},
		}
	case VSCode:
		return dialect{toolName: "%s/%s"}
	}
	return dialect{toolName: "%s_%s"}
}

// A toolID is a tool as a harness knows it.
type toolID struct{ server, tool string }

// spell returns the name that the harness's rules have for a tool, or for a pattern of tools.
func (h Harness) spell(id toolID) string {
	kept := "-*"
	switch h {
	case Cursor, VSCode, Zed:
		return fmt.Sprintf(h.dialect().toolName, id.server, id.tool)
	case Codex:
		kept = "*"
	case Gemini:
		kept = "-*.:"
	}
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(kept, r) {
			return r
		}
		return '_'
	}, fmt.Sprintf(h.dialect().toolName, id.server, id.tool))
	if longest, half := 63, 30; h == Gemini && len(name) > longest {
		return name[:half] + "..." + name[len(name)-half:]
	}
	return name
}

// covers returns the test of whether a name or pattern in one of the harness's lists stands for a tool.
func (h Harness) covers(pattern string) func(toolID) bool {
	if h == Gemini || h == Zed {
		return func(id toolID) bool {
			return pattern == h.spell(id) || h == Gemini && (pattern == "*" || pattern == "mcp_*" || pattern == h.spell(toolID{id.server, "*"}))
		}
	}
	expression := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	if h == Opencode {
		expression = strings.ReplaceAll(expression, `\?`, ".")
	}
	glob, err := regexp.Compile("^" + expression + "$") // only one that is too long fails
	return func(id toolID) bool {
		return err == nil && glob.MatchString(h.spell(id)) || h == ClaudeCode && pattern+"__" == h.spell(toolID{server: id.server})
	}
}
