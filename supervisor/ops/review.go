package ops

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest/tree"
	"paddock/sandbox"
	"paddock/sandbox/paths"
	"paddock/sandbox/program"
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

// A Review is the first step of an approval: what a person reads and decides
// before any of a plugin's code runs. Nothing is saved until [Trial.Accept].
type Review struct {
	Plugin *Plugin // the version under review
	// Before is the version that is approved now, if there is one. Only what differs from it is asked.
	Before    *Plugin
	Notes     []string // sentences that are not capabilities, to follow the plugin's name
	Questions []Question
	// AskHosts means that its format cannot say which hosts it needs. Those that the person names go to [Review.Try].
	AskHosts bool

	state   *State
	missing map[string]error // why a program was not found, by name
}

// A Question asks for one capability.
type Question struct {
	Capability capability.Capability `json:"capability"`
	Sentence   string                `json:"sentence"`
	Details    []string              `json:"details,omitempty"`
	// Refused means that the person has refused it before, so it needs no new answer.
	Refused bool `json:"refused,omitempty"`
}

// Review begins the approval of a plugin's newest version, for one workspace or for all.
func (s *State) Review(ctx context.Context, name, workspace string) (*Review, error) {
	if err := sandbox.Available(); err != nil {
		return nil, err
	}
	r := &Review{state: s, missing: map[string]error{}}
	err := s.Store.Read(ctx, func(tx *store.Tx) error {
		record, err := tx.Plugin(name)
		if err != nil {
			return err
		}
		r.Plugin = s.resolve(record, record.Newest(), workspace)
		if record.Approved == nil || !effectiveScope(record, workspace).Approved {
			return nil
		}
		r.Before = s.asApproved(record, workspace)
		return r.Before.loadOffers(tx)
	})
	if err != nil {
		return nil, err
	}
	p := r.Plugin
	if p.Problem != nil {
		return nil, fmt.Errorf("%s: %w", name, p.Problem)
	}
	if p.Untrusted != nil {
		return nil, fmt.Errorf("%s %w", name, p.Untrusted)
	}
	if plan, err := planFor(p.Version); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if !plan.Empty() {
		return nil, fmt.Errorf("%s must be built before it is reviewed; `paddock approve %[1]s` does both", name)
	}
	if err := s.verify(ctx, name, p.Version); err != nil {
		return nil, err
	}
	p.Limits = overlayLimits(p.Manifest.Limits, p.Record.Limits)
	r.locate()
	r.Notes = p.Notes()
	if r.Before != nil {
		r.Notes = slices.DeleteFunc(r.Notes, func(note string) bool { return slices.Contains(r.Before.Notes(), note) })
	}
	r.Notes = append(r.Notes, p.replacementNotes()...)
	r.AskHosts = p.Manifest.AskHosts && r.Before == nil
	for _, c := range r.asked() {
		if r.open(c) {
			r.Questions = append(r.Questions, r.question(c))
		}
	}
	for _, l := range r.lapses(p.Record) {
		r.Notes = append(r.Notes, l.note(name))
	}
	return r, nil
}

// asApproved returns the approved version with the manifest that was approved, whatever a linked folder holds now.
func (s *State) asApproved(record *store.Plugin, workspace string) *Plugin {
	p := s.resolve(record, record.Approved, workspace)
	p.Manifest = record.Approved.Manifest
	return p
}

// replacementNotes say what approving a waiting version does to the one that is served.
func (p *Plugin) replacementNotes() (notes []string) {
	served := p.Record.Approved
	if served == nil || served == p.Version {
		return nil
	}
	if served.Source == "" && origin(served) != origin(p.Version) && served.Publisher == "" {
		notes = append(notes, "takes over the grants, secrets and data of the command that it replaces: "+origin(served))
	}
	if p.Workspace != store.Everywhere && servedBeyond(p.Record, p.Workspace) {
		notes = append(notes, "replaces the approved version in every workspace; only what you grant now is for this one alone")
	}
	return notes
}

// asked returns what the plugin asks for or was given, and the paths that its settings name.
func (r *Review) asked() capability.Set {
	proposed := slices.DeleteFunc(r.Plugin.SettingGrants(), func(c capability.Capability) bool { return r.state.checkGrantable(c) != nil })
	return r.Plugin.Manifest.Allow.With(r.Plugin.Added...).With(proposed...)
}

