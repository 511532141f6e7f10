package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"paddock/capability"
)

// maxItems bounds each list of a manifest: capabilities, tools, servers, settings, tests and a child's hosts.
const maxItems = 1000

// Validate applies the rules of a manifest to a Plugin that was built in code. Its error is a [Problems].
func (p *Plugin) Validate() error {
	var problems Problems
	p.check(func(_, format string, args ...any) {
		problems = append(problems, Problem{Text: printable(fmt.Sprintf(format, args...))})
	})
	return problems.err()
}

// A checker reports each problem at the path that it has in plugin.toml, such as "tools.0.run".
type checker struct {
	*Plugin
	report func(at, format string, args ...any)
}

func (p *Plugin) check(report func(at, format string, args ...any)) {
	c := checker{p, report}
	c.identity()
	if max(len(p.Allow), len(p.Tools), len(p.Servers), len(p.Settings), len(p.Tests)) > maxItems {
		report("", "a plugin has at most %d each of capabilities, tools, servers, settings and tests; split it", maxItems)
		return
	}
	for _, asked := range p.Allow {
		if canonical, err := parseCapability(string(asked), p.API); err != nil {
			report("allow", "%v", err)
		} else if canonical != asked {
			report("allow", "capability %q is not in its usual form; write %s", asked, canonical)
		}
	}
	for _, key := range LimitKeys() {
		if n, _ := p.Limits.Get(key); n != 0 {
			if err := new(Limits).Set(key, strconv.Itoa(n)); err != nil {
				report("limits."+key, "%v", err)
			}
		}
	}
	c.words("main", p.Main...)
	c.module()
	checkAll(c, "tools", "name", p.Tools, func(t Tool) string { return t.Name }, c.tool)
	checkAll(c, "mcp", "name", p.Servers, func(s Server) string { return s.Name }, c.server)
	checkAll(c, "settings", "key", p.Settings, func(s Setting) string { return s.Key }, c.setting)
	c.pagesAndActions()
	c.reactions()
	for i, test := range p.Tests {
		c.test(fmt.Sprintf("tests.%d", i), test)
	}
	if p.Setup != nil {
		c.setup(*p.Setup)
	}
}

// checkAll checks each table of a list, and that each has a name of its own under key.
func checkAll[T any](c checker, list, key string, items []T, nameOf func(T) string, check func(at string, item T)) {
	seen := map[string]bool{}
	for i, item := range items {
		at, name := fmt.Sprintf("%s.%d", list, i), nameOf(item)
		switch {
		case name == "":
			c.report(at+"."+key, "an entry of %s has no %s; give it one", list, key)
		case seen[name]:
			c.report(at+"."+key, "%s has two entries with the %s %q; rename one", list, key, name)
		}
		seen[name] = true
		check(at, item)
	}
}

func parseCapability(text, api string) (capability.Capability, error) {
	c, err := capability.Parse(text)
	if apis := capability.APIs(); err == nil && slices.Contains(apis, api) && slices.Index(apis, c.API()) > slices.Index(apis, api) {
		err = fmt.Errorf("capability %s is newer than api %s; set api = %q", c, api, c.API())
	}
	return c, err
}

func (c checker) identity() {
	if c.Name == "" {
		c.report("name", "the plugin has no name; give it one, of a-z, 0-9 and hyphens")
	} else if err := CheckName(c.Name); err != nil {
		c.report("name", "%v", err)
	}
	if !isWord(c.Version, ".+-_~!") {
		c.report("version", `%q is not a version; write one such as "1.2.0"`, c.Version)
	}
	if apis := capability.APIs(); c.API != "" && !slices.Contains(apis, c.API) {
		c.report("api", "api %q is not one that this Paddock has; use %s, or update Paddock", c.API, strings.Join(apis, ", "))
	}
}

// isWord reports whether text is short and has only letters, digits and the given marks.
func isWord(text, marks string) bool {
	return len(text) <= 128 && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(marks, r)
	})
}

func (c checker) tool(at string, t Tool) {
	if printable(t.Name) != t.Name {
		c.report(at+".name", "the tool name %q holds an invisible character; remove it", t.Name)
	}
	var schema struct{ Type any }
	if t.Parameters != nil && (json.Unmarshal(t.Parameters, &schema) != nil || schema.Type != nil && schema.Type != "object") {
		c.report(at+".parameters", `the parameters of tool %q are not an object's schema; use type = "object", with the arguments under properties`, t.Name)
	}
	switch {
	case len(t.Run) > 0:
		c.command(at, t)
	case len(c.Main) == 0:
		c.report(at+".run", "nothing answers tool %q; give it a run command, or give the plugin a main", t.Name)
	case t.Network.Any || len(t.Network.Hosts)+len(t.Env) > 0:
		c.report(at+".run", "tool %q has network or env but main answers it, which takes neither; remove them, or give it a run command", t.Name)
	}
}

func (c checker) command(at string, t Tool) {
	c.program(at+".run", t.Run[0])
	c.words(at+".run", t.Run...)
	c.network(at+".network", t.Network)
	c.env(at+".env", t.Env)
}

