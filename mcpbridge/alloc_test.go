//go:build !race

package mcpbridge

import (
	"bytes"
	"strconv"
	"testing"
)

func TestACallAllocatesNothing(t *testing.T) {
	for name, meta := range map[string]string{
		"after a handshake": `"progressToken":1`,
		"stateless": `"progressToken":1,"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
			`"io.modelcontextprotocol/clientCapabilities":{"roots":{},"elicitation":{"form":{}}}`,
	} {
		c := newChild(t, "p", lastHandshaking)
		c.server.Definitions.Tools = append(c.server.Definitions.Tools, tool("t", `{"type":"object","properties":{"a":{"anyOf":[{"type":"integer","minimum":0}]}}}`))
		c.server.Finished = func(Call) string { return "" }
		r := newRig(t, Options{}, c)
		r.roundTrip(c)

		request := []byte(`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"plugin_p_t","arguments":{"a":1},"_meta":{` + meta + "}}}\n")
		stdio, response, serial := c.running(), make([]byte, 0, 99), c.link.Load().lastID
		allocations := testing.AllocsPerRun(1000, func() {
			_, _ = r.to.Write(request)
			_, _ = stdio.lines.ReadSlice('\n')
			serial++
			_, _ = stdio.to.Write(append(strconv.AppendUint(append(response, `{"id":`...), serial, 10), ",\"result\":{\"content\":[]}}\n"...))
			if line, _ := r.lines.ReadSlice('\n'); !bytes.Contains(line, []byte(`"content":[]`)) {
				t.Fatalf("got %s", line)
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations for each call", name, allocations)
		}
	}
}
