package mcpbridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/jsontest"
	"paddock/mcpbridge/wire"
)

const noContent = `{"content":[]}`

// roundTrip shows that calls to a child get through.
func (r *rig) roundTrip(c *child) {
	r.t.Helper()
	r.call(999, "plugin_"+c.server.Plugin+"_t", "{}")
	c.running().reply(noContent)
	r.expect(`"id":999,"result":` + noContent)
}

func TestArgumentsAndResultsArriveByteForByte(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	r.initialize(lastHandshaking, "{}")
	objects := jsontest.Object(4)
	ids := rapid.OneOf(jsontest.String(), rapid.StringMatching(`-?[1-9][0-9]{0,24}`))
	rapid.Check(t, func(t *rapid.T) {
		id, arguments, result := ids.Draw(t, "id"), objects.Draw(t, "arguments"), objects.Draw(t, "result")
		r.send(`{"params":{"arguments":%s,"name":"plugin_p_t"},"method":"tools/call","id":%s,"jsonrpc":"2.0"}`, arguments, id)
		if got := member(c.running().reply(result), "params", "arguments"); got != arguments {
			t.Fatalf("the child got %s", got)
		}
		if got := r.receive(); got != `{"jsonrpc":"2.0","id":`+id+`,"result":`+result+`}` {
			t.Fatalf("the harness got %s", got)
		}
	})
}

func TestLimitsCostOneCall(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	text := func(size int) string { return `{"text":"` + strings.Repeat("x", size) + `"}` }
	deep := `{"a":` + strings.Repeat("[", jsonscan.MaxDepth) + strings.Repeat("]", jsonscan.MaxDepth) + `}`

	large := text(8 << 20)
	r.call(1, "plugin_p_t", large)
	if got := member(c.running().reply(large), "params", "arguments"); got != large || member(r.receive(), "result") != large {
		t.Error("8 MiB did not get there and back")
	}
	for payload, why := range map[string]string{text(wire.MaxMessage): "larger than the limit of 64 MiB", deep: "nested more than"} {
		r.call(2, "plugin_p_t", payload)
		r.expect(`"id":2,"error"`, why)
		r.call(3, "plugin_p_t", "{}")
		c.running().reply(payload)
		r.expect(`"id":3,"result"`, why, `"isError":true`)
	}
	r.roundTrip(c)
}

func TestJunkIsLogged(t *testing.T) {
	c, junk := newChild(t, "p", lastHandshaking, "t"), make(chan string, 1)
	c.options.Junk = func(line []byte) { junk <- string(line) }
	r := newRig(t, Options{}, c)
	r.roundTrip(c)
	c.running().send("debug: hello")
	if got := <-junk; got != "debug: hello" {
		t.Errorf("logged %q", got)
	}
}

func TestCallsWaitForAStartInOrder(t *testing.T) {
	slow, quick := newChild(t, "slow", lastHandshaking, "t"), newChild(t, "quick", lastHandshaking, "t")
	slow.gate = make(chan error)
	r := newRig(t, Options{}, slow, quick)
	for id := range 50 {
		r.call(id, "plugin_slow_t", fmt.Sprintf(`{"n":%d}`, id))
	}
	for _, id := range []int{0, 7} {
		r.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
	}
	r.roundTrip(quick)
	close(slow.gate)
	for id := range 50 {
		if id != 0 && id != 7 {
			slow.running().expect(fmt.Sprintf(`{"n":%d}`, id))
		}
	}
	slow.running().expectSilence()
	r.expectSilence()
}

func TestAFailedStartFailsOnlyThatChildsCalls(t *testing.T) {
	broken, healthy := newChild(t, "broken", lastHandshaking, "t"), newChild(t, "healthy", lastHandshaking, "t")
	broken.gate = make(chan error)
	r := newRig(t, Options{}, broken, healthy)
	r.send(`{"jsonrpc":"2.0","id":0,"method":"tools/list"}`)
	r.expect("plugin_broken_t", "plugin_healthy_t")
	r.send(`{"jsonrpc":"2.0","id":0,"method":"resources/list"}`)
	r.expect(`"resources":[]`)
	if healthy.starts.Load() != 0 {
		t.Error("a list started a child")
	}
	r.call(1, "plugin_broken_t", "{}")
	r.call(2, "plugin_broken_t", "{}")
	r.roundTrip(healthy)
	broken.gate <- errors.New("no such program")
	r.expect("no such program", `"isError":true`)
	r.expect("no such program", `"isError":true`)
}

