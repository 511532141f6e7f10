package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"paddock/capability"
)

// The families of event. A kind is a family and a word, as in file.created or source.alerts, except for timer.
const (
	FileEvents   = "file"
	GraphEvents  = "graph"
	AgentEvents  = "agent"
	TimerEvents  = "timer"
	SourceEvents = "source"
)

// EventsChild is the name under which a plugin's handlers appear in its log and status.
const EventsChild = "events"

// maxReactions bounds a plugin's subscriptions, and its sources.
const maxReactions = 16

// A Subscription says which events go to a command or, without Run, to the plugin's Main.
type Subscription struct {
	Name   string   `json:"name"`
	Events []string `json:"events"` // kinds, or whole families

	Paths    []string          `json:"paths,omitempty"`    // globs, one of which a file must match
	Match    map[string]string `json:"match,omitempty"`    // patterns that fields of the event's data must all match
	Existing bool              `json:"existing,omitempty"` // the files that are there at first count as created
	Every    Interval          `json:"every,omitempty"`    // of its timer

	// Via names the tool of Main that is called with each event, for a Main that takes only the requests of MCP.
	Via string `json:"via,omitempty"`

	Run     []string          `json:"run,omitempty"`
	Network Network           `json:"network,omitzero"`
	Env     map[string]string `json:"env,omitempty"`
}

// An Interval is a length of time as people write it, such as "90s" or "1h30m".
type Interval string

// Duration is zero for an interval that cannot be read.
func (i Interval) Duration() time.Duration {
	d, _ := time.ParseDuration(string(i))
	return d
}

// Family returns the family of a kind of event.
func Family(kind string) string {
	family, _, _ := strings.Cut(kind, ".")
	return family
}

// Takes reports whether the subscription is for a kind of event.
func (s Subscription) Takes(kind string) bool {
	return slices.Contains(s.Events, kind) || slices.Contains(s.Events, Family(kind))
}

// TakesAny reports whether the subscription is for any kind of a family.
func (s Subscription) TakesAny(family string) bool {
	return slices.ContainsFunc(s.Events, func(kind string) bool { return Family(kind) == family })
}

// Tool describes the subscription's command as a run tool, which is confined in the same way.
func (s Subscription) Tool() Tool {
	return Tool{Name: s.Name, Run: s.Run, Network: s.Network, Env: s.Env}
}

// NeededToSee returns the capability that reads the subject of a kind of event, if it takes one.
func NeededToSee(kind string) (capability.Capability, bool) {
	switch Family(kind) {
	case FileEvents:
		return capability.ReadWorkspace, true
	case GraphEvents:
		return capability.GraphRead, true
	case AgentEvents:
		return capability.AgentsRead, true
	}
	return "", false
}

func readSubscription(t *table) Subscription {
	s := Subscription{
		Events: t.texts("events"), Paths: t.texts("paths"), Match: t.mapping("match"),
		Existing: t.flag("existing"), Every: Interval(t.scalar("every")),
		Via: t.text("via"), Run: checkedCommand(t, "run"), Network: readNetwork(t), Env: readEnv(t),
	}
	s.Name = cmp.Or(t.text("name"), strings.Join(s.Events, "+"))
	return s
}

func (c checker) reactions() {
	if max(len(c.On), len(c.Sources)) > maxReactions {
		c.report("", "a plugin has at most %d each of [[on]] and [[sources]]; merge some", maxReactions)
		return
	}
	checkAll(c, "sources", "name", c.Sources, func(s Source) string { return s.Name }, c.source)
	for i, s := range c.On {
		at := fmt.Sprintf("on.%d", i)
		if s.Name != "" && slices.ContainsFunc(c.On[:i], func(other Subscription) bool { return other.Name == s.Name }) {
			c.report(at+".name", "two [[on]] tables go by the name %q; give each a name of its own", s.Name)
		} else if printable(s.Name) != s.Name {
			c.report(at+".name", "the name %q holds an invisible character; remove it", s.Name)
		}
		c.kinds(at+".events", s.Events)
		c.filter(at, s)
		c.handler(at, s)
	}
}

func (c checker) kinds(at string, kinds []string) {
	known := strings.Fields(`file file.created file.changed file.removed graph graph.created graph.changed graph.moved graph.removed
		agent agent.arrived agent.left timer`)
	for _, source := range c.Sources {
		known = append(known, SourceEvents, source.Kind())
	}
	if len(kinds) == 0 {
		c.report(at, `[[on]] has no events; name some, as in events = "file.changed"`)
	}
	for _, kind := range kinds {
		if !slices.Contains(known, kind) {
			near, _ := nearest(kind, known)
			c.report(at, "%q is not a kind of event, nor one of the plugin's [[sources]]; the nearest is %q", kind, near)
		} else if needed, guarded := NeededToSee(kind); guarded && !c.Allow.Has(needed) {
			c.report(at, "seeing %s events needs %s; add it under [allow]", kind, needed)
		}
	}
}

func (c checker) filter(at string, s Subscription) {
	if !s.TakesAny(FileEvents) && (len(s.Paths) > 0 || s.Existing) {
		c.report(at+".events", "paths and existing are for file events; remove them, or filter with match")
	}
	for _, glob := range s.Paths {
		if !doublestar.ValidatePattern(glob) || glob == "" || strings.Count(glob, "{") > 4 {
			c.report(at+".paths", "%q is not a glob; close each [ and {, and use at most four {", glob)
		}
	}
	c.words(at+".match", slices.Sorted(maps.Values(s.Match))...)
	if s.TakesAny(TimerEvents) {
		c.interval(at+".every", s.Every)
	} else if s.Every != "" {
		c.report(at+".every", `every is for a timer; add "timer" to events, or remove it`)
	}
}

func (c checker) interval(at string, every Interval) {
	if every.Duration() < time.Second {
		c.report(at, `every cannot be %q; give a second or more with its unit, as in "30s", "5m" or "24h"`, every)
	}
}

func (c checker) handler(at string, s Subscription) {
	switch {
	case s.Via != "" && (len(s.Run) > 0 || c.HasModule()):
		c.report(at+".via", "via is for a main that is a program; remove it")
	case len(s.Run) > 0:
		c.command(at, s.Tool())
	case len(c.Main) == 0:
		c.report(at+".run", "nothing handles these events; give [[on]] a run command, or give the plugin a main")
	case s.Network.Any || len(s.Network.Hosts)+len(s.Env) > 0:
		c.report(at+".run", "[[on]] has network or env but main handles it, which takes neither; remove them, or give it a run command")
	}
}
