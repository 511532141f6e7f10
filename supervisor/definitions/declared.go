package definitions

import (
	"encoding/json"
	"slices"

	"paddock/manifest"
	"paddock/mcpbridge"
)

// WithDeclared adds to what a child lists the tools that the manifest says it answers.
// Where both define one, the child's own definition stands unless the manifest gives parameters.
func WithDeclared(listed mcpbridge.Definitions, tools []manifest.Tool) mcpbridge.Definitions {
	listed.Tools, listed.Fallbacks = slices.Clone(listed.Tools), slices.Clone(listed.Fallbacks)
	for i, other := range listed.Fallbacks {
		listed.Fallbacks[i] = WithDeclared(other, tools)
	}
	for _, tool := range tools {
		i := slices.IndexFunc(listed.Tools, func(d json.RawMessage) bool { return Name(d) == tool.Name })
		if i < 0 {
			listed.Tools = append(listed.Tools, definition(tool))
		} else if tool.Parameters != nil {
			listed.Tools[i] = definition(tool)
		}
		if tool.Parameters != nil || len(tool.Run) > 0 {
			listed.Checked = append(slices.Clip(listed.Checked), tool.Name)
		}
	}
	return listed
}

func definition(tool manifest.Tool) json.RawMessage {
	schema := tool.Parameters
	if schema == nil {
		schema = json.RawMessage(`{"type":"object"}`)
	}
	encoded, _ := json.Marshal(struct { // the manifest's reader made sure of the JSON in it
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		InputSchema json.RawMessage `json:"inputSchema"`
		Annotations json.RawMessage `json:"annotations,omitempty"`
	}{tool.Name, tool.Description, schema, tool.Annotations})
	return encoded
}
