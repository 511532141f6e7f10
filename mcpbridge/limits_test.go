package mcpbridge

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
)

func TestTooManyCallsInFlight(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	r.roundTrip(c)
	var last string
	for id := range maxPending {
		r.call(id, "plugin_p_t", "{}")
		last = c.running().receive()
	}
	r.call(-1, "plugin_p_t", "{}")
	r.expect(`"id":-1`, strconv.Itoa(maxPending))
	c.running().send(`{"jsonrpc":"2.0","id":%s,"result":%s}`, member(last, "id"), noContent)
	r.expect(`"id":`+strconv.Itoa(maxPending-1), noContent)
}

func TestTooManyQuestions(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	r.initialize(lastHandshaking, `{"elicitation":{}}`)
	r.call(1, "plugin_p_t", "{}")
	c.running().expect(methodCallTool)
	for id := range maxQuestions + 1 {
		c.running().send(`{"jsonrpc":"2.0","id":%d,"method":"elicitation/create","params":{"message":"?","requestedSchema":{"type":"object","properties":{}}}}`, id)
	}
	c.running().expect(`"id":`+strconv.Itoa(maxQuestions), "at most 64")
	for range maxQuestions {
		r.expect(methodElicit)
	}
}

func TestTooManyRounds(t *testing.T) {
	c := newChild(t, "p", "2026-07-28", "t")
	r := newRig(t, Options{}, c)
	r.call(1, "plugin_p_t", "{}")
	for range maxRounds + 1 {
		c.running().reply(`{"resultType":"input_required","requestState":"again"}`)
	}
	r.expect(`"id":1`, "32 rounds", `"isError":true`)
}

func TestTooManyMessagesOrResources(t *testing.T) {
	r := newRig(t, Options{})
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	r.send("[%s]", strings.Repeat(ping+",", maxBatch)+ping)
	r.expect("from 1 to 1024 messages")

	uris := make([]string, maxSubscriptions+1)
	for i := range uris {
		uris[i] = strconv.Quote("note://" + strconv.Itoa(i))
	}
	r.send(`{"jsonrpc":"2.0","id":2,"method":"subscriptions/listen","params":{"notifications":{"resourceSubscriptions":[%s]},"_meta":{`+
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`, strings.Join(uris, ","))
	r.expect(`"id":2`, "at most 1024")
	r.expectSilence()
}

func TestACutNameIsNotTakenForAnotherPlugins(t *testing.T) {
	for length := 1; length <= 64; length++ {
		plugin, b := strings.Repeat("p", length), New(Options{})
		b.Update([]Server{{Plugin: plugin, Definitions: Definitions{Tools: []json.RawMessage{tool("search", `{"type":"object"}`)}}}})
		name := b.Tools()[0].Name
		if got := PluginOf(name, DefaultMaxToolName); got != plugin && (got != "" || name == "plugin_"+plugin+"_search" && len(name) < DefaultMaxToolName) {
			t.Errorf("%s is taken for a tool of %q", name, got)
		}
	}
}
