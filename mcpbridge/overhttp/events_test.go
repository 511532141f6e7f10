package overhttp

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"paddock/mcpbridge/jsonscan"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line gives another
	m.Run()
}

func TestEventsArriveAsTheyWereSent(t *testing.T) {
	lines := rapid.SliceOfN(rapid.OneOf(rapid.StringMatching(`[ :a-z{]{0,9}x`), rapid.Just(strings.Repeat("y", 40<<10))), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		var want, got []string
		stream, newline := "\uFEFFretry: 70\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
		events := rapid.SliceOfN(lines, 1, 4).Draw(t, "events")
		for i, data := range events {
			stream += fmt.Sprintf(": comment\n\nevent:e%d\nid: %[1]d\ndata: %s\n\n", i, strings.Join(data, "\ndata: "))
			want = append(want, fmt.Sprint("e", i, strings.Join(data, "\n")))
		}
		var at cursor
		in := iotest.HalfReader(strings.NewReader(strings.ReplaceAll(stream+"id: cut\ndata: cut\n", "\n", newline)))
		err := at.readEvents(in, func(name string, data []byte) { got = append(got, name+string(data)) })
		if err != nil || !slices.Equal(got, want) || at != (cursor{fmt.Sprint(len(events) - 1), 70 * time.Millisecond}) {
			t.Fatalf("got %.99q at %v, %v", got, at, err)
		}
	})
}

func FuzzEvents(f *testing.F) {
	f.Add("event: a\r\ndata\ndata: b\nretry: 1\n\n:\n")
	f.Fuzz(func(t *testing.T, stream string) {
		size := 0
		if err := new(cursor).readEvents(strings.NewReader(stream), func(_ string, data []byte) { size += len(data) }); err != nil || size > len(stream) {
			t.Errorf("%d bytes of data in %d, %v", size, len(stream), err)
		}
	})
}

func TestAStatelessRequestRepeatsPartsInHeaders(t *testing.T) {
	const schema = `{"properties":{"region":{"x-mcp-header":"Region"},"deep":{"properties":{"n":{"x-mcp-header":"N"}}},"bad":{"x-mcp-header":"a b"},"none":{"x-mcp-header":"None"}}}`
	params := `{"name":"größe","arguments":{"region":"a\r\nb: c","deep":{"n":1e3},"bad":"x","none":null},"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}`
	m := NewMessage([]byte("1"), "tools/call", jsonscan.Parse([]byte(params)), []byte(schema))
	const want = "map[Mcp-Method:[tools/call] Mcp-Name:[=?base64?Z3LDtsOfZQ==?=] Mcp-Param-N:[1000] Mcp-Param-Region:[=?base64?YQ0KYjogYw==?=] Mcp-Protocol-Version:[2026-07-28]]"
	if got := fmt.Sprint(m.header); got != want || !strings.HasSuffix(string(m.body), params+"}") {
		t.Errorf("got %s and %s", got, m.body)
	}
}
