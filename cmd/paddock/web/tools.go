package web

import (
	"encoding/json"
	"net/http"
)

func (c *call) tools(none) ([]json.RawMessage, error) {
	s, err := c.session()
	if err != nil {
		return nil, err
	}
	definitions := []json.RawMessage{}
	for _, tool := range s.Tools(c.ctx) {
		definitions = append(definitions, tool.Definition)
	}
	return definitions, nil
}

type toolCall struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

// callTool answers with MCP's result, also for a tool that fails.
func (c *call) callTool(in toolCall) (json.RawMessage, error) {
	s, err := c.session()
	if err != nil {
		return nil, err
	}
	return s.Call(c.ctx, in.Tool, in.Arguments)
}

func (c *call) callOwnTool(in toolCall) (json.RawMessage, error) {
	s, err := c.session()
	if err != nil {
		return nil, err
	}
	for _, tool := range s.Tools(c.ctx) {
		if tool.Plugin == c.name() && tool.Answers(in.Tool) {
			return s.Call(c.ctx, tool.Name, in.Arguments)
		}
	}
	return nil, failf(http.StatusNotFound, "%s serves no tool %.100q here; the plugin and the tool must be approved and enabled", c.name(), in.Tool)
}
