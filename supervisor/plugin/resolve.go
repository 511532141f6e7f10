package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/sandbox/program"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/project"
)

// Facts are what [Resolve] needs beside a record: where the plugin is to run, and what was found on disk.
type Facts struct {
	Place   project.Place
	Profile *Profile       // nil serves the whole plugin
	Session capability.Set // what the person has allowed at need, in this session
	Policy  Policy
	// Trial marks a start for an approval. Nothing of it may reach the person, or last beyond its HOME.
	Trial bool

	UserHome string
	Dir      string // its package; empty if it has none
	Files    fs.FS  // the contents of Dir
	DataDir  string // holds its children's HOMEs
	CodeDir  string // holds its module's native code

	Listed       string                 // for a version from a catalog, its name under the catalog's address, if the policy needs that
	Linked       *manifest.Plugin       // what a linked folder declares now
	SecretValues map[string]SecretValue // by key
	Recordings   []Recording
	Private      []string // the operator's patterns of hidden files
	// Problem says what is wrong with a linked manifest or a secret. The plugin stands without them.
	Problem error
	// Untrusted says why its module may not run. The text follows the plugin's name.
	Untrusted error
}

// A SecretValue is a secret as it is stored.
type SecretValue struct{ Text, Path string }

// A Plugin is one version of a plugin as it stands in one place. It is not changed once it is returned.
type Plugin struct {
	Facts
	Name      string
	Record    *Record
	Version   *Version
	Manifest  *manifest.Plugin // the version's, with the operator's overrides
	Overrides Overrides
	Workspace string
	Project   string // the value of ${project}; empty unless it is approved for a project

	Approved, Enabled bool
	// Off says why nothing of it is served here, if that is so. The text follows its name.
	Off string
	// Forbidden is Off where the policy is the cause. The plugin may then not be installed, tried or approved either.
	Forbidden string

	Grants        capability.Set
	Added         capability.Set                   // those of Grants that the manifest does not ask for
	Targets       map[capability.Capability]string // where each granted path leads
	Programs      map[string]program.Program
	Children      []Child // in the order that settles a clash of tool names
	DisabledTools map[string]bool
	Limits        manifest.Limits   // with no zero left
	Settings      map[string]string // with secrets as children get them
	Bound         map[string]string // the stand-in of each bound secret, by key
	SecretFiles   map[string]bool   // the settings whose value is the path of a secret file
	// Epoch counts the times that it has been disabled here.
	Epoch int

	answers   map[capability.Capability]Grant
	withheld  map[capability.Capability]string // why a capability that was granted does not hold
	histories map[string]history               // by child
}

// Resolve works out what one of a record's versions gets in a place. Each step lies over those before
// it: the version, the decisions and overrides for everywhere, those for the project, what
// the person allowed in this session, the profile, and the machine's policy.
func Resolve(r *Record, v *Version, facts Facts) *Plugin {
	d, top := r.decisionsAt(facts.Place)
	p := &Plugin{
		Facts: facts, Name: r.Name, Record: r, Version: v, Manifest: cmp.Or(facts.Linked, v.Manifest),
		Overrides: d.Overrides, Workspace: facts.Place.Workspace, Project: top,
		Approved: d.Approved && v == r.Approved && (top != "" || !v.InProject()), Enabled: *d.Enabled,
		Limits: d.Overrides.Limits.Over(v.Manifest.Limits).WithDefaults(), Epoch: d.Disables, answers: d.Grants,
	}
	if v.IsAdded() {
		p.Manifest, _ = withOverrides(withSecrets(v.Manifest, slices.Sorted(maps.Keys(r.Secrets))), d.Overrides.Server) // Configure has checked them
	}
	for tool, enabled := range d.Tools {
		if !enabled {
			nilmap.Set(&p.DisabledTools, tool, true)
		}
	}
	p.Off = p.whyOff()
	p.takeSessionGrants()
	p.resolveGrants()
	p.resolveSettings()
	p.bindSecrets()
	p.applyProfile()
	p.applyPolicy()
	p.sortRecordings()
	p.Children = p.children()
	return p
}

