package acceptance

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A scenario is one server of the conformance suite that waits for its client.
type scenario struct {
	name, url string
	client    struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	done chan struct{}
}

func TestPaddockPassesTheClientConformanceSuite(t *testing.T) {
	slow(t)
	t.Parallel()
	suite, curl := need(t, "conformance"), need(t, "curl")
	offline(t, func() {
		// The suite starts a command for each scenario. That hands the scenario to this test.
		scenarios := make(chan *scenario)
		desk := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			s := &scenario{name: r.FormValue("name"), url: r.FormValue("url"), done: make(chan struct{})}
			_ = json.Unmarshal([]byte(r.FormValue("context")), &s.client) // most have none
			scenarios <- s
			<-s.done
		}))
		defer desk.Close()
		m := newMachine(t)
		client := m.write("~/client.sh", curl+` -sS --data-urlencode "name=$MCP_CONFORMANCE_SCENARIO" --data-urlencode "context=$MCP_CONFORMANCE_CONTEXT" --data-urlencode "url=$1" `+desk.URL)
		var output string
		go func() {
			defer close(scenarios)
			output, _ = m.try(suite, "client", "--suite", "all", "--timeout", "150000", "--command", "sh "+client) // it fails for the extensions
		}()
		unsupported := []string{"auth/client-credentials-jwt", "auth/cross-app-access-complete-flow"}
		for s := range scenarios {
			if !slices.Contains(unsupported, s.name) {
				newMachine(t).play(s)
			}
			close(s.done)
		}
		verdicts := regexp.MustCompile(`(?m)^(.) (\S+): \d+ passed.*`).FindAllStringSubmatch(output, -1)
		for _, verdict := range verdicts {
			if t.Log(verdict[0]); verdict[1] != "✓" && !slices.Contains(unsupported, verdict[2]) {
				t.Errorf("%s failed", verdict[2])
			}
		}
		if len(verdicts) < 23 {
			t.Errorf("only %d scenarios ran:\n%s", len(verdicts), output)
		}
	})
}

// play uses a scenario's server as a person would: it signs in when Paddock says to, and tries again.
func (m *machine) play(s *scenario) {
	flags := map[string][]string{
		"auth/basic-cimd":               {"--client-id", "https://conformance-test.local/client-metadata.json"},
		"auth/pre-registration":         {"--client-id", s.client.ID, "--client-secret"},
		"auth/client-credentials-basic": {"--client-id", s.client.ID, "--client-credentials"},
	}[s.name]
	m.paddock("add", "far", "--url", s.url)
	for range 3 {
		output, err := m.try(binary(m.t), "approve", "far", "--all")
		if err == nil {
			output = m.callEveryTool()
		}
		if !strings.Contains(output, "paddock login far") {
			return
		} else if output, err = m.login("far", s.client.Secret, flags...); err != nil {
			m.t.Logf("%s: %s", s.name, output)
			return
		}
	}
}

// callEveryTool returns the results, as a harness that accepts each form as it stands.
func (m *machine) callEveryTool() (results string) {
	accept := func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		return &mcp.ElicitResult{Action: "accept", Content: object{}}, nil
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "acceptance"}, &mcp.ClientOptions{ElicitationHandler: accept})
	harness, err := client.Connect(m.t.Context(), &mcp.CommandTransport{Command: m.command(binary(m.t), "serve")}, nil)
	check(m.t, err)
	defer harness.Close()
	for tool, err := range harness.Tools(m.t.Context(), nil) {
		check(m.t, err)
		answer, err := harness.CallTool(m.t.Context(), &mcp.CallToolParams{Name: tool.Name, Arguments: object{"a": 2, "b": 40}})
		results += toJSON([]any{answer, err})
	}
	return results
}
