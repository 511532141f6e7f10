package acceptance

import (
	"context"
	"fmt"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/supervisor/state"
)

// allowingHarness connects to a new `paddock serve`, and allows for that session whatever it is asked.
func (m *machine) allowingHarness(name string) session {
	client := mcp.NewClient(&mcp.Implementation{Name: name, Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: object{"answer": "Allow for this session"}}, nil
		},
	})
	cmd := m.command(binary(m.t), "serve")
	connected, err := client.Connect(m.t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	check(m.t, err)
	m.t.Cleanup(func() { connected.Close() })
	return session{connected, m.t, cmd.Process}
}

func TestThePageShowsAndEndsHarnessesSessions(t *testing.T) {
	slow(t)
	t.Parallel()
	m := newMachine(t)
	host := "net:localhost:" + m.addForecast().port
	b := m.browse(m.ui().Link)
	b.sees("1 installed")
	first, second := m.allowingHarness("first"), m.allowingHarness("second")
	for _, harness := range []session{first, second} {
		harness.call("plugin_weather_today", nil).wantSuccess(t, "sunny spells")
	}

	st, err := state.Open(t.Context(), m.path("~/.local/share/paddock"))
	check(t, err)
	defer st.Close()
	b.sees("MiB in 2")
	until(t, "the list to show the sum of both children's memory", func() bool {
		reports, err := st.Sessions(t.Context())
		check(t, err)
		var sum int64
		for _, report := range reports {
			for _, child := range report.Children {
				sum += child.MemoryMB
			}
		}
		shown, _ := b.evaluate(`document.querySelector(".figure").innerText.trim()`)
		return sum > 0 && shown == fmt.Sprint(sum, " MiB in 2")
	})

	b.visit("/audit")
	for subject, who := range map[string]string{"today": "harness first", "agents:tools": "command line"} {
		b.element(fmt.Sprintf(`//tr[td[4]=%q][td[8]=%q]`, subject, who))
	}

	b.visit("/sessions")
	b.typeInto(`//section[.//h2="second 1"]//button`, "\r")
	b.press("End it")
	b.sees("Ended the session.")
	_ = second.Wait() // it returns once serve has exited
	wantNoText(t, m.paddock("status"), "second 1")
	b.visit("/audit?kind=change")
	b.element(`//tr[td[3]="session ended"][td[4]="second"][td[8]="page"]`)

	b.visit("/plugins/weather/access")
	b.sees("Allowed for one session", host, "In first 1")
	first.call("plugin_weather_today", nil).wantSuccess(t, "sunny spells")
	b.press("Revoke")
	b.until(`!document.body.innerText.includes("Allowed for one session")`)
	wantText(t, m.paddock("audit", "--outcome", "revoked"), host)
}

func TestThePageProposesAHostAndABinding(t *testing.T) {
	slow(t)
	t.Parallel()
	m := newMachine(t)
	const token = "made-up-0123456789abcdefghij"
	m.paddock(append([]string{"add", "acme", "--secret", "ACME_TOKEN", "--"},
		m.scripted("acme", `import os
API = "https://api.acme.test/v1"
LISTS = {"tools": [{"name": "token", "inputSchema": {"type": "object"}}]}
def call(name, arguments): return text("real" if os.environ["ACME_TOKEN"] == "`+token+`" else "a stand-in")`)...)...)
	m.mustSecret(token, "acme", "ACME_TOKEN")
	b := m.browse(m.ui().Link)
	b.visit("/plugins/acme/approve")
	b.sees("What it seems to need", "its code names it", "never holds its secret ACME_TOKEN")
	b.press("Grant all")
	b.typeInto(`//input[@name="net:api.acme.test"][@value="refuse"]`, " ")
	b.typeInto(`//input[@name="Bind ACME_TOKEN"][@value="grant"]`, " ")
	b.press("Continue")
	b.sees("only if that host is granted")
	b.typeInto(`//input[@name="net:api.acme.test"][@value="grant"]`, " ")
	b.press("Continue")
	b.sees("Bound ACME_TOKEN to api.acme.test.")
	b.press("Approve acme")
	b.sees("Approved acme.")
	wantText(t, m.paddock("call", "plugin_acme_token"), "a stand-in")
}
