package mcpbridge

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

func localServer(t *testing.T, waiting, cancelled chan bool) Server {
	link := Local(Handlers{Call: func(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
		switch tool {
		case "wait":
			waiting <- true
			<-ctx.Done()
			cancelled <- true
		case "echo":
			return json.RawMessage("{\n\"content\":[],\n\"structuredContent\":" + string(arguments) + "}"), nil
		case "garble":
			return json.RawMessage("[1]"), nil
		}
		return nil, errors.New("it broke")
	}})
	t.Cleanup(func() { link.Close() })
	server := Server{Plugin: "run", Peer: fixedPeer{link}}
	for _, name := range []string{"wait", "echo", "garble", "fail"} {
		server.Definitions.Checked = append(server.Definitions.Checked, name)
		server.Definitions.Tools = append(server.Definitions.Tools, tool(name, `{"type":"object","properties":{"n":{"type":"integer"}}}`))
	}
	return server
}

func TestCallTool(t *testing.T) {
	b := New(Options{})
	server := localServer(t, nil, nil)
	server.Finished = func(call Call) string {
		if call.Tool == "fail" && call.Failed {
			return "a note"
		}
		return ""
	}
	b.Update([]Server{server})
	for _, c := range []struct{ tool, arguments, want string }{
		{"echo", "{\n\"n\": 9223372036854775807}", `{ "content":[], "structuredContent":{ "n": 9223372036854775807}}`},
		{"echo", "", `"structuredContent":{}`},
		{"echo", `{"n":"x"}`, `invalid arguments for plugin_run_echo: field \"n\": type: x has type \"string\", want \"integer\""}],"isError":true`},
		{"echo", `{"n":"5"}`, `"structuredContent":{"n":5}`},
		{"echo", `[]`, `they must be a JSON object`},
		{"echo", `{`, `error: the arguments are not valid JSON`},
		{"fail", "", `{"content":[{"type":"text","text":"it broke"},{"type":"text","text":"a note"}],"isError":true}`},
		{"garble", "", `not a JSON object`},
		{"missing", "", `error: unknown tool "plugin_run_missing"`},
	} {
		result, err := b.CallTool(t.Context(), "plugin_run_"+c.tool, json.RawMessage(c.arguments))
		got := string(result)
		if err != nil {
			got = "error: " + err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s %s\n got %s\nwant %s", c.tool, c.arguments, got, c.want)
		}
	}
}

func TestLocalCallsRunTogetherAndAreCancelled(t *testing.T) {
	waiting, cancelled := make(chan bool), make(chan bool)
	b := New(Options{Only: true})
	b.Update([]Server{localServer(t, waiting, cancelled)})
	ctx, cancel := context.WithCancel(t.Context())
	failures := make(chan error)
	for range 2 {
		go func() {
			_, err := b.CallTool(ctx, "wait", nil)
			failures <- err
		}()
		<-waiting
	}
	cancel()
	for range 2 {
		<-cancelled
		if err := <-failures; !errors.Is(err, context.Canceled) {
			t.Errorf("CallTool = %v, want it cancelled", err)
		}
	}
}
