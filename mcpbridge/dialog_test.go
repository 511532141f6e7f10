package mcpbridge

import (
	"errors"
	"fmt"
	"sync"
	"testing"
)

const (
	allowForm = `{"type":"object","properties":{"answer":{"type":"string"}}}`
	allowed   = `{"action":"accept","content":{"answer":"Allow"}}`
	formMeta  = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{}}}}`
)

// A person is a harness of either era with one call in flight, which shows forms.
type person struct {
	*rig
	stateless bool
	id        int // of the request that awaits the result
	question  string
}

func inBothEras(t *testing.T, test func(*testing.T, *person, *child)) {
	for _, harness := range []revision{lastHandshaking, latest} {
		for _, server := range []revision{lastHandshaking, latest} {
			t.Run(fmt.Sprint(harness, " to ", server), func(t *testing.T) {
				c := newChild(t, "p", server, "t")
				c.server.Finished = func(Call) string { return "a note" }
				p := &person{rig: newRig(t, Options{}, c), stateless: harness.stateless()}
				if !p.stateless {
					p.initialize(harness, `{"elicitation":{}}`)
				}
				p.callWith("")
				test(t, p, c)
			})
		}
	}
}

func (p *person) callWith(params string) {
	if p.id++; p.stateless {
		params += "," + formMeta
	}
	p.send(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"plugin_p_t"%s}}`, p.id, params)
}

func (p *person) openDialog() *Dialog {
	p.t.Helper()
	d, err := p.bridge.OpenDialog("p", "main")
	if err != nil {
		p.t.Fatal(err)
	}
	return d
}

// sees has a question put, and returns where its answer will be.
func (p *person) sees(d *Dialog, message string) <-chan string {
	p.t.Helper()
	got := make(chan string, 1)
	go func() {
		answer, err := d.Ask(p.t.Context(), message, []byte(allowForm))
		got <- fmt.Sprint(answer.Action, " ", answer.Field("answer"), " ", err)
	}()
	p.question = p.expect(`{"mode":"form","message":"` + message + `","requestedSchema":` + allowForm)
	return got
}

func (p *person) answers(result string) {
	if p.stateless {
		p.callWith(fmt.Sprintf(`,"requestState":%s,"inputResponses":{"input":%s}`, member(p.question, "result", "requestState"), result))
	} else {
		p.send(`{"jsonrpc":"2.0","id":%s,"result":%s}`, member(p.question, "id"), result)
	}
}

func (p *person) wantAnswer(got <-chan string, want string) {
	p.t.Helper()
	if answer := <-got; answer != want {
		p.t.Fatalf("the answer is %q, want %q", answer, want)
	}
}

func TestACallGoesOnAfterPaddocksQuestions(t *testing.T) {
	inBothEras(t, func(_ *testing.T, p *person, c *child) {
		request := c.running().expect(methodCallTool)
		d := p.openDialog()
		first := p.sees(d, "Allow it?")
		p.answers(allowed)
		p.wantAnswer(first, "accept Allow <nil>")
		second := p.sees(d, "Sure?")
		p.answers(`{"action":"decline","content":{"answer":"Allow"}}`)
		p.wantAnswer(second, "decline  <nil>")
		d.Close()

		c.running().expectSilence()
		c.running().send(`{"jsonrpc":"2.0","id":%s,"result":{"content":[],"done":1}}`, member(request, "id"))
		p.expect(fmt.Sprintf(`"id":%d`, p.id), `"done":1`)
		if p.stateless {
			p.answers(allowed)
			p.expect("used up")
		}
	})
}