func TestAChildThatStopsReadingHoldsUpOnlyItself(t *testing.T) {
	stuck, healthy := newChild(t, "stuck", lastHandshaking, "t"), newChild(t, "healthy", lastHandshaking, "t")
	r := newRig(t, Options{}, stuck, healthy)
	r.roundTrip(stuck)
	eventually(t, "its queue is idle", func() bool { return !r.bridge.catalog.Load().routes[0].busy.Load() })
	arguments := `{"text":"` + strings.Repeat("x", wire.MaxMessage/8) + `"}`
	for id := range 10 {
		r.call(id, "plugin_stuck_t", arguments)
	}
	r.expect(`"id":9`, "plugin stuck: the server is too far behind")
	r.roundTrip(healthy)
	stuck.running().reply(noContent)
	r.expect(`"id":0,"result":` + noContent)
}

func TestAChildThatClosesItsInputLeavesNoCallHanging(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	r.roundTrip(c)
	c.running().from.Close()
	r.call(1, "plugin_p_t", "{}")
	r.expect(`"id":1`, `"isError":true`)
}

func TestAParkedCallEndsWithTheSession(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	r.send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"plugin_p_t","_meta":{` +
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}}`)
	c.running().expect(methodCallTool)
	c.running().send(`{"jsonrpc":"2.0","id":1,"method":"elicitation/create","params":{"message":"?"}}`)
	r.expect("input_required")
	r.to.Close()
	r.expectEnd()
	for !strings.Contains(c.running().receive(), notifyCancelled) {
		continue // its question may be refused first
	}
}

