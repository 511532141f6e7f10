package harness

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// An effect is what a rule does to the tools that it covers.
type effect int

const (
	guards effect = iota // asks first, runs a hook, or denies in some cases only
	allows
	denies
)

func effectOf(decision any) effect {
	switch decision {
	case "deny", false:
		return denies
	case "allow", true:
		return allows
	}
	return guards
}

// A rule is a setting that treats some tools in one way, and knows them by their names.
type rule struct {
	key    []string
	text   string
	effect effect
	covers func(toolID) bool
	// pattern is its name or glob, if the harness takes a glob in its place.
	pattern string
	// again writes the rule for other tools.
	again func([]toolID) []Addition
	// into is the file for that, if it is not the rule's own.
	into string
}

// rules returns the file's rules. Where the last rule wins, each covers only the tools that it wins for.
func (c *Config) rules() (rules []rule) {
	for _, event := range c.Hooks() {
		rules = append(rules, c.hookRules(event)...)
	}
	list := func(e effect, key ...string) { rules = append(rules, c.listRules(e, key)...) }
	switch c.Harness {
	case ClaudeCode, Cursor:
		list(denies, "permissions", "deny")
		list(guards, "permissions", "ask")
		list(allows, "permissions", "allow")
		list(allows, "mcpAllowlist")
	case Gemini:
		list(denies, "excludeTools")
		list(denies, "tools", "exclude")
		list(guards, "tools", "confirmationRequired")
		list(allows, "tools", "allowed")
		list(allows, "tools", "core")
		rules = append(rules, c.policyRules()...)
	case Opencode:
		rules = slices.Concat(rules, c.mapRules(true, "tools"), c.mapRules(true, "permission"))
		for _, group := range []string{"agent", "mode"} {
			for _, agent := range c.syntax.keys([]string{group}) {
				rules = slices.Concat(rules, c.mapRules(false, group, agent, "tools"), c.mapRules(false, group, agent, "permission"))
			}
		}
	case VSCode:
		rules = append(rules, c.mapRules(false, "chat.tools.eligibleForAutoApproval")...)
	case Zed:
		rules = slices.Concat(rules, c.mapRules(true, "agent", "tool_permissions", "tools"), c.profileRules())
	}
	return rules
}

func (t table) value(key []string) any { return t.at(key[:len(key)-1]...)[key[len(key)-1]] }

// each makes one addition for each tool.
func each(write func(toolID) Addition) func([]toolID) []Addition {
	return func(ids []toolID) (additions []Addition) {
		for _, id := range ids {
			additions = append(additions, write(id))
		}
		return additions
	}
}

func (c *Config) listRules(e effect, key []string) (rules []rule) {
	h := c.Harness
	for _, written := range texts(c.root.value(key)) {
		r, name, before, after := rule{key: key, text: written, effect: e}, written, "", ""
		if inner, ok := strings.CutPrefix(written, "Mcp("); ok && h == Cursor {
			name, before, after = strings.TrimSuffix(inner, ")"), "Mcp(", ")"
		} else if i := strings.IndexByte(written, '('); i > 0 { // only for some arguments
			if name, after = written[:i], written[i:]; e == denies {
				r.effect = guards
			}
		}
		covers := h.covers(name)
		r.covers = func(id toolID) bool {
			switch {
			case h == ClaudeCode && e == allows: // it skips one with a wildcard in the server's name
				return covers(id) && strings.HasPrefix(name+"__", h.spell(toolID{server: id.server}))
			case h == Gemini && e == denies:
				return covers(id) || name == id.tool || name == id.server+"__"+id.tool
			}
			return covers(id)
		}
		if h != Gemini {
			r.pattern = name
		}
		r.again = each(func(id toolID) Addition { return Addition{key, encode(before + h.spell(id) + after), true} })
		rules = append(rules, r)
	}
	return rules
}

// mapRules reads a table whose keys are tools. Unless it is forAll agents, what it denies others may still use.
func (c *Config) mapRules(forAll bool, key ...string) (rules []rule) {
	h, names := c.Harness, c.syntax.keys(key)
	var tests []func(toolID) bool
	for _, name := range names {
		tests = append(tests, h.covers(name))
	}
	for i, name := range names {
		at, decision := append(slices.Clip(key), name), c.root.at(key...)[name]
		if cases, ok := decision.(map[string]any); ok && len(cases) == 1 {
			decision = cmp.Or(text(cases["*"]), text(cases["default"]))
		}
		r := rule{key: key, text: name, effect: effectOf(decision)}
		if r.effect == denies && !forAll {
			r.effect = guards
		}
		if h == Opencode {
			r.pattern = name
		}
		r.covers = func(id toolID) bool {
			return tests[i](id) && !slices.ContainsFunc(tests[i+1:], func(later func(toolID) bool) bool { return later(id) })
		}
		r.again = each(func(id toolID) Addition {
			return Addition{Key: append(slices.Clip(key), h.spell(id)), Value: encode(c.syntax.value(at))}
		})
		rules = append(rules, r)
	}
	return rules
}

