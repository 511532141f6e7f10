package mcpbridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// The reasons for which Paddock cannot put a question of its own.
var (
	ErrCannotAsk = errors.New("the harness cannot show a question")
	ErrNoCall    = errors.New("no call to this server is in flight")
)

// lateAnswerLimit is how long a question outlasts a call that the harness has cancelled. Its form
// may still be on the screen. If it is not, the question must not hold up all later ones.
const lateAnswerLimit = time.Minute

// A Dialog puts Paddock's own questions to the person, during one call. Until it
// is closed, the harness does not get that call's result. The child is told nothing.
type Dialog struct {
	call      *call
	close     func()
	lateLimit time.Duration
}

// An Answer is what the harness returned for a form.
type Answer struct {
	Action  string          // accept, decline or cancel
	Content json.RawMessage // the form's fields; nil unless it was accepted
}

// Field returns the text of an accepted form's field, or "".
func (a Answer) Field(name string) string { return jsonscan.Parse(a.Content).Text(name) }

// A heldResult is the end of a call that waits for its dialogs to close.
type heldResult struct {
	reply  wire.Reply
	failed bool
}

// OpenDialog opens a dialog on the newest call to a server, which may still be
// waiting for the server to start. It never blocks, and any goroutine may call it.
// The error is [ErrCannotAsk] or [ErrNoCall].
func (b *Bridge) OpenDialog(plugin, server string) (*Dialog, error) {
	s := b.harness.Load()
	if s == nil {
		return nil, ErrCannotAsk
	}
	err := ErrNoCall
	for _, c := range s.callsNewestFirst() {
		c.mu.Lock()
		var d *Dialog
		switch {
		case c.over || c.route.plugin != plugin || c.route.name != server || !c.caller.revision.asksDuring(c.method):
		case c.caller.can&canFillForm == 0:
			err = ErrCannotAsk
		default:
			d = c.addDialog()
		}
		c.mu.Unlock()
		if d != nil {
			return d, nil
		}
	}
	return nil, err
}

// addDialog is called with c.mu held.
func (c *call) addDialog() *Dialog {
	d := &Dialog{call: c, lateLimit: lateAnswerLimit}
	d.close = sync.OnceFunc(func() { c.removeDialog(d) })
	if c.dialogs == nil {
		c.dialogs = map[*Dialog]bool{}
	}
	c.dialogs[d] = true
	return d
}

func (c *call) removeDialog(d *Dialog) {
	c.mu.Lock()
	delete(c.dialogs, d)
	held := c.held
	c.mu.Unlock()
	if held != nil {
		c.finish(held.reply, held.failed, nil)
	}
}

// Close lets the call's result go to the harness. If the child has already
// answered, [Server.Finished] is called now, so its note can tell of the answer.
func (d *Dialog) Close() { d.close() }

// Ask shows a form with a message and a JSON Schema, and waits for the answer,
// whatever the child does meanwhile. It may be called again for a further question.
func (d *Dialog) Ask(ctx context.Context, message string, schema json.RawMessage) (Answer, error) {
	if err := jsonscan.Validate(schema); err != nil {
		return Answer{}, fmt.Errorf("the question's schema is %w", err)
	} else if d.call.context().Err() != nil {
		return Answer{}, ErrNoCall
	}
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	defer context.AfterFunc(d.call.context(), func() { time.AfterFunc(d.lateLimit, withdraw) })()
	params := jsonscan.Object{}.SetText("mode", "form").SetText("message", message).Set("requestedSchema", jsonscan.Flatten(bytes.Clone(schema)))
	reply := d.call.put(ctx, question{methodElicit, params}, nil)
	if err := reply.Err(); err != nil {
		return Answer{}, err
	}
	result := jsonscan.Parse(reply.JSON())
	answer := Answer{Action: result.Text("action")}
	if answer.Action == "accept" {
		answer.Content = result.Get("content")
	}
	return answer, nil
}