// Serves reports whether the plugin is approved and enabled in a place, with less work than [Resolve]. The policy may still forbid it.
func (r *Record) Serves(place project.Place) bool {
	d, top := r.decisionsAt(place)
	return r.Approved != nil && d.Approved && *d.Enabled && (top != "" || !r.Approved.InProject())
}

// decisionsAt lays the decisions that bear on a place over each other, with their paths made absolute.
// top is where the innermost project that has approved the plugin begins.
func (r *Record) decisionsAt(place project.Place) (merged Decisions, top string) {
	merged.Enabled = new(true)
	if d := r.Find(project.Everywhere); d != nil {
		merged.take(d, "")
	}
	for _, folder := range place.Folders {
		switch d := r.Find(folder.Scope); {
		case d == nil:
		case folder.Top == "":
			merged.take(d.restrictions(), "")
		default:
			if merged.take(d, folder.Top); d.Approved {
				top = folder.Top
			}
		}
	}
	return merged, top
}

func (d *Decisions) restrictions() *Decisions {
	only := &Decisions{Grants: maps.Clone(d.Grants), Tools: maps.Clone(d.Tools), Disables: d.Disables}
	if d.Enabled != nil && !*d.Enabled {
		only.Enabled = d.Enabled
	}
	maps.DeleteFunc(only.Grants, func(_ capability.Capability, g Grant) bool { return g.Decision != Refused })
	maps.DeleteFunc(only.Tools, func(_ string, enabled bool) bool { return enabled })
	return only
}

func (d *Decisions) take(narrower *Decisions, top string) {
	absolute := func(path string) string { return project.Absolute(path, top) }
	d.Approved, d.Enabled, d.Disables = d.Approved || narrower.Approved, cmp.Or(narrower.Enabled, d.Enabled), d.Disables+narrower.Disables
	for c, g := range narrower.Grants {
		if g.Target = project.Path(absolute(string(g.Target))); g.Program != nil && c.InProject() {
			g.Program = new(MapProgram(*g.Program, absolute))
		}
		nilmap.Set(&d.Grants, c, g)
	}
	for tool, enabled := range narrower.Tools {
		nilmap.Set(&d.Tools, tool, enabled)
	}
	for key, value := range narrower.Overrides.Settings {
		nilmap.Set(&d.Overrides.Settings, key, strings.Join(each(strings.Split(value, "\n"), absolute), "\n"))
	}
	for key, value := range narrower.Overrides.Server {
		nilmap.Set(&d.Overrides.Server, key, value)
	}
	d.Overrides.Limits = narrower.Overrides.Limits.Over(d.Overrides.Limits)
}

func (p *Plugin) whyOff() string {
	remedy := "`" + ShellLine("paddock", "enable", p.Name) + "`"
	if p.Workspace != "" && len(p.Record.Projects()) > 0 {
		remedy = "`" + ShellLine("paddock", "enable", p.Name, "--workspace", p.Workspace) + "`"
	}
	switch {
	case !p.Approved && p.Version.InProject() && p.Version == p.Record.Approved:
		return fmt.Sprintf("names files of its project, and is not approved for this one; run `paddock approve %s --workspace .` in it", p.Name)
	case !p.Approved:
		return fmt.Sprintf("is not approved for this workspace; run `paddock approve %s`", p.Name)
	case !p.Enabled:
		return "is disabled in this workspace; run " + remedy
	}
	return ""
}

