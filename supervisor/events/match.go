package events

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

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