func (c checker) server(at string, s Server) {
	if !isWord(s.Name, "-_") {
		c.report(at+".name", `%q is not a server name; write "%s.NAME", where NAME has letters, digits, hyphens and underscores`, s.Name, c.Name)
	}
	if s.Name == "main" && len(c.Main) > 0 {
		c.report(at+".name", `the name "main" is taken by the plugin's main; rename the server`)
	}
	if s.Name == EventsChild && len(c.On) > 0 {
		c.report(at+".name", `the name "events" is taken by the plugin's handlers; rename the server`)
	}
	if s.Name == "run" {
		c.report(at+".name", `the name "run" is kept for the plugin's run tools; rename the server`)
	}
	switch {
	case s.IsRemote():
		c.remote(at, s)
	case s.Command == "":
		c.report(at+".command", "server %q has no command; name the program that starts it, or give its url", s.Name)
	case len(s.Headers) > 0:
		c.report(at+".headers", "server %q has headers but no url; a command takes env instead", s.Name)
	default:
		c.program(at+".command", s.Command)
	}
	if s.IdleMinutes != nil && (*s.IdleMinutes < 0 || *s.IdleMinutes > 1e6) {
		c.report(at+".idle_minutes", "idle_minutes cannot be %d; give up to a million minutes, or 0 for never", *s.IdleMinutes)
	}
	if s.Dir != "" && !filepath.IsLocal(s.Dir) && (c.Format != "" || !filepath.IsAbs(s.Dir)) {
		c.report(at, "the working folder %q lies outside the package; name one inside it", s.Dir)
	}
	c.words(at+".args", s.Args...)
	c.network(at+".network", s.Network)
	c.env(at+".env", s.Env)
}

func (c checker) program(at, program string) {
	switch needed, err := capability.Parse(string(capability.Exec(program))); {
	case err != nil:
		c.report(at, "%v", err)
	case c.Allow.Has(needed):
	case strings.Contains(program, " "):
		c.report(at, "%q is taken for one program's name; write the program alone, with its arguments apart", program)
	default:
		c.report(at, "the program %q is not allowed; add it to exec under [allow]", program)
	}
}

func (c checker) network(at string, n Network) {
	if n.Any && !c.Allow.Has(capability.NetAny) {
		c.report(at, `network = true needs net:any; add "any" to net under [allow], or list the hosts instead`)
	}
	if len(n.Hosts) > maxItems {
		c.report(at, "network lists more than %d hosts; use a wildcard", maxItems)
		return
	}
	for _, host := range n.Hosts {
		if !c.Allow.Has(capability.Net(host)) && !c.Allow.OpensHost(host) {
			c.report(at, "the host %q is not allowed; add it to net under [allow]", host)
		}
	}
}

func (c checker) env(at string, env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !isEnvName(name) {
			c.report(at, "%q cannot name an environment variable; use letters, digits and underscores", name)
		}
		c.words(at+"."+name, env[name])
	}
}

// words checks text that a child is given.
func (c checker) words(at string, words ...string) {
	if slices.ContainsFunc(words, func(word string) bool { return strings.ContainsRune(word, 0) }) {
		c.report(at, "a value holds a NUL byte, which no program can be given; remove it")
	}
	for _, key := range SettingsUsed(words...) {
		if _, ok := c.Setting(key); !ok {
			c.report(at, "the setting %q is used but not declared; add [[settings]] with key = %[1]q", key)
		}
	}
}

func (c checker) setting(at string, s Setting) {
	if !isWord(s.Key, "-_.") {
		c.report(at+".key", "%q is not a setting's key; use letters, digits, hyphens and underscores", s.Key)
	}
	if slices.Contains(LimitKeys(), s.Key) {
		c.report(at+".key", "%s is the name of a limit; rename the setting", s.Key)
	}
	c.network(at+".hosts", Network{Hosts: s.Hosts})
	switch {
	case len(s.Hosts) > 0 && s.Type != TypeSecret:
		c.report(at+".type", `setting %s has hosts; make its type "secret"`, s.Key)
	case !slices.Contains(settingTypes(), s.Type):
		c.report(at+".type", "%q is not a type of setting; use one of %s", s.Type, strings.Join(settingTypes(), ", "))
	case (s.Type == TypeChoice) != (len(s.Choices) > 0):
		c.report(at+".choices", `setting %s needs both type = "choice" and choices, or neither; add the other`, s.Key)
	case s.Type != TypeNumber && (s.Min != nil || s.Max != nil):
		c.report(at+".type", `setting %s has min or max; make its type "number"`, s.Key)
	case s.Access != "" && (s.Type != TypePath || s.Access != AccessRead && s.Access != AccessWrite):
		c.report(at+".access", `setting %s cannot have access %q; a path takes "read" or "write"`, s.Key, s.Access)
	case s.Default != nil:
		if err := s.Check(*s.Default); err != nil {
			c.report(at+".default", "the default: %v", err)
		}
	}
}

func (c checker) setup(s Setup) {
	if len(s.Run) == 0 {
		c.report("setup.run", "[setup] has no run command; give it one, or remove the table")
	}
	if used := SettingsUsed(slices.Concat(s.Run, slices.Sorted(maps.Values(s.Env)))...); len(used) > 0 {
		c.report("setup.run", "[setup] runs before %s or any other setting has a value; read it when the plugin starts", used[0])
	}
}
