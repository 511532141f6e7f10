package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest/tree"
	"paddock/sandbox"
	"paddock/sandbox/paths"
	"paddock/sandbox/program"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// A Review is the step of an approval at which a person decides what a plugin may do, before any of its code runs.
type Review struct {
	Request
	Plugin *plugin.Plugin // the version under review, as it would be with all granted
	// Before is the version that is approved now, if there is one. Only what differs from it is asked.
	Before    *plugin.Plugin
	Notes     []string // sentences that are not capabilities, to follow the plugin's name
	Questions []plugin.Question
	// AskHosts means that its format cannot say which hosts it needs, so the person may add them to Granted.
	AskHosts bool

	// Granted answers the questions. The others are refused.
	Granted capability.Set

	state   *state.State
	record  *plugin.Record
	version *plugin.Version                        // the newest, with what the review found
	grants  map[capability.Capability]plugin.Grant // what granting each capability that it asks for would record
	// hasLogin means that a login was copied to its HOME, so its trial needs that HOME.
	hasLogin bool
	missing  map[string]error // why a program was not found, by name
}

func newReview(ctx context.Context, s *state.State, request Request) (*Review, error) {
	if err := sandbox.Available(); err != nil {
		return nil, err
	}
	served, err := s.Plugin(ctx, request.Name, request.For)
	if err != nil {
		return nil, err
	}
	r := &Review{Request: request, state: s, record: served.Record, grants: map[capability.Capability]plugin.Grant{}, missing: map[string]error{}}
	if served.Approved {
		facts := served.Facts
		facts.Linked = nil // it is compared with the manifest that was approved
		r.Before = plugin.Resolve(r.record, served.Version, facts)
	}
	p := s.Resolve(r.record, r.record.Newest(), request.For)
	if p.Problem != nil {
		return nil, fmt.Errorf("%s: %w", p.Name, p.Problem)
	} else if err := s.Verify(ctx, p.Name, p.Version); err != nil {
		return nil, err
	}
	proposed := slices.DeleteFunc(p.SettingGrants(), func(c capability.Capability) bool { return checkGrantable(s, c, r.For) != nil })
	for i, c := range proposed {
		proposed[i] = relativeGrant(p, c)
	}
	asked := p.Manifest.Allow.With(p.Added...).With(proposed...)
	r.locate(p, asked)
	r.Plugin = r.resolve(r.grants, r.For)
	for _, c := range asked {
		if r.isOpen(p, c) && r.Plugin.Denies(c) == "" {
			r.Questions = append(r.Questions, r.question(p, c, proposed.Has(c)))
		}
	}
	r.Notes = slices.DeleteFunc(r.Plugin.Notes(), func(note string) bool { return r.Before != nil && slices.Contains(r.Before.Notes(), note) })
	r.Notes = append(r.Notes, r.consequences()...)
	r.AskHosts = p.Manifest.AskHosts && r.Before == nil
	return r, nil
}

// IsUpdate reports whether the version under review has not been approved anywhere yet.
func (r *Review) IsUpdate() bool { return r.record.Pending != nil }

// locate finds the programs and paths that the plugin names, as they are now.
func (r *Review) locate(p *plugin.Plugin, asked capability.Set) {
	version := *p.Version
	version.Manifest, version.Programs, r.version = cmp.Or(p.Linked, version.Manifest), nil, &version
	own := slices.DeleteFunc(asked.Programs(), func(name string) bool { return !p.HasFile(name) })
	if main := p.Child(plugin.MainName); main.Kind == plugin.Main {
		own = append(own, main.Command)
	}
	for _, words := range version.Installs() {
		own = append(own, words[0])
	}
	find := func(name string, shared bool) *program.Program {
		found, err := findProgram(p, name)
		// This shell's PATH may be poorer than the first one's, and one project must not move what others run.
		if old := cmp.Or(r.Before, p).Programs[name].Path; filepath.IsAbs(old) && (err != nil || shared) {
			if again, gone := findProgram(p, old); gone == nil && !strings.HasPrefix(name, capability.Project) {
				found, err = again, nil
			}
		}
		if err == nil {
			return &found
		} else if len(p.StandIns(name)) == 0 {
			r.missing[name] = err
		}
		return nil
	}
	for _, name := range own {
		if found := find(name, !r.IsUpdate() && r.For.Workspace != "" && r.record.ApprovedBeyond(r.For.Project)); found != nil {
			nilmap.Set(&version.Programs, name, *found)
		}
	}
	for _, c := range asked {
		var found *program.Program
		if name, ok := c.Program(); ok {
			found = find(name, false)
		}
		r.grants[c], _ = newGrant(p, c, found) // it asks for c, or was given it
	}
}

