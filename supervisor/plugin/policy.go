package plugin

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/sandbox/guard"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/project"
)

// A Policy is the machine's rules, with their paths made real. They only take away. The zero value is a machine without any.
type Policy struct {
	manifest.Policy
	File string
	// Problem says why the file cannot be read. Nothing may run then.
	Problem error
}

// applyPolicy is the last step of [Resolve] that changes what a plugin gets.
func (p *Plugin) applyPolicy() {
	if p.Policy.File == "" {
		return
	}
	p.Forbidden = p.whyForbidden()
	p.Off = cmp.Or(p.Forbidden, p.Off)
	p.Private = slices.Concat(p.Private, p.hiddenPatterns())
	p.Limits = p.Limits.Under(p.Policy.Limits)
	for _, c := range p.Manifest.Allow.With(p.Grants...) {
		if why := p.Denies(c); why != "" {
			nilmap.Set(&p.withheld, c, why)
			p.Grants, p.Added = p.Grants.Without(c), p.Added.Without(c)
		}
	}
}

// Denies says why the policy keeps a capability from the plugin, if it does. The text follows "which".
func (p *Plugin) Denies(c capability.Capability) string {
	if p.Policy.File == "" || c == "" {
		return ""
	}
	forms := p.accessOf(c)
	for _, rule := range p.Policy.Deny {
		if !slices.ContainsFunc(forms, rule.Overlaps) {
			continue
		} else if _, isProgram := c.Program(); isProgram && !strings.HasPrefix(string(rule), "exec:") {
			return fmt.Sprintf("would read the workspace, where %s denies %s", p.Policy.File, rule)
		} else if string(rule) != string(c) {
			return fmt.Sprintf("%s denies, by its rule %s", p.Policy.File, rule)
		}
		return p.Policy.File + " denies"
	}
	for _, form := range forms { // or a grant that names a hidden file would open it
		if path, _, isPath := form.Path(); isPath && p.Hides(path) {
			return p.Policy.File + " hides"
		}
	}
	return ""
}

// accessOf returns what a capability gives here, in each way that a rule may name it.
func (p *Plugin) accessOf(c capability.Capability) capability.Set {
	forms := capability.Set{MapGrant(c, p.Absolute)}
	name, isProgram := c.Program()
	for _, target := range []string{p.Targets[c], p.Programs[name].Path} {
		if target != "" {
			forms = append(forms, MapGrant(c, func(string) string { return target }))
		}
	}
	if isProgram && p.SeesWorkspace() {
		forms = append(forms, capability.ReadWorkspace)
	}
	for _, form := range slices.Clone(forms) {
		path, write, isPath := form.Path()
		switch {
		case p.Workspace == "":
		case form == capability.ReadWorkspace:
			forms = append(forms, capability.ReadPath(p.Workspace))
		case form == capability.WriteWorkspace:
			forms = append(forms, capability.WritePath(p.Workspace))
		case isPath && capability.Pattern(capability.ReadPath(p.Workspace)).Overlaps(capability.ReadPath(path)):
			forms = append(forms, map[bool]capability.Capability{false: capability.ReadWorkspace, true: capability.WriteWorkspace}[write])
		}
	}
	return forms
}

// Hides reports whether the policy hides the file at an absolute path.
func (p *Plugin) Hides(path string) bool {
	return len(p.Policy.Hide) > 0 && filepath.IsAbs(path) && guard.Matches(p.hiddenPatterns(), []string{"/", p.Workspace}, path)
}

func (p *Plugin) hiddenPatterns() []string {
	var hidings []Hiding
	for _, pattern := range p.Policy.Hide {
		hidings = append(hidings, Hiding{project.Everywhere, pattern})
	}
	// Without a workspace, each is also given in full, for a child that is granted only a folder of the project.
	return PrivatePatterns(hidings, project.Place{Checkout: p.Place.Checkout})
}

