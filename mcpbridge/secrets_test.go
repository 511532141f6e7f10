package mcpbridge

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"paddock/mcpbridge/mask"
)

func TestSecretsAreMaskedInAllThatAChildSays(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	c.options.Masker, c.options.Cause = new(mask.Masker), func() string { return "died of sk-12345" }
	c.options.Masker.Set([]string{"sk-12345"})
	r := newRig(t, Options{}, c)
	r.initialize(lastHandshaking, `{"elicitation":{}}`)
	for line, want := range map[string]string{
		`"id":ID,"result":{"n":1.10,"content":[{"type":"text","text":"K=sk-12345"}]}`:         `"result":{"n":1.10,"content":[{"type":"text","text":"K=********"}]}`,
		`"id":ID,"error":{"code":1,"message":"401 sk-12345","data":["sk-12345"]}`:             `"message":"401 ********","data":["********"]`,
		`"method":"notifications/message","params":{"level":"info","data":"sk-12345"}`:        `"data":"********"`,
		`"method":"notifications/progress","params":{"progressToken":1,"message":"sk-12345"}`: `"message":"********"`,
		`"id":1,"method":"elicitation/create","params":{"message":"Use sk-12345?"}`:           `Use ********?`,
	} {
		r.send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"plugin_p_t","_meta":{"progressToken":1}}}`)
		c.running().send(`{"jsonrpc":"2.0",%s}`, strings.Replace(line, "ID", member(c.running().receive(), "id"), 1))
		r.expect(want)
	}
	c.crash()
	for !strings.Contains(r.receive(), "died of ********") {
		continue // its question may be withdrawn first
	}
}

func TestSecretsAreMaskedInLocalCalls(t *testing.T) {
	handlers := Handlers{Masker: new(mask.Masker), Call: func(_ context.Context, tool string, _ json.RawMessage) (json.RawMessage, error) {
		if tool == "fails" {
			return nil, errors.New("bad key sk-12345")
		}
		return []byte(`{"structuredContent":{"a":"sk-12345"}}`), nil
	}}
	handlers.Masker.Set([]string{"sk-12345"})
	c := newChild(t, "p", lastHandshaking, "works", "fails")
	c.link.Store(Local(handlers))
	defer c.link.Load().Close()
	r := newRig(t, Options{}, c)
	r.call(1, "plugin_p_works", "{}")
	r.expect(`{"a":"********"}`)
	r.call(2, "plugin_p_fails", "{}")
	r.expect(`bad key ********`)
}
