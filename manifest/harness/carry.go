package harness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Move is a server's passing from the harness to Paddock, by which its tools get other names.
type Move struct {
	Entry  Entry
	Via    string            // the name of Paddock's entry
	Prefix string            // of the new name of each of its tools, also of those that it may offer later
	Tools  map[string]string // the new names, by the tools' own
}

// Carried is what keeps the harness's settings for a server in force after a move.
type Carried struct {
	Denied []Denial
	Rules  []Rule
	Keys   map[string]any // for Paddock's own entry; see [Config.Configure]
	Notes  []string       // what could not be carried
}

// A Denial is a tool for Paddock to disable.
type Denial struct {
	Workspace string // empty: everywhere
	Tool      string // its own name; empty: the whole server
}

// A Rule is one of a harness's settings, written again for the tools' new names.
type Rule struct {
	File      File       `json:"-"`
	Path      string     `json:"path"`
	Key       string     `json:"key"`
	Text      string     `json:"text"` // by which it named the tools
	Additions []Addition `json:"additions"`
	// Guards means that without the additions, an agent could do more than it could before.
	Guards bool `json:"guards"`
}

// Carry works out what a move takes. It fails if a restriction would lapse that only the person can carry over.
func (s *Settings) Carry(m Move) (carried Carried, err error) {
	if carried.Notes, err = s.checkAgents(m); err != nil {
		return carried, err
	}
	carried.Denied = s.denials(m)
	type placed struct {
		rule
		*Config
	}
	var rules []placed
	for _, c := range s.files {
		for _, r := range c.rules() {
			rules = append(rules, placed{r, c})
		}
	}
	switch {
	case s.config.Harness != Gemini || m.Entry.fields["trust"] != true:
	case s.trusted() && s.site.Home != "":
		rules = append(rules, placed{trustRule(m.Entry.Name, s.site), s.config})
	default:
		carried.Notes = append(carried.Notes, "its trust is not carried over, since Gemini CLI does not trust this folder")
	}
	for _, r := range rules {
		old, lapsed, gained := m.compare(r.rule)
		// opencode's manual has tools denied to all agents, and then allowed to one.
		old = slices.DeleteFunc(old, func(tool string) bool {
			return r.effect != denies || r.Harness == Opencode && slices.ContainsFunc(rules, func(other placed) bool {
				return len(other.rule.key) > 1 && other.effect == allows && other.covers(toolID{m.Entry.Name, tool})
			})
		})
		for _, tool := range old {
			carried.Denied = append(carried.Denied, Denial{s.scope(r.Config), tool})
		}
		if gained && r.effect == allows && r.text != "*" {
			carried.Notes = append(carried.Notes, fmt.Sprintf("%s in %s allows its tools too, now that they are Paddock's", r.text, r.Path))
		}
		guarding := r.effect != allows && slices.ContainsFunc(lapsed, func(tool string) bool { return !slices.Contains(old, tool) })
		switch mine := s.isNear(r.File) && r.Layer != Machine; {
		case len(lapsed) == 0:
		case guarding && r.Layer == Machine:
			return carried, fmt.Errorf("%s in %s guards its tools by names that would change; ask this machine's administrator", r.text, r.Path)
		case mine || guarding:
			if r.rule.key[0] == "hooks" {
				carried.Notes = append(carried.Notes, fmt.Sprintf("the hook for %s in %s now gets the tools' new names; see that its script knows them", r.text, r.Path))
			}
			file := r.File
			file.Path = cmp.Or(r.into, r.Path)
			carried.Rules = append(carried.Rules, Rule{file, file.Path, strings.Join(r.rule.key, "."), r.text, r.again(m.renamed(r.rule, r.Harness, lapsed)), guarding})
		case r.effect == allows:
			carried.Notes = append(carried.Notes, fmt.Sprintf("%s in %s no longer allows its tools", r.text, r.Path))
		}
	}
	s.carryKeys(m, &carried)
	return carried, nil
}

// denials returns what the entry, its overrides and the harness's switches turn off.
func (s *Settings) denials(m Move) (denied []Denial) {
	restrict := func(e Entry, workspace string) {
		for _, tool := range m.own() {
			if e.hides(tool) {
				denied = append(denied, Denial{workspace, tool})
			}
		}
	}
	restrict(m.Entry, s.config.Workspace)
	_, later := s.Namesakes(m.Entry.Name)
	for _, n := range slices.DeleteFunc(later, func(n Namesake) bool { return !n.OnlyRestricts() }) {
		if restrict(n.Entry, s.scope(n.Config)); n.Disabled {
			denied = append(denied, Denial{Workspace: s.scope(n.Config)})
		}
	}
	for _, off := range s.Switches(m.Entry) {
		denied = append(denied, Denial{Workspace: cmp.Or(off.Workspace, s.config.Workspace)})
	}
	return denied
}