// locate finds the programs and paths that the plugin names, as they are now.
func (r *Review) locate() {
	p := r.Plugin
	asked := r.asked()
	names := asked.Programs()
	if len(p.Manifest.Main) > 0 && !p.Manifest.HasModule() {
		names = append(names, p.Manifest.Main[0])
	}
	for _, words := range p.Installs {
		names = append(names, words[0])
	}
	recorded := p.Programs
	if r.Before != nil {
		recorded = r.Before.Programs
	}
	p.Programs = map[string]program.Program{}
	for _, name := range names {
		found, err := p.findProgram(name)
		if old, ok := recorded[name]; err != nil && ok && filepath.IsAbs(old.Path) {
			found, err = newFinder().Find(old.Path) // this shell's PATH may be poorer than the first one's
		}
		if err == nil {
			p.Programs[name] = found
		} else if len(p.standIns(name)) == 0 {
			r.missing[name] = err
		}
	}
	p.Paths = maps.Clone(p.Paths)
	for _, c := range asked {
		if path, _, ok := c.Path(); ok {
			store.Set(&p.Paths, path, realPrefix(absolute(path)))
		}
	}
}

// findProgram looks in the package first. What lies there is recorded relative to it.
func (p *Plugin) findProgram(name string) (program.Program, error) {
	if !p.HasFile(name) {
		if strings.Contains(name, "/") && !filepath.IsAbs(name) && !strings.HasPrefix(name, "~/") {
			return program.Program{}, errNotInPackage(name)
		} else if strings.HasPrefix(name, "~/") {
			name = absolute(name)
		}
		return newFinder().Find(name)
	}
	found, err := newFinder().Find(filepath.Join(p.Dir, name))
	// A package is its own tree, even where it lies within something larger.
	ofPackage := func(path string) bool { return paths.Within(path, p.Dir) || paths.Within(p.Dir, path) }
	found.Path = name
	found.Trees = slices.DeleteFunc(found.Trees, ofPackage)
	found.PathDirs = slices.DeleteFunc(found.PathDirs, ofPackage)
	return found, err
}

// open reports whether a capability is for the person to decide now.
func (r *Review) open(c capability.Capability) bool {
	p, before := r.Plugin, r.Before
	if before == nil {
		return true
	}
	if _, decided := p.decisions[c]; !decided || !before.Manifest.Allow.With(before.Added...).Has(c) {
		return true
	}
	if !p.Grants.Has(c) {
		return p.Record.Pending == nil // approving the same version again is how one reconsiders
	}
	if name, ok := c.Program(); ok && !p.Programs[name].Equal(before.Programs[name]) {
		return true // it may be missing now
	}
	return p.meansMore(before, c)
}

func (r *Review) question(c capability.Capability) Question {
	p := r.Plugin
	q := p.Question(c)
	if name, ok := c.Program(); ok && r.missing[name] != nil {
		q.Details = append(q.Details, r.missing[name].Error())
	}
	if !p.Manifest.Allow.Has(c) && p.SettingGrants().Has(c) {
		q.Details = append(q.Details, "one of its settings names that path")
	}
	if err := r.state.checkGrantable(c); err != nil {
		q.Details = append(q.Details, err.Error())
	}
	if _, isHost := c.Host(); isHost || c == capability.NetAny {
		if exposed := p.exposedBy(c); len(exposed) > 0 {
			q.Details = append(q.Details, "with this, "+strings.Join(exposed, " and ")+" could both read your files and send them out")
		}
	}
	return q
}

// exposedBy names what could both read files and reach the network, were c its one network grant.
func (p *Plugin) exposedBy(c capability.Capability) []string {
	trial := p.Plugin
	trial.Grants = slices.DeleteFunc(p.Manifest.Allow.With(p.Added...), func(other capability.Capability) bool {
		_, isHost := other.Host()
		return other != c && (isHost || other == capability.NetAny)
	})
	trial.Added = slices.DeleteFunc(slices.Clone(p.Added), func(added capability.Capability) bool { return added != c })
	var exposed []string
	for _, child := range trial.Children() {
		if trial.Exposed(child) {
			exposed = append(exposed, p.Title(child.Name))
		}
	}
	for _, tool := range trial.RunTools() {
		if trial.Exposed(policy.RunChild(tool)) {
			exposed = append(exposed, "its tool "+tool.Name)
		}
	}
	for _, s := range trial.Manifest.On {
		if len(s.Run) > 0 && trial.Exposed(policy.RunChild(s.Tool())) {
			exposed = append(exposed, "its handler for "+s.Name)
		}
	}
	const named = 2
	if len(exposed) > named+1 {
		exposed = append(exposed[:named], fmt.Sprintf("%d more", len(exposed)-named))
	}
	return exposed
}

func errNotInPackage(name string) error {
	if slices.ContainsFunc(strings.Split(name, "/"), tree.NamedAsEnvironment) {
		return fmt.Errorf("the package has no file %s, since a virtual environment is left out of it; make that in [setup], or install with --link", name)
	}
	return fmt.Errorf("the package has no file %s", name)
}
