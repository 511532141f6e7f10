package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Switch is a setting because of which a harness does not start a server.
type Switch struct {
	Path, Key string
	Workspace string // where it holds; empty: wherever the server is listed
	// Lacks is the item that the list at Key would need to allow the server. It is empty for a list that denies.
	Lacks string
}

func (s Switch) String() string { return s.Key + " in " + s.Path }

// Switches returns the settings that keep an entry of the file from being started, beside its own.
func (s *Settings) Switches(e Entry) (switches []Switch) {
	for _, c := range s.files {
		for _, found := range c.switches(e, s.config.Layer) {
			if found.Workspace == "" {
				found.Workspace = c.Workspace
			}
			switches = append(switches, found)
		}
	}
	switches = append(switches, s.allowlists(e)...)
	if path := filepath.Join(s.site.Etc, "claude-code/managed-mcp.json"); s.site.Etc != "" && s.config.Harness == ClaudeCode && s.config.Layer != Machine {
		if _, err := os.Stat(path); err == nil {
			switches = append(switches, Switch{Path: path, Key: "the machine's own list of servers"})
		}
	}
	own := s.config.Workspace
	switches = slices.DeleteFunc(switches, func(found Switch) bool { return own != "" && found.Workspace != "" && found.Workspace != own })
	for i := range switches {
		if own != "" {
			switches[i].Workspace = ""
		}
	}
	return switches
}

func (c *Config) switches(e Entry, layer Layer) (switches []Switch) {
	off := func(key, workspace, lacks string) { switches = append(switches, Switch{c.Path, key, workspace, lacks}) }
	deniedIn := func(t table, key, workspace string) {
		if slices.Contains(texts(t[key]), e.Name) {
			off(key, workspace, "")
		}
	}
	inProject := layer == Project || layer == Parent
	switch c.Harness {
	case ClaudeCode:
		for _, workspace := range slices.Sorted(maps.Keys(c.root.at("projects"))) {
			if deniedIn(c.root.at("projects", workspace), "disabledMcpServers", workspace); inProject {
				deniedIn(c.root.at("projects", workspace), "disabledMcpjsonServers", workspace)
			}
		}
		if inProject {
			deniedIn(c.root, "disabledMcpjsonServers", "")
		}
		if slices.ContainsFunc(items(c.root["deniedMcpServers"]), e.isNamedBy) {
			off("deniedMcpServers", "", "")
		}
	case Gemini:
		if slices.Contains(texts(c.root.at("mcp")["excluded"]), e.Name) {
			off("mcp.excluded", "", "")
		}
		if allowed := texts(c.root.at("mcp")["allowed"]); len(allowed) > 0 && !slices.Contains(allowed, e.Name) && !slices.Contains(allowed, "*") {
			off("mcp.allowed", "", encode(e.Name))
		}
		if filepath.Base(c.Path) == "mcp-server-enablement.json" && c.root.at(strings.ToLower(e.Name))["enabled"] == false {
			off("enabled", "", "")
		}
	case Codex:
		allowed := c.root.at("mcp_servers")
		key, value := "command", e.Command
		if value == "" {
			key, value = "url", e.URL
		}
		identity := allowed.at(e.Name, "identity")
		_, isMatcher := identity[key].(map[string]any)
		if c.Layer == Machine && allowed != nil && !isMatcher && identity[key] != value {
			off("mcp_servers", "", fmt.Sprintf("%s.identity.%s = %q", e.Name, key, value))
		}
	case VSCode:
		if c.root["chat.mcp.access"] == "none" || c.root["chat.mcp.enabled"] == false {
			off("chat.mcp", "", "")
		}
	}
	return switches
}

// isNamedBy reports whether an item of Claude Code's deniedMcpServers or allowedMcpServers stands for the entry.
func (e Entry) isNamedBy(item any) bool {
	fields, _ := item.(map[string]any)
	if pattern := os.ExpandEnv(text(fields["serverUrl"])); pattern != "" {
		address := ClaudeCode.Expand(e.URL, Variable.InEnvironment)
		bare, _, _ := strings.Cut(address, "?")
		anyPath := strings.Count(pattern, "/") == 2
		return e.Command == "" && (matches(pattern, address) || matches(pattern, bare) || anyPath && matches(pattern+"/*", bare))
	}
	return fields["serverName"] == e.Name || e.Command != "" && slices.EqualFunc(texts(fields["serverCommand"]), e.commandLine(), func(a, b string) bool {
		return os.ExpandEnv(a) == os.ExpandEnv(b)
	})
}

func (e Entry) commandLine() []string { return append([]string{e.Command}, e.Args...) }

// allowlists judges Claude Code's allowedMcpServers. The lists that hold in a workspace are joined, and once any item
// names a command or a URL, names no longer count for that kind of server.
func (s *Settings) allowlists(e Entry) (switches []Switch) {
	const key = "allowedMcpServers"
	lists := slices.DeleteFunc(slices.Clone(s.files), func(c *Config) bool { return c.root[key] == nil })
	if slices.ContainsFunc(s.files, func(c *Config) bool { return c.Layer == Machine && c.root["allowManagedMcpServersOnly"] == true }) {
		lists = slices.DeleteFunc(lists, func(c *Config) bool { return c.Layer != Machine })
	}
	kind, exact := "serverCommand", any(e.commandLine())
	if e.Command == "" {
		kind, exact = "serverUrl", e.URL
	}
	isOfKind := func(item any) bool {
		fields, _ := item.(map[string]any)
		return fields[kind] != nil
	}
	for _, list := range lists {
		var allowed []any
		for _, other := range lists {
			if s.scope(other) == s.scope(list) || other.Workspace == "" {
				allowed = append(allowed, items(other.root[key])...)
			}
		}
		lacks := encode(table{"serverName": e.Name})
		if slices.ContainsFunc(allowed, isOfKind) {
			allowed = slices.DeleteFunc(allowed, func(item any) bool { return !isOfKind(item) })
			lacks = encode(table{kind: exact})
		}
		if !slices.ContainsFunc(allowed, e.isNamedBy) {
			switches = append(switches, Switch{list.Path, key, list.Workspace, lacks})
		}
	}
	return switches
}

// encode writes a value that was decoded, or is made of plain values, as compact JSON.
func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSpace(text.String())
}
