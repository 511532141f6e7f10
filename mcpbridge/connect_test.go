package mcpbridge

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

type connected struct {
	link *Link
	err  error
}

// dial starts a handshake with a child that the test plays.
func dial(ctx context.Context, t *testing.T, options LinkOptions) (*end, func() (*Link, error)) {
	stdio, stdout, stdin := newEnd(t)
	t.Cleanup(stdio.close)
	done := make(chan connected, 1)
	go func() {
		link, err := Connect(ctx, stdout, stdin, options)
		done <- connected{link, err}
	}()
	return stdio, func() (*Link, error) {
		c := <-done
		return c.link, c.err
	}
}

const (
	initialized = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"prompts":{}},"serverInfo":{"name":"s","version":"1"}}`
	discovered  = `{"resultType":"complete","supportedVersions":["2026-07-28","2025-11-25"],"capabilities":{}}`
)

func (e *end) refuse(method string, code int) {
	e.t.Helper()
	e.send(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"no"}}`, member(e.expect(method), "id"), code)
}

func TestChildrenAreMetInTheirOwnRevision(t *testing.T) {
	for name, c := range map[string]struct {
		pinned, want revision
		play         func(*end)
	}{
		"stateless":             {"", latest, func(e *end) { e.reply(discovered) }},
		"unknown method":        {"", withLinks, func(e *end) { e.refuse(methodDiscover, -32601); e.reply(initialized) }},
		"refuses with code 0":   {"", withLinks, func(e *end) { e.refuse(methodDiscover, 0); e.reply(initialized) }},
		"ignores the probe":     {"", withLinks, func(e *end) { e.expect(methodDiscover); e.reply(initialized) }},
		"known to be old":       {withLinks, withLinks, func(e *end) { e.reply(initialized) }},
		"no longer old":         {withLinks, latest, func(e *end) { e.refuse(methodInitialize, -32601); e.reply(discovered) }},
		"prints a banner first": {withLinks, withLinks, func(e *end) { e.send("Starting…\n\n> npm run"); e.reply(initialized) }},
		"slow, then stateless": {"", latest, func(e *end) {
			e.expect(methodDiscover)
			e.refuse(methodInitialize, 0)
			e.reply(discovered)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stdio, wait := dial(t.Context(), t, LinkOptions{Protocol: string(c.pinned)})
			c.play(stdio)
			if link, err := wait(); err != nil || link.revision != c.want || link.greeting.Features.Initialize != c.want.stateless() {
				t.Fatalf("Connect = %+v, %v; want %s", link, err, c.want)
			}
		})
	}
}

func TestHandshakeFailures(t *testing.T) {
	stdio, wait := dial(t.Context(), t, LinkOptions{})
	stdio.expect(methodDiscover)
	stdio.close()
	if _, err := wait(); !errors.Is(err, ErrDiscoverFatal) {
		t.Errorf("a child that dies of the probe: %v", err)
	}

	stdio, wait = dial(t.Context(), t, LinkOptions{InitParams: map[string]any{"plugin": "p"}, Cause: func() string { return "exit status 3" }})
	stdio.expect(methodInitialize, `"plugin":"p"`, `"roots":{`, `"elicitation":{"form":{},"url":{}}`)
	stdio.close()
	if _, err := wait(); err == nil || err.Error() != "no MCP handshake: exit status 3" {
		t.Errorf("a child that dies of initialize: %v", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	stdio, wait = dial(ctx, t, LinkOptions{})
	stdio.expect(methodDiscover)
	cancel()
	if _, err := wait(); !errors.Is(err, context.Canceled) {
		t.Errorf("a child that is given up on: %v", err)
	}
}

func TestAChildOfBothErasIsMetInTheHarnesses(t *testing.T) {
	r := newRig(t, Options{})
	both, stateless := Definitions{Protocol: string(latest), Features: Features{Initialize: true}}, Definitions{Protocol: string(latest)}
	if got := r.bridge.LinkOptions(both.Protocol, both.Features).Protocol; got != string(latest) {
		t.Errorf("with no handshake: %s", got)
	}
	r.initialize(withLinks, "{}")
	if r.bridge.LinkOptions(both.Protocol, both.Features).Protocol != ProtocolInitialize || r.bridge.LinkOptions(stateless.Protocol, stateless.Features).Protocol != string(latest) {
		t.Errorf("after one: %s and %s", r.bridge.LinkOptions(both.Protocol, both.Features).Protocol, r.bridge.LinkOptions(stateless.Protocol, stateless.Features).Protocol)
	}
}

func TestProbeFollowsCursors(t *testing.T) {
	page := func(name, cursor string) string { return fmt.Sprintf(`{"tools":[%q],"nextCursor":%s}`, name, cursor) }
	for want, pages := range map[string][]string{
		`["a" "b" "c"]`: {page("a", `"1"`), page("b", `""`), page("c", "null")},
		`["a"]`:         {page("a", `""`), page("a", `""`)},
		`["a" "b"]`:     {page("a", `"loop"`), page("b", `"loop"`)},
	} {
		stdio, wait := dial(t.Context(), t, LinkOptions{Protocol: ProtocolInitialize})
		stdio.reply(initialized)
		stdio.expect(notifyInitialized)
		link, err := wait()
		if err != nil {
			t.Fatal(err)
		}
		probed := make(chan string)
		go func() {
			listed, err := link.Probe(t.Context())
			probed <- fmt.Sprintf("%s %v", listed.Tools, err)
		}()
		cursor := ""
		for _, page := range pages {
			if got := member(stdio.reply(page), "params", "cursor"); got != cursor {
				t.Errorf("asked for cursor %s, want %s", got, cursor)
			}
			cursor = member(page, "nextCursor")
		}
		stdio.refuse(methodListPrompts, -32603)
		if got := <-probed; strings.TrimSuffix(got, " <nil>") != want {
			t.Errorf("Probe = %s, want %s", got, want)
		}
	}
}

func TestProbeWaitsForToolsAddedAfterTheHandshake(t *testing.T) {
	stdio, wait := dial(t.Context(), t, LinkOptions{Protocol: ProtocolInitialize})
	stdio.reply(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"s","version":"1"}}`)
	stdio.expect(notifyInitialized)
	link, err := wait()
	if err != nil {
		t.Fatal(err)
	}
	probed := make(chan string, 1)
	go func() {
		listed, err := link.Probe(t.Context())
		probed <- fmt.Sprintf("%s %v", listed.Tools, err)
	}()
	first := member(stdio.expect(methodListTools), "id")
	stdio.send(`{"jsonrpc":"2.0","method":%q}`, notifyToolsChanged)
	stdio.send(`{"jsonrpc":"2.0","id":%s,"result":{"tools":["early"]}}`, first)
	stdio.reply(`{"tools":["early","late"]}`)
	if got, want := <-probed, `["early" "late"] <nil>`; got != want {
		t.Errorf("Probe = %s, want %s", got, want)
	}
}
