package mcpbridge

import (
	"encoding/json"
	"strings"
	"testing"

	"paddock/mcpbridge/jsonscan"
)

func TestAChildIsToldWhatTheHarnessCanDo(t *testing.T) {
	for _, protocol := range []revision{lastHandshaking, latest} {
		r := newRig(t, Options{})
		r.initialize(lastHandshaking, `{"sampling":{},"tasks":{},"experimental":{"x":1},"extensions":{"example.com/y":{},"`+extensionTasks+`":{}}}`)
		c := newChild(t, "p", protocol)
		c.options.Capabilities = r.bridge.LinkOptions("", Features{}).Capabilities
		stdio, stdout, stdin := newEnd(t)
		failed := make(chan error)
		go func() {
			_, err := Connect(t.Context(), stdout, stdin, c.options)
			failed <- err
		}()
		stdio.expect(`apabilities":{"experimental":{"x":1},"extensions":{"example.com/y":{}},"roots":{}}`)
		stdio.close()
		<-failed
	}
}

func TestTheFirstListSuitsTheHarness(t *testing.T) {
	described := func(name, description, more string) json.RawMessage {
		return []byte(`{"name":"` + name + `","description":"` + description + `","inputSchema":{"type":"object"}` + more + `}`)
	}
	const view = `,"_meta":{"ui":{"resourceUri":"ui://v"}}`
	able := Definitions{Tools: []json.RawMessage{described("a", "view", view), described("b", "app-only", view), described("c", "asks", "")}}
	plain := Definitions{Tools: []json.RawMessage{described("a", "text", ""), described("c", "flag", ""), described("d", "confirm", "")}}
	if able.WithFallbacks(able).Fallbacks != nil {
		t.Error("definitions that do not differ have a fallback")
	}
	for capabilities, want := range map[string]string{
		AllCapabilities:      "view app-only asks confirm",
		`{"elicitation":{}}`: "text asks confirm",
		`{"x":{}}`:           "asks",
		NoCapabilities:       "text flag confirm",
	} {
		c := newChild(t, "p", lastHandshaking)
		c.server.Definitions = able.WithFallbacks(plain, Definitions{Tools: able.Tools[2:], Capabilities: `{"x":{}}`})
		r := newRig(t, Options{}, c)
		r.initialize(lastHandshaking, capabilities)
		r.send(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
		var got []string
		for _, tool := range jsonscan.Split([]byte(member(r.receive(), "result", "tools"))) {
			got = append(got, jsonscan.Parse(tool).Text("description"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gets %q, want %s", capabilities, got, want)
		}
	}
}