func (e Entry) hides(tool string) bool {
	// Gemini's lists may give a tool with its arguments.
	included := slices.ContainsFunc(e.OnlyTools, func(name string) bool { return name == tool || strings.HasPrefix(name, tool+"(") })
	return slices.Contains(e.DisabledTools, tool) || e.OnlyTools != nil && !included || e.fields.at("tools", tool)["enabled"] == false || e.ignores(tool)
}

func (m Move) own() []string { return slices.Sorted(maps.Keys(m.Tools)) }

// compare returns the tools that a rule covers, those of them that it misses under their new names, and whether it
// covers any only under its new name.
func (m Move) compare(r rule) (covered, lapsed []string, gained bool) {
	for _, tool := range m.own() {
		before, after := r.covers(toolID{m.Entry.Name, tool}), r.covers(toolID{m.Via, m.Tools[tool]})
		if before {
			covered = append(covered, tool)
		}
		if before && !after {
			lapsed = append(lapsed, tool)
		}
		gained = gained || after && !before
	}
	return covered, lapsed, gained
}

// renamed returns the new names for a rule. They are one pattern if that covers the same tools, so that the rule
// still holds for tools that the server gains.
func (m Move) renamed(r rule, h Harness, tools []string) (ids []toolID) {
	const anyTool = "0q0" // which only a rule for all tools covers
	tail := ""
	if r.covers(toolID{m.Entry.Name, anyTool}) {
		tail = "*"
	} else if rest, ok := strings.CutPrefix(r.pattern, h.spell(toolID{server: m.Entry.Name})); ok {
		tail = rest
	} else if i := strings.LastIndex(r.pattern, "__"); i >= 0 {
		tail = r.pattern[i+2:]
	}
	pattern := toolID{m.Via, m.Prefix + tail}
	covers := h.covers(h.spell(pattern))
	differs := func(tool string) bool { return covers(toolID{m.Via, m.Tools[tool]}) != slices.Contains(tools, tool) }
	if r.pattern != "" && strings.Contains(tail, "*") && !slices.ContainsFunc(m.own(), differs) {
		return []toolID{pattern}
	}
	for _, tool := range tools {
		ids = append(ids, toolID{m.Via, m.Tools[tool]})
	}
	return ids
}

// carryKeys gives Paddock's entry what the server's had for the harness itself.
func (s *Settings) carryKeys(m Move, carried *Carried) {
	e, timeout, keys := m.Entry, s.config.Harness.dialect().timeout, table{}
	if now := s.callTimeout(m.Via); e.CallTimeout > now {
		keys[timeout.key] = int64(e.CallTimeout / timeout.unit)
	} else if e.CallTimeout != 0 && e.CallTimeout != now {
		carried.Notes = append(carried.Notes, fmt.Sprintf("its %s of %s is not carried over, since it would cut short the calls of every plugin", timeout.key, e.CallTimeout))
	}
	if s.config.Harness == Codex {
		if e.fields["required"] == true {
			keys["required"] = true
		}
		keys = keys.merged(s.approvalModes(m))
	}
	carried.Keys = keys
}

// callTimeout returns how long the harness now waits for a call through Paddock's entry.
func (s *Settings) callTimeout(via string) time.Duration {
	timeout := s.config.Harness.dialect().timeout
	general, own := timeout.usual, time.Duration(0)
	for _, c := range s.files {
		if e, _ := c.Entry(via); s.isNear(c.File) {
			general = cmp.Or(duration(c.root.value(strings.Split(timeout.general, " ")), timeout.unit), general)
			own = cmp.Or(e.CallTimeout, own)
		}
	}
	return cmp.Or(own, general)
}

// approvalModes gives each tool the mode that it had in Codex, where that is not the default of Paddock's entry.
func (s *Settings) approvalModes(m Move) (keys table) {
	const defaultKey = "default_tools_approval_mode"
	usual := "auto"
	for _, c := range s.files {
		if own, ok := c.Entry(m.Via); ok && s.isNear(c.File) {
			usual = cmp.Or(text(own.fields[defaultKey]), usual)
		}
	}
	for tool, name := range m.Tools {
		own := m.Entry.fields.at("tools", tool).merged(nil)
		mode := cmp.Or(text(own["approval_mode"]), text(m.Entry.fields[defaultKey]), "auto")
		if mode == "approve" && !s.trusted() {
			mode = "auto"
		}
		delete(own, "enabled")
		if own["approval_mode"] = mode; mode != usual || len(own) > 1 {
			keys = keys.merged(table{"tools": map[string]any{name: own}})
		}
	}
	return keys
}