func (p *Plugin) whyForbidden() string {
	policy, v := p.Policy, p.Version
	if policy.Problem != nil {
		return "cannot run until this machine's policy is fixed: " + policy.Problem.Error()
	}
	for _, source := range p.sources() {
		if policy.Sources != nil && !slices.ContainsFunc(policy.Sources, func(s manifest.SourcePattern) bool { return s.Matches(source) }) {
			return fmt.Sprintf("comes from %s, which is not among the sources that %s allows", source, policy.File)
		}
	}
	if main := p.Manifest.Main; len(main) > 0 && !p.Manifest.HasModule() { // which runs with no grant
		for _, rule := range policy.Deny {
			if rule.Overlaps(capability.Exec(main[0])) || rule.Overlaps(capability.Exec(cmp.Or(p.Programs[main[0]].Path, main[0]))) {
				return fmt.Sprintf("runs %s, and %s denies %s", main[0], policy.File, rule)
			}
		}
	}
	switch {
	case !policy.RequireSignatures, v.IsAdded() && policy.Sources != nil: // a command cannot be signed, so it is allowed by name
	case v.Publisher == "":
		return fmt.Sprintf("is unsigned, and %s requires a signature", policy.File)
	case policy.Publishers != nil && !slices.Contains(policy.Publishers, v.Publisher):
		return fmt.Sprintf("is signed by %s, which is not among the publishers that %s allows", v.Publisher, policy.File)
	}
	return ""
}

// sources returns where the plugin's code comes from, as a policy names that. They hold no argument or query, which may be private.
func (p *Plugin) sources() (sources []string) {
	withoutQuery := func(address string) []string { return strings.SplitN(address, "?", 2)[:1] }
	if !p.Version.IsAdded() {
		return withoutQuery(cmp.Or(p.Listed, p.Version.Source))
	}
	server := p.Manifest.Servers[0]
	if server.IsRemote() {
		return withoutQuery(server.URL)
	}
	command := []string{manifest.CommandSource + p.Absolute(server.Command)}
	launch, _ := launcher.Recognize(server.CommandLine())
	if launch == nil || len(launch.Packages) == 0 || len(launch.Hosts) > 0 || launch.Project != "" || launch.Script != "" {
		return command
	}
	for _, spec := range launch.Packages {
		source := string(launch.Ecosystem) + ":" + spec
		name := Unversioned(source)
		if strings.Contains(spec, ":") || strings.Contains(source[len(name):], "/") { // an alias or a repository, under any name
			return command
		}
		sources = append(sources, name)
	}
	return sources
}

// Restrictions returns what the policy takes from the plugin, as sentences to follow its name.
func (p *Plugin) Restrictions() (sentences []string) {
	if p.Policy.File == "" {
		return nil
	}
	granted := capability.Set{}
	for c, g := range p.answers {
		if g.Decision == Added {
			granted = append(granted, c)
		}
	}
	slices.Sort(granted)
	for _, c := range p.Manifest.Allow.With(granted...) {
		if why := p.Denies(c); why != "" {
			sentences = append(sentences, fmt.Sprintf("cannot have %s, which %s", c, why))
		}
	}
	wanted := p.Overrides.Limits.Over(p.Version.Manifest.Limits)
	for _, key := range manifest.LimitKeys() {
		asked, _ := wanted.Get(key)
		if allowed, _ := p.Limits.Get(key); allowed < asked {
			sentences = append(sentences, fmt.Sprintf("has %d as its %s and not %d, which is above the ceiling in %s", allowed, key, asked, p.Policy.File))
		}
	}
	return sentences
}

// checkCeiling refuses a limit that the policy would lower.
func (p *Plugin) checkCeiling(limits manifest.Limits, key string) error {
	asked, _ := limits.Get(key)
	if ceiling, _ := p.Policy.Limits.Get(key); ceiling != 0 && asked > ceiling {
		return fmt.Errorf("%s cannot be above %d, its ceiling in %s", key, ceiling, p.Policy.File)
	}
	return nil
}
