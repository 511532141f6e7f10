// Package poll makes events of what a tool answers, at an interval.
//
// Start with [Listen]. An answer that lists messages gives an event for each
// that is new. Any other gives one whenever it differs from the last.
package poll

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paddock/manifest"
	"paddock/supervisor/events"
	"paddock/supervisor/store"
)

const lastAnswer = "answer"

// Call calls the source's tool, and returns MCP's result.
type Call func(context.Context) ([]byte, error)

// Listen polls a source. A call that fails waits for the next interval.
func Listen(s manifest.Source, call Call) events.Listen {
	return func(ctx context.Context, inbox *events.Inbox) error {
		return events.Every(ctx, inbox, s.Every.Duration(), func() ([]events.Message, store.Marks, error) {
			raw, err := call(ctx)
			var answer result
			if err == nil {
				err = answer.read(raw)
			}
			if err != nil {
				return nil, nil, fmt.Errorf("the tool %s failed: %w", s.Tool, err)
			}
			messages, marks := answer.news(s, inbox.Marks[lastAnswer])
			return messages, marks, nil
		})
	}
}

type result struct {
	Content           []struct{ Text string }
	StructuredContent jsontext.Value
	Metadata          jsontext.Value // where ModelFlow's servers put their messages
	IsError           bool

	text string
}

func (r *result) read(raw []byte) error {
	if err := json.Unmarshal(raw, r, json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	for _, block := range r.Content {
		r.text += block.Text
	}
	if r.IsError {
		return fmt.Errorf("%.1000s", r.text)
	}
	return nil
}

func (r *result) news(s manifest.Source, last string) (messages []events.Message, _ store.Marks) {
	items, listed := r.list()
	for _, item := range items {
		payload := events.NewPayload(item.Clone())
		_ = item.Format(jsontext.ReorderRawObjects(true)) // it was valid as part of the list
		key := cmp.Or(events.Field(item, cmp.Or(s.IDField, "id")), string(item))
		messages = append(messages, events.Message{Kind: s.Kind(), Key: key, Data: payload})
	}
	if listed {
		return messages, nil
	}
	text := cmp.Or(strings.TrimSpace(r.text), string(r.StructuredContent))
	digest := events.Digest([]byte(text))
	if digest != last && text != "" {
		payload := events.NewPayload([]byte(text))
		messages = append(messages, events.Message{Kind: s.Kind(), Key: events.Field(payload.JSON, s.IDField), Data: payload})
	}
	return messages, store.Marks{lastAnswer: digest}
}

func (r *result) list() (items []jsontext.Value, found bool) {
	for _, list := range []string{
		events.Field(r.Metadata, "messages"), events.Field(r.StructuredContent, "messages"),
		events.Field(r.StructuredContent, "metadata.messages"), events.Field([]byte(r.text), "messages"), r.text,
	} {
		if json.Unmarshal([]byte(list), &items) == nil {
			return items, true
		}
	}
	return nil, false
}
