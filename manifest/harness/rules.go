package harness

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// A Rule is one of a harness's settings that names a server or its tools, and lapses when those are renamed.
type Rule struct {
	Path      string `json:"path"`
	Key       string `json:"key"`
	Text      string `json:"text"`
	Tool      string `json:"tool"`                // a pattern for the tools' own names; AllTools for the whole server
	Denies    bool   `json:"denies"`              // for every agent of the harness
	Workspace string `json:"workspace,omitempty"` // where it holds, if not everywhere
	// AnyServer means that it names a tool of whatever server, so it is still needed for the others.
	AnyServer bool `json:"any_server,omitempty"`
	// Stops means that the harness does not even start the server.
	Stops bool `json:"-"`

	spelling string // of a tool, given the server's name and its own
}

// AllTools is the Tool of a rule about a whole server.
const AllTools = "*"

// For returns the rule's text for a tool, or pattern, of Paddock's own entry.
func (r Rule) For(tool string) string { return fmt.Sprintf(r.spelling, OwnName, tool) }

// TakesPatterns reports whether the harness's rules can name some of a server's tools by a pattern.
func (h Harness) TakesPatterns() bool { return h == ClaudeCode || h == Cursor || h == Opencode }

// A rulebook says where a harness keeps its rules beside the files that list servers, and how they spell a tool.
type rulebook struct{ folder, moved, user, project, spellings string }

func (h Harness) rulebook() rulebook {
	switch h {
	case ClaudeCode:
		return rulebook{".claude", "CLAUDE_CONFIG_DIR", "settings.json", ".claude/settings.json .claude/settings.local.json", "mcp__%s__%s"}
	case Cursor:
		return rulebook{".cursor", "", "cli-config.json permissions.json", ".cursor/cli.json .cursor/permissions.json", "Mcp(%s:%s) %s:%s"}
	case Gemini:
		return rulebook{".gemini", "", "mcp-server-enablement.json policies/*.toml", ".gemini/policies/*.toml", "mcp_%s_%s %s__%s"}
	case Zed:
		return rulebook{spellings: "mcp:%s:%s"}
	case Opencode:
		return rulebook{spellings: "%s_%s"}
	}
	return rulebook{}
}

// Settings are the files in which a harness keeps its rules.
type Settings []*Config

// Settings reads the files whose rules bear on c's servers. Those that cannot be read are left out: nor can the harness.
func (c *Config) Settings(site Site) Settings {
	book, files := c.Harness.rulebook(), c.Harness.Files(site)
	add := func(folder, patterns, workspace string) {
		for pattern := range strings.FieldsSeq(patterns) {
			paths, _ := filepath.Glob(filepath.Join(folder, pattern))
			for _, path := range paths {
				files = append(files, File{c.Harness, User, path, workspace})
			}
		}
	}
	if site.Home != "" {
		add(site.Folder(book.folder, book.moved), book.user, "")
	}
	if site.Workspace != "" {
		add(site.Workspace, book.project, site.Workspace)
	}
	settings := Settings{c}
	for _, f := range files {
		if strings.HasSuffix(f.Path, ".toml") {
			f.Harness = Codex // for its syntax
		}
		if slices.ContainsFunc(settings, func(other *Config) bool { return other.Path == f.Path }) {
			continue
		}
		if read, err := f.Read(); err == nil {
			settings = append(settings, read)
		}
	}
	return settings
}

// Rules returns the rules that name one of the servers of the file that the settings were read for.
func (s Settings) Rules(server string) (rules []Rule) {
	for _, c := range s {
		found := slices.Concat(c.switches(server, s[0].Layer), c.tableRules(server), c.policyRules(server), c.namedRules(s[0].Harness, server))
		for _, rule := range found {
			rule.Path = c.Path
			if c.Layer != Local { // that file is the user's too
				rule.Workspace = cmp.Or(rule.Workspace, c.Workspace)
			}
			rules = append(rules, rule)
		}
	}
	return rules
}

// switches returns the lists that turn a whole server off, and those that Paddock must join to be on.
func (c *Config) switches(server string, layer Layer) (rules []Rule) {
	off := func(key, workspace string) {
		rules = append(rules, Rule{Key: key, Text: server, Tool: AllTools, Denies: true, Stops: true, Workspace: workspace, spelling: "%[1]s"})
	}
	lists := func(t table, key string) bool { return slices.Contains(texts(t[key]), server) }
	for _, workspace := range slices.Sorted(maps.Keys(c.root.at("projects"))) {
		if project := c.root.at("projects", workspace); lists(project, "disabledMcpServers") {
			off("disabledMcpServers", workspace)
		} else if layer == Project && lists(project, "disabledMcpjsonServers") {
			off("disabledMcpjsonServers", workspace)
		}
	}
	switch mcp := c.root.at("mcp"); {
	case layer == Project && lists(c.root, "disabledMcpjsonServers"):
		off("disabledMcpjsonServers", "")
	case lists(mcp, "excluded"):
		off("mcp.excluded", "")
	case lists(mcp, "allowed"):
		rules = append(rules, Rule{Key: "mcp.allowed", Text: server, Tool: AllTools, spelling: "%[1]s"})
	case len(texts(mcp["allowed"])) > 0:
		off("mcp.allowed", "")
	case c.root.at(strings.ToLower(server))["enabled"] == false:
		off("enabled", "")
	}
	return rules
}

