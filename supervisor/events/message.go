package events

import (
	"context"
	"net"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Payload is the content of a source's message, in the forms that it has.
type Payload struct {
	Text     string         `json:"text,omitzero"`
	JSON     jsontext.Value `json:"json,omitzero"`
	Base64   []byte         `json:"base64,omitzero"`   // if it is not text
	TooLarge bool           `json:"tooLarge,omitzero"` // it was over MaxMessage, and is left out
}

// NewPayload reads a message's bytes.
func NewPayload(data []byte) Payload {
	switch {
	case len(data) > MaxMessage:
		return Payload{TooLarge: true}
	case !utf8.Valid(data):
		return Payload{Base64: data}
	case jsontext.Value(data).IsValid():
		return Payload{Text: string(data), JSON: data}
	}
	return Payload{Text: string(data)}
}

// Field returns a member of a JSON object as text, or nothing if there is none. Dots lead into inner objects.
func Field(value jsontext.Value, path string) string {
	for name := range strings.SplitSeq(path, ".") {
		var members map[string]jsontext.Value
		if name == "" || json.Unmarshal(value, &members) != nil {
			return ""
		}
		value = members[name]
	}
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// matches reports whether each field of data matches its pattern.
func matches(patterns map[string]string, data []byte) bool {
	for field, pattern := range patterns {
		if !like(Field(data, field), pattern) {
			return false
		}
	}
	return true
}

// like compares in any case, and takes a star in the pattern for any text.
func like(text, pattern string) bool {
	parts := strings.Split(strings.ToLower(pattern), "*")
	rest, ok := strings.CutPrefix(strings.ToLower(text), parts[0])
	if len(parts) == 1 {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if !ok {
			break
		}
		_, rest, ok = strings.Cut(rest, part)
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// Dial opens a source's connection, encrypted if its URL says so.
type Dial func(context.Context) (net.Conn, error)

// Gather waits for an item, and returns it with those that are right behind it, so that they
// can share a commit. It returns nothing once the channel is closed and empty, or done is closed.
func Gather[T any](items <-chan T, done <-chan struct{}) (batch []T) {
	select {
	case item, open := <-items:
		if open {
			batch = append(batch, item)
		}
	case <-done:
	}
	for range min(len(items), MaxBatch) {
		batch = append(batch, <-items)
	}
	return batch
}
