package peer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// A Result is a tool's result as a person reads it.
type Result struct {
	Text       string // its text blocks, with a line in brackets for each block of another kind
	Structured json.RawMessage
	Failed     bool
}

// ReadResult reads the result of a call. One of a shape that it does not know is its own Text.
func ReadResult(raw json.RawMessage) Result {
	type resource struct{ Text, URI, MIMEType string }
	var result struct {
		Content []struct {
			resource
			Type     string
			Resource resource
		}
		StructuredContent json.RawMessage
		IsError           bool
	}
	if err := json.Unmarshal(raw, &result); err != nil {
		return Result{Text: string(raw), Failed: result.IsError}
	}
	var text strings.Builder
	for _, block := range result.Content {
		if text.Len() > 0 && !strings.HasSuffix(text.String(), "\n") {
			text.WriteByte('\n')
		}
		if block.Type == "text" || block.Resource.Text != "" {
			text.WriteString(block.Text + block.Resource.Text)
		} else {
			fmt.Fprintf(&text, "[%s %s]", block.Type, cmp.Or(block.URI, block.Resource.URI, block.MIMEType))
		}
	}
	return Result{text.String(), result.StructuredContent, result.IsError}
}