// tableRules returns the rules that are tables of their own: Codex's approval modes and Zed's profiles.
func (c *Config) tableRules(server string) (rules []Rule) {
	add := func(key, tool, spelling string, denies bool) {
		rules = append(rules, Rule{Key: key, Text: fmt.Sprintf(spelling, server, tool), Tool: tool, Denies: denies, spelling: spelling})
	}
	// The mode is quoted, since it leaves the file with its entry.
	entry := c.root.at(Codex.layout().key, server)
	if mode := text(entry["default_tools_approval_mode"]); mode != "" {
		add(fmt.Sprintf("approval_mode = %q", mode), AllTools, "mcp_servers.%s.tools.%s", false)
	}
	for _, tool := range slices.Sorted(maps.Keys(entry.at("tools"))) {
		own := entry.at("tools", tool)
		add(fmt.Sprintf("approval_mode = %q", cmp.Or(text(own["approval_mode"]), "auto")), tool, "mcp_servers.%s.tools.%s", own["enabled"] == false)
	}
	profiles := c.root.at("agent", "profiles")
	for _, profile := range slices.Sorted(maps.Keys(profiles)) {
		for _, tool := range slices.Sorted(maps.Keys(profiles.at(profile, "context_servers", server, "tools"))) {
			add("agent.profiles."+profile, tool, "context_servers.%s.tools.%s", false)
		}
	}
	return rules
}

// policyRules returns Gemini's policies, which name a server either by itself or within a tool's full name.
func (c *Config) policyRules(server string) (rules []Rule) {
	const spelling = "mcpName = %q, toolName = %q"
	policies, _ := c.root["rule"].([]any)
	for _, item := range policies {
		policy, _ := item.(map[string]any)
		named, tools := text(policy["mcpName"]), texts(policy["toolName"])
		if len(tools) == 0 {
			tools = []string{cmp.Or(text(policy["toolName"]), AllTools)}
		}
		narrowed := slices.ContainsFunc(strings.Fields("argsPattern modes subagent interactive toolAnnotations"), func(key string) bool { return policy[key] != nil })
		for _, tool := range tools {
			rule := Rule{Text: fmt.Sprintf(spelling, named, tool), Tool: tool, AnyServer: named == "*", spelling: spelling}
			bears := named == server || rule.AnyServer && tool != AllTools
			if named == "" {
				rule, bears = Gemini.read(tool, server)
			}
			if rule.Key, rule.Denies = "rule", policy["decision"] == "deny" && !narrowed; bears {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// namedRules returns the rules that spell a tool's name, as a key or as a value.
func (c *Config) namedRules(h Harness, server string) (rules []Rule) {
	for _, top := range strings.Fields("permissions permission hooks tools tools.allowed tools.exclude excludeTools agent mcpAllowlist") {
		walk([]string{top}, c.root[top], func(path []string, value any) {
			denying := value == false || value == "deny" || slices.ContainsFunc(path, func(key string) bool {
				return key == "deny" || strings.Contains(key, "exclude")
			})
			// opencode's agents each have rules of their own, and Zed's lists are of patterns for arguments.
			denying = denying && (top != "agent" || h == Zed && value == "deny")
			for i, word := range append(slices.Clone(path), strings.Split(text(value), "|")...) {
				if rule, ok := h.read(word, server); ok && i > 0 {
					rule.Key, rule.Denies = strings.Join(path[:min(i, len(path))], "."), denying
					rules = append(rules, rule)
				}
			}
		})
	}
	return rules
}

func walk(path []string, value any, visit func(path []string, leaf any)) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			walk(append(slices.Clip(path), key), value[key], visit)
		}
	case []any:
		for _, item := range value {
			walk(path, item, visit)
		}
	default:
		visit(path, value)
	}
}

// read takes a word for a rule if it spells the server, or a tool of it.
func (h Harness) read(word, server string) (Rule, bool) {
	normal := strings.Map(func(r rune) rune {
		if r == '-' || r < unicode.MaxASCII && unicode.In(r, unicode.L, unicode.N) {
			return r
		}
		return '_'
	}, server)
	for spelling := range strings.FieldsSeq(h.rulebook().spellings) {
		for i, name := range []string{server, normal, "*", ".*"} {
			before, after, _ := strings.Cut(fmt.Sprintf(spelling, name, "\x00"), "\x00")
			tool, ok := strings.CutPrefix(strings.TrimSuffix(word, after), before)
			if whole := strings.TrimRight(before, "_:"); word == whole+"*" || word == whole && whole != name {
				tool, ok = AllTools, true
			}
			rule := Rule{Text: word, Tool: strings.ReplaceAll(tool, ".*", "*"), AnyServer: i > 1, spelling: spelling}
			// A wildcard right before the tool's name covers the plugin's name too.
			stillHolds := rule.AnyServer && (h == Opencode || strings.HasPrefix(rule.Tool, "*"))
			if ok && tool != "" && !strings.Contains(tool, " ") && !stillHolds {
				return rule, true
			}
		}
	}
	return Rule{}, false
}
