package mcpbridge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/yosida95/uritemplate/v3"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/schema"
)

// A catalog is everything being served, merged. It never changes; an update
// replaces it.
type catalog struct {
	routes               []*route
	tools, prompts       directory
	resources, templates shelf
	notices              []notice
	noticed              map[notice]bool
}

// A notice is something to log about a plugin, once.
type notice struct{ plugin, text string }

// An entry is a tool or prompt being served.
type entry struct {
	definition
	exposed string
	route   *route
	checker *schema.Checker // nil if the child checks its own arguments

	namesake, withheld bool // see Tool and Server
}

// A shelf is the resources, or the templates, being served. They keep their
// addresses, which results refer to.
type shelf struct {
	texts   []json.RawMessage
	owners  map[string]*route // by URI, or by template
	matches []func(uri string) *route
}

func (b *Bridge) newCatalog(servers []Server, old *catalog) *catalog {
	tools := 0
	for _, server := range servers {
		tools += len(server.Definitions.Tools)
	}
	c := &catalog{noticed: map[notice]bool{}}
	c.tools.byName, c.prompts.byName = make(map[string]*entry, tools), map[string]*entry{}
	routes := map[[2]string]*route{}
	for _, r := range old.routes {
		routes[[2]string{r.plugin, r.name}] = r
	}
	for _, server := range servers {
		identity := [2]string{server.Plugin, server.Name}
		r := routes[identity]
		if delete(routes, identity); r == nil {
			r = b.newRoute(server.Plugin, server.Name)
		}
		server.Definitions = server.Definitions.suitedTo(b.capabilities())
		r.server.Store(&server)
		c.add(r, &server, &b.options)
	}
	c.tools.dropWithheld()
	for _, gone := range routes {
		gone.retire()
	}
	return c
}

func (c *catalog) add(r *route, server *Server, options *Options) {
	listed := &server.Definitions
	c.routes = append(c.routes, r)
	tools, problems := vetTools(listed.Tools)
	for _, problem := range problems {
		c.note(r, "%s", problem)
	}
	entries := make([]entry, len(tools))
	for i, tool := range tools {
		e := &entries[i]
		e.definition, e.route, e.withheld = tool, r, server.Withheld[tool.name]
		if slices.Contains(listed.Checked, tool.name) {
			e.checker = &schema.Checker{Schema: tool.inputSchema}
		}
		if c.tools.add(e, options) && !e.withheld {
			c.note(r, "tool %q is served as %s, since another has its name", e.name, e.exposed)
		}
	}
	for _, text := range listed.Prompts {
		if prompt, _, err := vet(text, false); err != nil {
			c.note(r, "prompt %q is withheld: %v", prompt.name, err)
		} else {
			c.prompts.add(&entry{definition: prompt, route: r}, options)
		}
	}
	for _, uri := range c.resources.add(r, listed.Resources, "uri") {
		c.note(r, "resource %q is withheld: %s has the same address", uri, c.resources.owners[uri].label())
	}
	for _, template := range c.templates.add(r, listed.Templates, "uriTemplate") {
		c.note(r, "template %q is withheld: %s has the same one", template, c.templates.owners[template].label())
	}
}

func (c *catalog) note(r *route, format string, args ...any) {
	if n := (notice{r.plugin, fmt.Sprintf(format, args...)}); !c.noticed[n] {
		c.notices, c.noticed[n] = append(c.notices, n), true
	}
}

// add shelves a child's resources or templates, and returns the addresses that
// another child had first.
func (s *shelf) add(r *route, texts []json.RawMessage, addressMember string) (contested []string) {
	if s.owners == nil {
		s.owners = map[string]*route{}
	}
	for _, text := range texts {
		fit, address := vetResource(text, addressMember)
		switch owner := s.owners[address]; {
		case address == "", owner == r:
		case owner != nil:
			contested = append(contested, address)
		default:
			s.texts, s.owners[address] = append(s.texts, fit), r
			if addressMember == "uriTemplate" {
				s.matches = append(s.matches, matcher(address, r))
			}
		}
	}
	return contested
}

func (s *shelf) list() []byte { return jsonscan.Flatten(jsonscan.Join(s.texts)) }

// matcher returns a function that gives r for the URIs that fit a template.
func matcher(template string, r *route) func(uri string) *route {
	parse := sync.OnceValues(func() (*uritemplate.Template, error) { return uritemplate.New(template) })
	return func(uri string) *route {
		if parsed, err := parse(); err == nil && parsed.Regexp().MatchString(uri) {
			return r
		}
		return nil
	}
}

// readers returns the children to ask for a resource, in turn. Only if none has
// a claim to it are all those with resources asked.
func (c *catalog) readers(uri string) []*route {
	if claimants := c.claimants(uri); claimants != nil {
		return claimants
	}
	return slices.DeleteFunc(slices.Clone(c.routes), func(r *route) bool { return !r.features().Resources })
}

// claimants returns the child that lists or linked a resource, or else those whose tools or templates name it.
func (c *catalog) claimants(uri string) []*route {
	if owner := c.resources.owners[uri]; owner != nil {
		return []*route{owner}
	}
	for _, r := range c.routes {
		if linked := r.server.Load().Linked; linked != nil && linked(uri) {
			return []*route{r}
		}
	}
	var claimants []*route
	claim := func(r *route) {
		if r != nil && !slices.Contains(claimants, r) {
			claimants = append(claimants, r)
		}
	}
	if strings.HasPrefix(uri, "ui://") {
		for _, tool := range c.tools.entries {
			if appOf(tool.text).Text("resourceUri") == uri {
				claim(tool.route)
			}
		}
	}
	for _, match := range c.templates.matches {
		claim(match(uri))
	}
	return claimants
}

// list returns the directory as a JSON array, at about the cost of copying it.
func (d *directory) list(to revision) []byte {
	size := len("[]")
	for _, e := range d.entries {
		size += len(e.text) + len(e.exposed) + len(",")
	}
	array := append(make([]byte, 0, size), '[')
	for i, e := range d.entries {
		if i > 0 {
			array = append(array, ',')
		}
		array = e.appendTo(array, to)
	}
	return jsonscan.Flatten(append(array, ']'))
}

// appendTo appends the definition under its exposed name.
func (e *entry) appendTo(dst []byte, to revision) []byte {
	if translated := translateTool(&e.definition, to); translated != nil {
		return translated.SetText("name", e.exposed).AppendJSON(dst)
	}
	dst = jsonscan.AppendQuote(append(dst, e.text[:e.nameAt]...), []byte(e.exposed))
	return append(dst, e.text[e.nameAt+len(e.quotedName):]...)
}

// lists is a set of the lists that a harness can be told have changed.
type lists uint32

const (
	toolList lists = 1 << iota
	promptList
	resourceList
)

func (c *catalog) differences(old *catalog) (changed lists) {
	sameEntry := func(a, b *entry) bool { return a.exposed == b.exposed && bytes.Equal(a.text, b.text) }
	if !slices.EqualFunc(c.tools.entries, old.tools.entries, sameEntry) {
		changed |= toolList
	}
	if !slices.EqualFunc(c.prompts.entries, old.prompts.entries, sameEntry) {
		changed |= promptList
	}
	if !sameTexts(c.resources.texts, old.resources.texts) || !sameTexts(c.templates.texts, old.templates.texts) {
		changed |= resourceList
	}
	return changed
}

func sameTexts(a, b []json.RawMessage) bool {
	return slices.EqualFunc(a, b, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })
}
