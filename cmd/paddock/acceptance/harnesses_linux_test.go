package acceptance

import (
	"fmt"
	"regexp"
	"testing"
)

// A recipe configures a harness with one MCP server and the model at a URL,
// and returns the arguments that make it answer one prompt.
type recipe func(m *machine, server []string, modelURL string) []string

func TestHarnessCallsThroughPaddock(t *testing.T) {
	slow(t)
	for program, configure := range map[string]recipe{"claude": claudeCode, "codex": codex, "gemini": geminiCLI, "opencode": opencode} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			harness, playwright, chromium := need(t, program), need(t, "playwright-mcp"), need(t, "chromium")
			// The tool's schema is strict, and requires fields that its server fills in.
			photographer := model{
				tool:      regexp.MustCompile(`plugin_browser_browser_take_screenshot$`),
				arguments: object{},
				answer:    regexp.MustCompile(`Screenshot of viewport`),
			}
			if program == "gemini" { // it refuses a call without them itself, and offers the model one more
				photographer.arguments = object{"type": "png", "scale": "css", "wait_for_previous": true}
			}
			offline(t, func() {
				m := newMachine(t)
				m.add("browser", "--", playwright, "--headless", "--isolated", "--no-sandbox", "--executable-path", chromium, "--output-dir", "${data}/out")
				args := configure(m, m.serveCommand(), photographer.start(t))
				// A harness exits 0 even if it never saw the tool.
				wantText(t, m.run(harness, args...), "RESULT: Screenshot of viewport")
			})
		})
	}
}

func TestClaudeCodeSeesInstructionsOfEveryPlugin(t *testing.T) {
	slow(t)
	t.Parallel()
	claude := need(t, "claude")
	offline(t, func() {
		m := newMachine(t)
		for _, name := range []string{"first", "last"} {
			m.add(name, append([]string{"--"}, m.scripted(name, `LISTS, INSTRUCTIONS = {"tools": []}, "Mind the gap. " * 400`)...)...)
		}
		reader := model{tool: regexp.MustCompile(`^$^`), answer: regexp.MustCompile(`paddock://instructions/last]`)}
		wantText(t, m.run(claude, claudeCode(m, m.serveCommand(), reader.start(t))...), "RESULT: paddock://instructions/last]")
	})
}

func claudeCode(m *machine, server []string, modelURL string) []string {
	m.env = append(m.env,
		"ANTHROPIC_BASE_URL="+modelURL, "ANTHROPIC_API_KEY=made-up", "ENABLE_TOOL_SEARCH=false",
		"CLAUDE_CODE_TMPDIR="+m.home, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1")
	config := m.write("~/mcp.json", mcpServers(server))
	return []string{"-p", "add", "--allowedTools", "mcp__pad", "--strict-mcp-config", "--mcp-config", config}
}

func codex(m *machine, server []string, modelURL string) []string {
	m.write("~/.codex/config.toml", fmt.Sprintf(`
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.mock]
name = "mock"
base_url = "%s/v1"
wire_api = "responses"

[mcp_servers.pad]
command = %q
args = %s
required = true
default_tools_approval_mode = "approve"
`, modelURL, server[0], toJSON(server[1:])))
	return []string{"exec", "--skip-git-repo-check", "add"}
}

func geminiCLI(m *machine, server []string, modelURL string) []string {
	m.env = append(m.env, "GOOGLE_GEMINI_BASE_URL="+modelURL, "GEMINI_API_KEY=made-up")
	m.write("~/.gemini/trustedFolders.json", toJSON(object{m.workspace: "TRUST_FOLDER"}))
	m.write("~/.gemini/settings.json", toJSON(object{
		"general":    object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"privacy":    object{"usageStatisticsEnabled": false},
		"security":   object{"auth": object{"selectedType": "gemini-api-key"}},
		"mcpServers": object{"pad": object{"command": server[0], "args": server[1:], "trust": true}},
	}))
	return []string{"--model", "gemini-2.5-flash", "--prompt", "add"}
}

func opencode(m *machine, server []string, modelURL string) []string {
	for _, feature := range []string{"AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"} {
		m.env = append(m.env, "OPENCODE_DISABLE_"+feature+"=1")
	}
	m.write("~/.config/opencode/opencode.json", toJSON(object{
		"share": "disabled",
		"model": "mock/mock",
		"provider": object{"mock": object{
			"npm":     "@ai-sdk/openai-compatible",
			"options": object{"baseURL": modelURL + "/v1", "apiKey": "made-up"},
			"models":  object{"mock": object{}},
		}},
		"mcp": object{"pad": object{"type": "local", "command": server}},
	}))
	return []string{"run", "add"}
}
