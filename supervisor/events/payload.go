package events

import (
	"bytes"
	"unicode/utf8"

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
	switch text := bytes.TrimPrefix(data, []byte("\ufeff")); { // as programs on Windows send it
	case len(data) > MaxMessage:
		return Payload{TooLarge: true}
	case !utf8.Valid(data):
		return Payload{Base64: data}
	case jsontext.Value(text).IsValid():
		return Payload{Text: string(text), JSON: text}
	default:
		return Payload{Text: string(text)}
	}
}