func (p *Plugin) resolveGrants() {
	p.Programs = maps.Clone(p.Version.Programs)
	for _, c := range p.Manifest.Allow.With(slices.Sorted(maps.Keys(p.answers))...) {
		g, asked := p.answers[c], p.Manifest.Allow.Has(c)
		if g.Decision != Added && (g.Decision != Granted || !asked) {
			continue
		}
		if g.NoWorkspace && p.Version.SeesWorkspace() && p.SeesWorkspace() {
			nilmap.Set(&p.withheld, c, "was granted only to a version that could not read the workspace")
			continue
		}
		if p.Grants = append(p.Grants, c); !asked {
			p.Added = append(p.Added, c)
		}
		if filepath.IsAbs(string(g.Target)) {
			nilmap.Set(&p.Targets, c, string(g.Target))
		}
		// A program in the package changes with the version.
		if name, _ := c.Program(); g.Program != nil && (p.Programs[name].Path == "" || filepath.IsAbs(p.Programs[name].Path)) {
			nilmap.Set(&p.Programs, name, *g.Program)
		}
	}
}

func (p *Plugin) resolveSettings() {
	p.Settings = map[string]string{}
	for _, setting := range p.Manifest.Settings {
		key := setting.Key
		secret, isSecret := p.SecretValues[key]
		switch value, set := p.Overrides.Settings[key]; {
		case isSecret && p.Record.Secrets[key].File:
			p.Settings[key] = secret.Path
			nilmap.Set(&p.SecretFiles, key, true)
		case isSecret:
			p.Settings[key] = secret.Text
		case set && setting.Type != manifest.TypeSecret:
			p.Settings[key] = value
		}
	}
}

// Secrets returns the values of the plugin's secrets, for masking.
func (p *Plugin) Secrets() (values []string) {
	for _, key := range slices.Sorted(maps.Keys(p.SecretValues)) {
		values = append(values, p.SecretValues[key].Text)
	}
	return values
}

// Answer returns the person's answer about a capability that counts here. Its Decision is empty if there is none.
func (p *Plugin) Answer(c capability.Capability) Grant { return p.answers[c] }

// Lacks says why the plugin cannot do what takes all of some capabilities, or nothing if it can.
func (p *Plugin) Lacks(needed ...capability.Capability) string {
	for _, c := range needed {
		if c != "" && !p.Grants.Has(c) {
			return fmt.Sprintf("needs %s, which %s", c, cmp.Or(p.withheld[c], "is not granted"))
		}
	}
	return ""
}

// Absolute returns a capability's path or program as it is here, with its links unresolved.
func (p *Plugin) Absolute(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(p.UserHome, rest)
	}
	return project.Absolute(path, cmp.Or(p.Project, p.Place.Checkout))
}

// SeesWorkspace is [Version.SeesWorkspace] with the operator's overrides.
func (p *Plugin) SeesWorkspace() bool { return p.Version.Linked || seesWorkspace(p.Manifest) }

// Pinned reports whether the plugin's own code is held by hash.
func (p *Plugin) Pinned() bool { return p.Version.Hash != "" }

// MissingSettings returns the required settings that have no value.
func (p *Plugin) MissingSettings() []manifest.Setting {
	return slices.DeleteFunc(slices.Clone(p.Manifest.Settings), func(setting manifest.Setting) bool {
		_, set := p.Settings[setting.Key]
		return set || !setting.Required || setting.Default != nil
	})
}

// CheckSettings names the missing settings, and how to give each one.
func (p *Plugin) CheckSettings() (err error) {
	for _, setting := range p.MissingSettings() {
		err = errors.Join(err, p.ErrMissing(setting))
	}
	return err
}

// ErrMissing says how to give a required setting.
func (p *Plugin) ErrMissing(setting manifest.Setting) error {
	remedy := fmt.Sprintf("config %s %s VALUE", p.Name, setting.Key)
	if setting.Type == manifest.TypeSecret {
		remedy = fmt.Sprintf("secret %s %s", p.Name, setting.Key)
	}
	return fmt.Errorf("the required setting %s has no value; run `paddock %s`", setting.Key, remedy)
}
