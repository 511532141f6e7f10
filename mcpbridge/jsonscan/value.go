package jsonscan

import (
	"bytes"
	"encoding/json"
)

// A Kind is one of JSON's types. Kinds are bits, so that they form sets.
type Kind uint8

// The kinds of value.
const (
	KindNull Kind = 1 << iota
	KindBool
	KindNumber
	KindString
	KindArray
	KindObject
)

// KindOf returns the kind of a valid value, or 0 for an absent one.
func KindOf(value []byte) Kind {
	if len(value) == 0 {
		return 0
	}
	return kindFrom(value[0])
}

// Kind returns the kind of the next value, without consuming it.
func (s *Scanner) Kind() Kind { return kindFrom(s.Peek()) }

func kindFrom(first byte) Kind {
	switch first {
	case 0:
		return 0
	case 'n':
		return KindNull
	case 't', 'f':
		return KindBool
	case '"':
		return KindString
	case '[':
		return KindArray
	case '{':
		return KindObject
	}
	return KindNumber
}

// Text returns what a valid string says, or nil for any other value. It copies
// only if there are escapes.
func Text(value []byte) []byte {
	if KindOf(value) != KindString {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return nil
	}
	return []byte(text)
}

// Quote returns text as a JSON string.
func Quote(text string) []byte { return AppendQuote(nil, []byte(text)) }

// AppendQuote appends text to dst as a JSON string.
func AppendQuote(dst, text []byte) []byte {
	for _, c := range text {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return appendEscaped(dst, string(text))
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}

func appendEscaped(dst []byte, text string) []byte {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return append(dst, bytes.TrimSpace(quoted.Bytes())...)
}

// Split returns the elements of an array, or nil for any other value.
func Split(array []byte) []json.RawMessage {
	var elements []json.RawMessage
	s := New(array)
	for range s.Elements() {
		elements = append(elements, s.Value())
	}
	if s.Finish() != nil {
		return nil
	}
	return elements
}

// Join returns an array of the elements.
func Join(elements []json.RawMessage) []byte {
	array := []byte{'['}
	for i, element := range elements {
		if i > 0 {
			array = append(array, ',')
		}
		array = append(array, element...)
	}
	return append(array, ']')
}

// Flatten turns the line breaks of a valid document, which can only be white
// space, into spaces. It works in place.
func Flatten(document []byte) []byte {
	for _, lineBreak := range [...]byte{'\n', '\r'} {
		for rest := document; ; {
			i := bytes.IndexByte(rest, lineBreak)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
	return document
}
