package acceptance

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A result is a tool's answer, with its text blocks joined.
type result struct {
	text   string
	failed bool
}

func newResult(from *mcp.CallToolResult) result {
	var blocks []string
	for _, content := range from.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			blocks = append(blocks, text.Text)
		}
	}
	return result{strings.Join(blocks, "\n"), from.IsError}
}

func (r result) wantSuccess(t *testing.T, wanted ...string) {
	t.Helper()
	if r.failed {
		t.Fatalf("the call failed:\n%s", r.text)
	}
	wantText(t, r.text, wanted...)
}

func (r result) wantFailure(t *testing.T, wanted ...string) {
	t.Helper()
	if !r.failed {
		t.Fatalf("the call succeeded:\n%s", r.text)
	}
	wantText(t, r.text, wanted...)
}

// A session is go-sdk's client, connected to a server until the test ends.
type session struct {
	*mcp.ClientSession
	t      *testing.T
	server *os.Process
}

// serve connects to a new `paddock serve`.
func (m *machine) serve(flags ...string) session {
	m.t.Helper()
	return m.connect(m.serveCommand(flags...))
}

// connect starts any server; started this way, it is unconfined.
func (m *machine) connect(server []string) session {
	m.t.Helper()
	return m.connectAs("acceptance", server)
}

func (m *machine) connectAs(name string, server []string) session {
	m.t.Helper()
	cmd := m.command(server[0], server[1:]...)
	cmd.Stderr = m.t.Output()
	client := mcp.NewClient(&mcp.Implementation{Name: name, Version: "1"}, nil)
	connected, err := client.Connect(context.Background(), &mcp.CommandTransport{Command: cmd}, nil)
	check(m.t, err)
	m.t.Cleanup(func() { connected.Close() })
	return session{connected, m.t, cmd.Process}
}

func (s session) call(tool string, arguments object) result {
	s.t.Helper()
	answer, err := s.CallTool(s.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	check(s.t, err)
	return newResult(answer)
}

// inspect has the MCP Inspector start a server and send it one request, and
// decodes the result into reply.
func (m *machine) inspect(t *testing.T, server []string, reply any, request ...string) {
	t.Helper()
	config := m.write("~/inspector.json", mcpServers(server))
	cmd := m.command(need(t, "mcp-inspector"), append([]string{"--cli", "--config", config, "--server", "pad"}, request...)...)
	cmd.Env = append(cmd.Environ(), "MCP_INSPECTOR_SECRET_STORE=memory")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, exit := cmd.Output() // it also exits non-zero for a failed result
	if err := json.Unmarshal(stdout, reply); err != nil {
		t.Fatalf("mcp-inspector %s: %v; %v\n%s%s", request, exit, err, stdout, &stderr)
	}
}

// inspectCall calls a tool with the MCP Inspector. Each argument is KEY=VALUE.
func (m *machine) inspectCall(t *testing.T, server []string, tool string, arguments ...string) result {
	t.Helper()
	request := []string{"--method", "tools/call", "--tool-name", tool}
	for _, argument := range arguments {
		request = append(request, "--tool-arg", argument)
	}
	var answer mcp.CallToolResult
	m.inspect(t, server, &answer, request...)
	return newResult(&answer)
}

// mcpServers is the configuration that most clients read, with one server named pad.
func mcpServers(server []string) string {
	return toJSON(object{"mcpServers": object{"pad": object{"command": server[0], "args": server[1:]}}})
}