// profileRules reads Zed's profiles, which switch a server's tools on or off one by one.
func (c *Config) profileRules() (rules []rule) {
	for _, profile := range c.syntax.keys([]string{"agent", "profiles"}) {
		key := []string{"agent", "profiles", profile, "context_servers"}
		for _, server := range c.syntax.keys(key) {
			tools := c.root.at(key...).at(server, "tools")
			for _, tool := range slices.Sorted(maps.Keys(tools)) {
				rules = append(rules, rule{
					key: key, text: server + "." + tool, covers: func(id toolID) bool { return id == toolID{server, tool} },
					again: each(func(id toolID) Addition {
						return Addition{Key: append(slices.Clip(key), id.server, "tools", id.tool), Value: encode(tools[tool])}
					}),
				})
			}
		}
	}
	return rules
}

func (c *Config) hookRules(event string) (rules []rule) {
	h, key := c.Harness, []string{"hooks", event}
	for _, item := range items(c.root.value(key)) {
		group, _ := item.(map[string]any)
		matcher := text(group["matcher"])
		rules = append(rules, c.conditionRules(key, group)...)
		if matcher == "" || matcher == "*" {
			continue
		}
		expression, err := regexp.Compile(matcher)
		onlyNames := h != Gemini && !strings.ContainsAny(matcher, `.*+?^$()[]{}\`)
		rules = append(rules, rule{
			key: key, text: matcher,
			covers: func(id toolID) bool {
				switch {
				case onlyNames:
					return slices.Contains(strings.FieldsFunc(matcher, func(r rune) bool { return strings.ContainsRune("|, ", r) }), h.spell(id))
				case err != nil: // JavaScript's expressions can do more than Go's
					return strings.Contains(matcher, h.spell(toolID{server: id.server}))
				}
				return expression.MatchString(h.spell(id))
			},
			again: func(ids []toolID) []Addition {
				var names []string
				for _, id := range ids {
					names = append(names, regexp.QuoteMeta(h.spell(id)))
				}
				return []Addition{c.item(key, table(group).merged(table{"matcher": "^(" + strings.Join(names, "|") + ")$"}))}
			},
		})
	}
	return rules
}

// conditionRules reads the hooks of a group whose "if" names tools, as a permission rule does.
func (c *Config) conditionRules(key []string, group table) (rules []rule) {
	for _, item := range items(group["hooks"]) {
		hook, _ := item.(map[string]any)
		written := text(hook["if"])
		if name, _, _ := strings.Cut(written, "("); name != "" {
			rules = append(rules, rule{
				key: key, text: written, pattern: name, covers: c.Harness.covers(name),
				again: each(func(id toolID) Addition {
					return c.item(key, table{"hooks": []any{table(hook).merged(table{"if": c.Harness.spell(id) + written[len(name):]})}})
				}),
			})
		}
	}
	return rules
}

// item returns the addition of a table to a list in the file.
func (c *Config) item(key []string, value map[string]any) Addition {
	if _, isTOML := c.syntax.(tomlText); !isTOML {
		return Addition{key, encode(value), true}
	}
	return tomlItem(key, value)
}

func tomlItem(key []string, value map[string]any) Addition {
	var tree any = []any{value}
	for _, name := range slices.Backward(key) {
		tree = map[string]any{name: tree}
	}
	written, _ := toml.Marshal(tree) // it was decoded from TOML
	return Addition{key, string(written[strings.Index(string(written), "[["):]), true}
}

// policyRules reads Gemini's policies, which name a server either by itself or within a tool's full name.
func (c *Config) policyRules() (rules []rule) {
	for _, item := range items(c.root["rule"]) {
		policy, _ := item.(map[string]any)
		rules = append(rules, policyRule(policy))
	}
	return rules
}

func policyRule(policy table) rule {
	server, tools := text(policy["mcpName"]), texts(policy["toolName"])
	if len(tools) == 0 {
		tools = []string{cmp.Or(text(policy["toolName"]), "*")}
	}
	r := rule{key: []string{"rule"}, text: strings.TrimSpace(server + " " + strings.Join(tools, ", ")), effect: effectOf(text(policy["decision"]))}
	narrowed := slices.ContainsFunc(strings.Fields("argsPattern modes subagent interactive toolAnnotations"), func(key string) bool { return policy[key] != nil })
	if narrowed && r.effect == denies {
		r.effect = guards
	}
	r.covers = func(id toolID) bool {
		return slices.ContainsFunc(tools, func(tool string) bool {
			if server == "" {
				return Gemini.covers(tool)(id) || tool == "mcp_*_"+id.tool
			}
			return (server == "*" || server == id.server) && (tool == "*" || tool == id.tool)
		})
	}
	r.again = func(ids []toolID) []Addition {
		var names []string
		for _, id := range ids {
			names = append(names, id.tool)
		}
		return []Addition{tomlItem(r.key, policy.merged(table{"mcpName": ids[0].server, "toolName": names}))}
	}
	return r
}

// trustRule is what `trust` in one of Gemini's entries amounts to. As a policy it can be kept to that server's tools,
// where `trust` in Paddock's entry would go for every plugin.
func trustRule(server string, site Site) rule {
	r := policyRule(table{"mcpName": server, "decision": "allow", "priority": 200, "modes": []string{"default", "autoEdit", "yolo"}})
	r.text, r.into = "trust", filepath.Join(site.Folder(Gemini.dialect().folder, ""), "policies", OwnName+".toml")
	return r
}
