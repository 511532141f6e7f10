package mcpbridge

import (
	"encoding/json"
	"slices"

	"paddock/mcpbridge/jsonscan"
)

// An MCP App is a view that a harness shows beside a tool's result. The view's
// code calls its server's tools through the harness, by the server's own names.

// appOf returns a definition's _meta.ui, or nil if it has no part in an app.
func appOf(definition []byte) jsonscan.Object {
	meta := jsonscan.Parse(jsonscan.Parse(definition).Get("_meta"))
	if uri := meta.Get("ui/resourceUri"); uri != nil { // the first spelling
		return jsonscan.Parse(meta.Get("ui")).Set("resourceUri", uri)
	}
	return jsonscan.Parse(meta.Get("ui"))
}

// appTools returns the tools that an app may mean by an own name.
func (c *catalog) appTools(own string) (tools []*entry) {
	for _, tool := range c.tools.entries {
		if tool.name == own && visibleToApps(tool) && c.hasApp(tool.route) {
			tools = append(tools, tool)
		}
	}
	return tools
}

func (c *catalog) hasApp(r *route) bool {
	return slices.ContainsFunc(c.tools.entries, func(tool *entry) bool { return tool.route == r && appOf(tool.text) != nil })
}

func visibleToApps(tool *entry) bool {
	visibility := jsonscan.Split(appOf(tool.text).Get("visibility"))
	return visibility == nil || slices.ContainsFunc(visibility, func(to json.RawMessage) bool { return string(jsonscan.Text(to)) == "app" })
}
