package session_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/supervisor/ops"
	"paddock/supervisor/peer"
	"paddock/supervisor/session"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

const mailManifest = `name = "relay"
allow = { agents = ["tools", "write"], exec = "sh" }
tools = [
  { name = "send", description = "Sends", run = ["sh", "send.sh"] },
  { name = "idle", description = "Does nothing", run = ["sh", "-c", "echo idle"] },
]
on = [{ name = "once", events = ["timer"], every = "1s", run = ["sh", "once.sh"] }]
`

// harness connects a client to a session, and returns a way to call its tools.
func harness(t *testing.T, s *session.Session) (call func(tool string) string) {
	ours, theirs := net.Pipe()
	go s.Serve(t.Context(), theirs, theirs) //nolint:errcheck // it ends with the test
	client, err := mcp.NewClient(&mcp.Implementation{Name: "harness"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: ours, Writer: ours}, nil)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return func(tool string) string {
		result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: tool})
		must(t, err)
		raw, err := json.Marshal(result)
		must(t, err)
		return peer.ReadResult(raw).Text
	}
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestOnlyAnAnswerToTheHarnessTakesMail(t *testing.T) {
	st, dir := openState(t), t.TempDir()
	send := `echo '{"jsonrpc":"2.0","id":1,"method":"agents.send","params":{"text":"%s"}}' >&3; read -r answer <&3; echo "$answer"` + "\n"
	must(t, os.WriteFile(filepath.Join(dir, "send.sh"), fmt.Appendf(nil, send, "from a call"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "once.sh"), fmt.Appendf(nil, "[ -e ~/sent ] && exit; : >~/sent\n"+send, "from a handler"), 0o600))
	install(t, st, dir, mailManifest)
	s, err := session.Open(t.Context(), st, session.Options{Workspace: t.TempDir(), Events: true, Log: func(text string) { t.Log(text) }})
	must(t, err)
	t.Cleanup(s.Close)
	call := harness(t, s)
	call("plugin_relay_idle")

	eventually(t, "the handler has run", func() bool {
		done, err := ops.Events(t.Context(), st, store.EventFilter{State: store.EventDone})
		return err == nil && len(done) > 0
	})
	direct, err := s.Call(t.Context(), "plugin_relay_send", nil) // as a poll or the page would
	must(t, err)
	if text := peer.ReadResult(direct).Text; strings.Contains(text, "from a") || !strings.Contains(text, "result") {
		t.Errorf("a call that is not the harness's got %q", text)
	}
	if text := call("plugin_relay_idle"); !strings.Contains(text, "from a handler") || !strings.Contains(text, "from a call") {
		t.Errorf("the harness got %q, want both messages", text)
	}
}

func TestASessionFollowsItsProjectsDecisions(t *testing.T) {
	ctx, st, top := t.Context(), openState(t), t.TempDir()
	must(t, os.MkdirAll(filepath.Join(top, "one", "inner"), 0o700))
	must(t, os.Mkdir(filepath.Join(top, "two"), 0o700))
	install(t, st, t.TempDir(), strings.Split(mailManifest, "\non = ")[0])
	served := func(workspace string) func() int {
		s, err := session.Open(ctx, st, session.Options{Workspace: filepath.Join(top, workspace), Log: func(text string) { t.Log(text) }})
		must(t, err)
		t.Cleanup(s.Close)
		return func() int { return len(s.Tools(ctx)) }
	}
	inner, other := served("one/inner"), served("two")
	one, err := state.NamedPlace(filepath.Join(top, "one"))
	must(t, errors.Join(err, ops.SetEnabled(ctx, st, "relay", one, false)))
	eventually(t, "the tools are gone", func() bool { return inner() == 0 })
	if other() != 2 {
		t.Errorf("another project has %d tools, want 2", other())
	}
}