func TestALateAnswerCounts(t *testing.T) {
	for name, giveUp := range map[string]func(c *child, id string){
		"boom": func(c *child, _ string) { c.crash() },
		"refused": func(c *child, id string) {
			c.running().send(`{"jsonrpc":"2.0","id":%s,"result":{"content":[%s],"isError":true}}`, id, textBlock("refused"))
		},
	} {
		inBothEras(t, func(t *testing.T, p *person, c *child) {
			request := c.running().expect(methodCallTool)
			d := p.openDialog()
			giveUp(c, member(request, "id"))
			eventually(t, "the child is free to be replaced", func() bool { return c.loans.Load() == 0 })
			got := p.sees(d, "Allow it?")
			p.answers(allowed)
			p.wantAnswer(got, "accept Allow <nil>")
			p.expectSilence()
			d.Close()
			p.expect(fmt.Sprintf(`"id":%d`, p.id), name, "a note")
			if c.starts.Load() != 1 {
				t.Error("the call was repeated")
			}
		})
	}
}

func TestAnAnswerCountsAfterTheHarnessTimedOut(t *testing.T) {
	inBothEras(t, func(_ *testing.T, p *person, c *child) {
		c.running().expect(methodCallTool)
		d := p.openDialog()
		defer d.Close()
		got := p.sees(d, "Allow it?")
		p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, p.id)
		p.answers(allowed)
		p.wantAnswer(got, "accept Allow <nil>")
	})
}

func TestACancelledCallsQuestionIsWithdrawn(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	p := &person{rig: newRig(t, Options{}, c)}
	p.initialize(lastHandshaking, `{"elicitation":{}}`)
	p.callWith("")
	c.running().expect(methodCallTool)
	d := p.openDialog()
	defer d.Close()
	d.lateLimit = 0
	got := p.sees(d, "Allow it?")
	if p.expectSilence(); len(got) > 0 {
		t.Fatal("it was withdrawn during its call:", <-got)
	}
	p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, p.id)
	eventually(t, "the question's end", func() bool { return len(got) > 0 })
}

func TestAQuestionDuringAStart(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	c.gate = make(chan error, 1)
	p := &person{rig: newRig(t, Options{}, c), stateless: true}
	p.callWith("")
	p.expectSilence()
	d := p.openDialog()
	got := p.sees(d, "Allow it?")
	p.answers(allowed)
	p.wantAnswer(got, "accept Allow <nil>")
	d.Close()
	c.gate <- nil
	c.running().reply(noContent)
	p.expect(`"id":2`, `"content":[]`)
}

func TestWhenNobodyCanBeAsked(t *testing.T) {
	c, other := newChild(t, "p", lastHandshaking, "t"), newChild(t, "other", lastHandshaking, "t")
	if _, err := New(Options{}).OpenDialog("p", "main"); !errors.Is(err, ErrCannotAsk) {
		t.Errorf("with no harness: %v", err)
	}
	r := newRig(t, Options{}, c, other)
	r.initialize(lastHandshaking, `{"elicitation":{"url":{}}}`)
	r.call(1, "plugin_p_t", "{}")
	c.running().expect(methodCallTool)
	for plugin, want := range map[string]error{"p": ErrCannotAsk, "other": ErrNoCall} {
		if _, err := r.bridge.OpenDialog(plugin, "main"); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", plugin, err, want)
		}
	}
}

func TestAPluginsQuestionCannotPassForPaddocks(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{Only: true}, c)
	r.initialize(lastHandshaking, `{"elicitation":{}}`)
	r.call(1, "t", "{}")
	c.running().expect(methodCallTool)
	c.running().send(`{"jsonrpc":"2.0","id":1,"method":"elicitation/create","params":{"Message":"x","message":"\n\u001b[2Ka\rb\r\n\nq wants\u2028to"}}`)
	r.expect(`"params":{"message":"Plugin p asks: \\x1b[2Ka\\rb\n> \n> q wants\\u2028to"}`)
}

func TestDialogsThatComeAndGoLoseNoResult(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	r.initialize(lastHandshaking, `{"elicitation":{}}`)
	var opening sync.WaitGroup
	for range 200 {
		opening.Go(func() {
			for range 20 {
				if d, err := r.bridge.OpenDialog("p", "main"); err == nil {
					d.Close()
				}
			}
		})
		r.roundTrip(c)
	}
	opening.Wait()
	r.expectSilence()
}