// resolve returns the plugin as it would be in a place after an approval with these answers.
func (r *Review) resolve(answers map[capability.Capability]plugin.Grant, at project.Place) *plugin.Plugin {
	record := r.record.Clone()
	record.Approve(r.For.Project, r.version, answers)
	facts := r.state.Facts(record, r.version, at)
	facts.Linked, facts.Trial = nil, true // what is tried is what was reviewed
	return plugin.Resolve(record, r.version, facts)
}

// isOpen reports whether a capability is for the person to decide now.
func (r *Review) isOpen(p *plugin.Plugin, c capability.Capability) bool {
	before := r.Before
	switch name, isProgram := c.Program(); {
	case before == nil || p.Answer(c).Decision == "" || !before.Manifest.Allow.With(before.Added...).Has(c):
		return true
	case p.Answer(c).Decision == plugin.Refused:
		return !r.IsUpdate() // approving the same version again is how one reconsiders
	case isProgram:
		return !p.Grants.Has(c) || r.missing[name] != nil && before.Programs[name].Path != "" || !r.Plugin.Programs[name].Equal(before.Programs[name])
	}
	return r.Plugin.Targets[c] != before.Targets[c]
}

func (r *Review) question(p *plugin.Plugin, c capability.Capability, proposed bool) plugin.Question {
	q := Question(r.Plugin, c)
	q.Refused = p.Answer(c).Decision == plugin.Refused
	if name, ok := c.Program(); ok && r.missing[name] != nil {
		q.Details = append(q.Details, r.missing[name].Error())
	}
	if proposed && !p.Manifest.Allow.Has(c) {
		q.Details = append(q.Details, "one of its settings names that path")
	}
	if err := checkGrantable(r.state, c, r.For); err != nil {
		q.Details = append(q.Details, err.Error())
	}
	if c.IsNetwork() {
		if warning := r.Plugin.ExposureBy(c); warning != "" {
			q.Details = append(q.Details, "with this, "+warning)
		}
	}
	return q
}

// consequences say what the approval does beyond its answers.
func (r *Review) consequences() (notes []string) {
	served, v := r.record.Approved, r.version
	if _, err := os.Stat(r.Plugin.DataDir); served == nil && err == nil {
		return []string{fmt.Sprintf("takes over the data that was kept from an earlier plugin of this name, unless you first run `paddock data delete %s`", r.record.ID)}
	} else if served == nil || !r.IsUpdate() {
		return nil
	}
	if served.Source == "" && served.Origin() != v.Origin() {
		notes = append(notes, "takes over the grants, secrets and data of `"+served.Origin()+"`, which it replaces")
	}
	if r.For.Workspace != "" && r.record.ApprovedBeyond(r.For.Project) {
		notes = append(notes, "replaces the approved version in every project, although the grants that you give now apply only to this one")
	}
	for _, d := range r.Plugin.Record.Decisions {
		for _, c := range slices.Sorted(maps.Keys(d.Grants)) {
			if g := d.Grants[c]; g.NoWorkspace && g.Decision != plugin.Refused && r.Plugin.SeesWorkspace() {
				where, command := "other projects", []string{"paddock", "grant", r.Name, string(c)}
				if d.Scope != project.Everywhere {
					where, command = d.Scope.String(), append(command, "--workspace", d.Scope.String())
				}
				notes = append(notes, fmt.Sprintf("loses %s in %s, since that would now read the workspace; `%s` grants it again", c, where, plugin.ShellLine(command...)))
			}
		}
	}
	return notes
}

// findProgram looks in the package first. What lies there is recorded relative to it.
func findProgram(p *plugin.Plugin, name string) (program.Program, error) {
	if !p.HasFile(name) {
		if name = absoluteAt(name, p.Place); strings.Contains(name, "/") && !filepath.IsAbs(name) {
			return program.Program{}, errNotInPackage(name)
		}
		return state.FinderIn(cmp.Or(p.Workspace, ".")).Find(name)
	}
	found, err := newFinder().Find(filepath.Join(p.Dir, name))
	// A package is its own tree, even where it lies within something larger.
	ofPackage := func(path string) bool { return paths.Within(path, p.Dir) || paths.Within(p.Dir, path) }
	found.Path = name
	found.Trees = slices.DeleteFunc(found.Trees, ofPackage)
	found.PathDirs = slices.DeleteFunc(found.PathDirs, ofPackage)
	return found, err
}

func errNotInPackage(name string) error {
	if slices.ContainsFunc(strings.Split(name, "/"), tree.NamedAsEnvironment) {
		return fmt.Errorf("the package has no file %s, because virtual environments are left out of packages; create it in [setup], or install with --link", name)
	}
	return fmt.Errorf("the package has no file %s", name)
}
