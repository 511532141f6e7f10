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

// ReplaceStrings returns a valid document with each string replaced for which
// replace returns anything, or nil if there is none. Names count as strings. If the
// string is a member's value, replace also gets that member's name. Both are in quotes.
func ReplaceStrings(document []byte, replace func(name, quoted []byte) []byte) []byte {
	var edited, name []byte
	copied := 0
	for end := 0; ; {
		gap := bytes.IndexByte(document[end:], '"')
		if gap < 0 {
			break
		}
		if string(bytes.TrimSpace(document[end:end+gap])) != ":" {
			name = nil
		}
		start := end + gap
		if end = endOfString(document, start+1); end == invalid {
			break
		}
		if replacement := replace(name, document[start:end]); replacement != nil {
			edited, copied = append(append(edited, document[copied:start]...), replacement...), end
		}
		name = document[start:end]
	}
	if edited == nil {
		return nil
	}
	return append(edited, document[copied:]...)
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
