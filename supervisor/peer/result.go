package peer

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"
)

type result struct {
	Content    []any           `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	IsError    bool            `json:"isError,omitempty"`
}

type text struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// success makes the result of a command that printed output and exited with 0.
func success(output []byte, link Linker) (json.RawMessage, error) {
	r := result{Content: []any{text{"text", string(output)}}}
	var members map[string]json.RawMessage
	if bytes.HasPrefix(bytes.TrimSpace(output), []byte("{")) && utf8.Valid(output) && json.Unmarshal(output, &members) == nil {
		r.Structured = output
		var paths []string
		_ = json.Unmarshal(members["files"], &paths) // what is not a string names no file
		if link != nil {
			for _, found := range link(paths) {
				r.Content = append(r.Content, found)
			}
		}
	}
	return encode(r)
}

// failure keeps what the command printed, since many give their reasons on stdout.
func failure(output string, cause error) (json.RawMessage, error) {
	r := result{IsError: true, Content: []any{text{"text", "The tool " + cause.Error()}}}
	if strings.TrimSpace(output) != "" {
		r.Content = append(r.Content, text{"text", output})
	}
	return encode(r)
}

func encode(result any) (json.RawMessage, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(result)
	return bytes.TrimSpace(encoded.Bytes()), err
}