func TestAHarnessThatStopsReadingHoldsBackItsChildren(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	var ids []string
	for id := range 4000 {
		r.call(id, "plugin_p_t", "{}")
		ids = append(ids, member(c.running().receive(), "id"))
	}
	stdout, sent := c.running().to, 0
	for ; ; sent++ {
		if sent == len(ids) {
			t.Fatal("the bridge takes in more than its pipes and buffers hold")
		}
		_ = stdout.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
		_, err := fmt.Fprintf(stdout, `{"jsonrpc":"2.0","id":%s,"result":{"x":"%2000s"}}`+"\n", ids[sent], "")
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	for range sent {
		r.expect(`"result"`)
	}
	r.expectSilence()
}

func TestAFloodHoldsUpNoOtherChild(t *testing.T) {
	noisy, healthy := newChild(t, "noisy", lastHandshaking, "t"), newChild(t, "healthy", lastHandshaking, "t")
	r := newRig(t, Options{}, noisy, healthy)
	r.roundTrip(noisy)
	flood := strings.Repeat("junk\n"+`{"id":1,"method":"ping"}`+"\n"+`{"method":"notifications/tools/list_changed"}`+"\n", 100)
	var flooding sync.WaitGroup
	defer flooding.Wait()
	defer noisy.crash()
	stdout := noisy.running().to
	flooding.Go(func() {
		for err := error(nil); err == nil; {
			_, err = stdout.WriteString(flood)
		}
	})
	for range 50 {
		r.roundTrip(healthy)
	}
}

func TestAShellPipeGetsItsAnswers(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	c.gate = make(chan error)
	r := newRig(t, Options{}, c)
	r.send(`{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{"notifications":{},"_meta":{` +
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`)
	r.call(2, "plugin_p_t", "{}")
	r.to.Close()
	r.expect(notifyAcknowledged)
	r.expect(`"id":1,"result"`)
	close(c.gate)
	c.running().reply(noContent)
	r.expect(`"id":2,"result":` + noContent)
	r.expectEnd()
}

func TestServeEndsWhenTheHarnessIsGone(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	r.call(1, "plugin_p_t", "{}")
	c.running().expect(methodCallTool)
	r.close()
	c.running().expect(notifyCancelled)
}

func TestListsWaitUntilReady(t *testing.T) {
	known, late := newChild(t, "known", lastHandshaking, "t"), newChild(t, "late", lastHandshaking, "t")
	ready, greeted := make(chan bool), make(chan string, 1)
	r := newRig(t, Options{
		Greeted: func(h Harness) {
			roots, err := h.Roots(t.Context())
			greeted <- fmt.Sprint(h.Name, roots, err)
		},
		Ready: func(context.Context) { <-ready },
	}, known)
	r.initialize(lastHandshaking, `{"roots":{}}`)
	r.reply(`{"roots":[{"uri":"https://example.com/"},{"uri":"file:///a%20b"}]}`)
	if got := <-greeted; got != "test[/a b] <nil>" {
		t.Errorf("greeted by %s", got)
	}
	r.send(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	r.roundTrip(known)
	r.call(2, "plugin_late_t", `{"n":2}`)
	r.call(3, "plugin_late_t", `{"n":3}`)
	r.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`)
	r.expectSilence()
	r.update(known, late)
	close(ready)
	r.expect(`"id":1`, "plugin_known_t", "plugin_late_t")
	late.running().expect(`{"n":3}`)

	r.update(known, late)
	r.update(known)
	r.expect(notifyToolsChanged)
	r.expectSilence()
}

func TestARunningChildsListsAreFollowed(t *testing.T) {
	c, changes := newChild(t, "p", lastHandshaking, "t"), make(chan Definitions, 9)
	c.server.Changed = func(listed Definitions) { changes <- listed }
	r := newRig(t, Options{}, c)
	r.call(1, "plugin_p_t", "{}")
	for range 2 { // the call, and the list after a start
		c.running().reply(`{"content":[],"tools":[1]}`)
	}
	<-changes
	c.running().send("%s", strings.Repeat(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`+"\n", 4))
	c.running().reply(`{"tools":[1,2]}`)
	if listed := <-changes; len(listed.Tools) != 2 {
		t.Errorf("Changed got %s", listed.Tools)
	}
	r.expect(`"id":1`)
	r.expectSilence() // what is served is the owner's to decide
}

func TestResourcesAreLiveFromARunningChild(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	c.server.Definitions.Features.Resources = true
	c.server.Definitions.Resources = jsonscan.Split([]byte(`[{"uri":"a://old","name":"a"}]`))
	r := newRig(t, Options{}, c)
	r.roundTrip(c)
	eventually(t, "the live list is served", func() bool {
		r.send(`{"jsonrpc":"2.0","id":1,"method":"resources/list"}`)
		for !strings.Contains(c.running().reply(`{"resources":[{"uri":"a://new","name":"a"}]}`), methodListResources) {
			continue
		}
		return strings.Contains(r.receive(), "a://new")
	})
	r.send(`{"jsonrpc":"2.0","id":2,"method":"resources/list"}`)
	r.expect("a://old") // the child does not answer
}

func TestAResourceThatNobodyHasIsNotFound(t *testing.T) {
	a, b := newChild(t, "a", lastHandshaking), newChild(t, "b", lastHandshaking)
	a.server.Definitions.Features.Resources, b.server.Definitions.Features.Resources = true, true
	r := newRig(t, Options{}, a, b)
	r.send(`{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"no://x"}}`)
	a.running().refuse(methodReadResource, -32002)
	b.running().refuse(methodReadResource, 0)
	r.expect(`"code":-32002`, `"uri":"no://x"`)
}

func TestAChildWithAHandshakeCannotAskInItsResult(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	r.initialize(lastHandshaking, `{"sampling":{}}`)
	r.call(1, "plugin_p_t", "{}")
	c.running().reply(`{"content":[],"inputRequests":{"s":{"method":"sampling/createMessage","params":{}}}}`)
	if line := r.expect(`"isError":true`, "plugin p asked for input"); strings.Contains(line, methodSample) {
		t.Errorf("the question was passed on: %s", line)
	}
}

// Calls, cancellations and crashes race, and still every call that was not
// cancelled gets exactly one answer: its own, or a failure.
func TestEveryCallIsAnsweredOnce(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	const calls = 3000
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer c.crash()
	defer stop()
	others.Go(func() {
		for id := range calls {
			r.call(id, "plugin_p_t", fmt.Sprintf(`{"n":%d}`, id))
			if id%3 == 0 {
				r.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
			}
			if id%100 == 0 {
				time.Sleep(time.Millisecond)
			}
		}
	})
	others.Go(func() {
		for seen := 1; ctx.Err() == nil; seen++ {
			if stdio := c.stdio.Load(); stdio == nil {
				time.Sleep(time.Millisecond)
			} else if line, _ := stdio.next(); seen%700 == 0 {
				c.crash()
			} else if id := member(line, "id"); id != "" {
				stdio.send(`{"id":%s,"result":%s}`, id, member(line, "params", "arguments"))
			}
		}
	})
	answered := make([]bool, calls)
	for missing := calls * 2 / 3; missing > 0; {
		line := r.receive()
		id, _ := wire.Serial([]byte(member(line, "id")))
		if !slices.Contains([]string{fmt.Sprint(id), "true"}, member(line, "result", "n")+member(line, "result", "isError")) || answered[id] {
			t.Fatalf("wrong or repeated: %s", line)
		}
		if answered[id] = true; id%3 != 0 {
			missing--
		}
	}
}
