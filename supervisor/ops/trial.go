package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"paddock/capability"
	"paddock/manifest/scan"
	"paddock/mcpbridge"
	"paddock/supervisor/definitions"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/runner"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// A Trial is the last step of an approval: what the plugin offers when it runs with the capabilities that the person chose.
type Trial struct {
	Plugin   *plugin.Plugin
	Listings []Listing
	// Failure says why it cannot be approved with these grants, if that is so.
	Failure error

	review  *Review
	answers map[capability.Capability]plugin.Grant
}

// A Listing is what one child listed when it was started to see.
type Listing struct {
	runner.Result
	// Changes is how that, with the tools that the manifest declares, differs from what was accepted.
	Changes []definitions.Change
	// Alarming are the changes that [Adjust] has left for an approval.
	Alarming []definitions.Change
}

// Next starts the plugin once with what was granted. The step that it returns is a [*Trial].
func (r *Review) Next(ctx context.Context) (Step, error) {
	if r.Unwatched {
		if alarms, err := r.newAlarms(ctx); err != nil || len(alarms) > 0 {
			return nil, cmp.Or(err, error(&AlarmError{r.Name, alarms, true}))
		}
	}
	t := &Trial{review: r, answers: map[capability.Capability]plugin.Grant{}}
	for _, q := range r.Questions {
		t.answers[q.Capability] = plugin.Grant{Decision: plugin.Refused}
	}
	for _, c := range r.Granted {
		c = relativeGrant(r.Plugin, c)
		if _, open := t.answers[c]; !open && r.Before != nil && r.Before.Grants.Has(c) {
			continue // granting it again would undo what single projects have decided since
		} else if _, asked := r.grants[c]; asked && r.Plugin.Denies(c) != "" {
			continue // the review has said so
		}
		g, asked := r.grants[c]
		if !asked {
			var err error
			if g, err = prepareGrant(r.state, r.Plugin, c); err != nil {
				return nil, err
			}
		}
		t.answers[c] = g
	}
	at, err := r.trialPlace(ctx)
	if err != nil {
		return nil, err
	}
	if t.Plugin = r.resolve(t.answers, at); r.For.Workspace == "" && (t.Plugin.Off != "" || narrowed(t.Plugin, r.resolve(t.answers, r.For))) {
		t.Plugin = r.resolve(t.answers, r.For)
	}
	if r.NoWorkspace {
		at = t.Plugin.Place
		at.Workspace = ""
		t.Plugin = r.resolve(t.answers, at)
	}
	if err := t.Plugin.CheckSettings(); err != nil {
		return nil, fmt.Errorf("%s cannot start yet: %w", r.Name, err)
	}
	if t.Listings, err = probe(ctx, r.state, t.Plugin, !r.IsUpdate() || r.hasLogin); err != nil {
		return nil, err
	}
	return t, t.compare(ctx)
}

// narrowed reports whether a project has refused something that the plugin has elsewhere.
func narrowed(here, everywhere *plugin.Plugin) bool {
	return len(everywhere.Grants.Without(here.Grants...)) > 0
}

// trialPlace chooses a workspace in which definitions are held, so that approving clears them, or else the person's own.
func (r *Review) trialPlace(ctx context.Context) (project.Place, error) {
	usual := r.For
	if usual.Workspace == "" {
		usual = r.Here
	}
	held, err := HeldIn(ctx, r.state, r.Name, r.For)
	if r.IsUpdate() || len(held) == 0 || slices.ContainsFunc(held, func(at project.Place) bool { return at.Workspace == usual.Workspace }) {
		return usual, err
	}
	return held[0], err
}

// HeldIn returns the workspaces in which a plugin has definitions that wait for approval: those of one project, or all.
func HeldIn(ctx context.Context, s *state.State, name string, within project.Place) (held []project.Place, _ error) {
	recordings, err := store.Get(ctx, s.Store, func(tx *store.Tx) ([]plugin.Recording, error) {
		record, err := tx.Plugin(name)
		if err != nil {
			return nil, err
		}
		return tx.AllRecordings(name, record.Current().ID)
	})
	for _, seen := range recordings {
		at, gone := state.NamedPlace(seen.Workspace)
		known := slices.ContainsFunc(held, func(other project.Place) bool { return other.Workspace == at.Workspace })
		if seen.Accepted || known || gone != nil || within.Workspace != "" && at.Project != within.Project {
			continue
		}
		if p, err := s.Plugin(ctx, name, at); err == nil && p.Off == "" && len(p.Held(p.Child(seen.Child))) > 0 {
			held = append(held, at)
		}
	}
	return held, err
}

// probe starts a trial's children. Only a version that has been approved before gets the plugin's own HOMEs.
func probe(ctx context.Context, s *state.State, p *plugin.Plugin, ownData bool) (listings []Listing, _ error) {
	work, err := s.NewWorkFolder()
	if err != nil {
		return nil, err
	}
	defer work.Release()
	facts := p.Facts
	facts.Recordings, err = store.Get(ctx, s.Store, func(tx *store.Tx) ([]plugin.Recording, error) { return tx.AllRecordings(p.Name, p.Version.ID) })
	if err != nil {
		return nil, err
	}
	if facts.Trial = true; !ownData {
		facts.DataDir = filepath.Join(work.Dir, "data")
	}
	for _, result := range runner.Probe(ctx, s, plugin.Resolve(p.Record, p.Version, facts), work) {
		listings = append(listings, Listing{Result: result})
	}
	return listings, ctx.Err()
}

// compare works out each listing's changes, and whether the trial failed: no child works, or an update loses one that did.
func (t *Trial) compare(ctx context.Context) error {
	r, p := t.review, t.Plugin
	before, err := r.state.Plugin(ctx, r.Name, p.Place)
	if err != nil {
		return err
	}
	var failures []error
	regressed := false
	for i := range t.Listings {
		listing := &t.Listings[i]
		child := listing.Child
		listing.Err = cmp.Or(r.missing[p.Installed(child).Command], listing.Err)
		for _, tool := range p.RunTools() {
			if err := r.missing[tool.Run[0]]; child.Kind == plugin.Run && err != nil {
				listing.Child, listing.Err = plugin.RunChild(tool), err
			}
		}
		var accepted mcpbridge.Definitions
		if old := before.Child(child.Name); r.Before != nil && old.Name != "" {
			accepted = before.Accepted(old)
			regressed = regressed || listing.Err != nil && r.IsUpdate() && !before.AcceptedAt(old).IsZero()
		}
		if listing.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", p.Title(child.Name), listing.Err))
		} else {
			listing.Changes = p.Changes(child, accepted, listing.Definitions)
			if !child.Lists {
				listing.Definitions = p.Declared(child, listing.Definitions)
			}
		}
	}
	if regressed || len(failures) > 0 && len(failures) == len(t.Listings) {
		t.Failure = fmt.Errorf("%s was not approved, because it did not start:\n%w", p.Name, errors.Join(failures...))
	}
	return nil
}

// Findings scans the definitions that agents would newly read.
func (t *Trial) Findings() (findings scan.Findings) {
	for _, listing := range t.Listings {
		findings = append(findings, listing.Findings()...)
	}
	return findings
}

// For returns the project that the approval is for. The zero value is all.
func (t *Trial) For() project.Place { return t.review.For }

// Next saves the approval, in one transaction. From here on the version is served.
func (t *Trial) Next(ctx context.Context) (Step, error) {
	r := t.review
	if t.Failure != nil {
		return nil, t.Failure
	} else if alarms := t.Findings().Alarms(); r.Unwatched && len(alarms) > 0 {
		return nil, &AlarmError{r.Name, alarms, false}
	}
	err := change(ctx, r.state, r.Name, func(e *edit) error {
		if e.Newest().ID != r.version.ID {
			return fmt.Errorf("%s was replaced while you read about it; run `paddock approve %[1]s` again", r.Name)
		}
		version := *r.version
		version.ApprovedAt = time.Now()
		e.Approve(r.For.Project, &version, t.answers)
		e.audit(r.For.Project, "approved", version.Hash)
		for _, c := range slices.Sorted(maps.Keys(t.answers)) {
			e.auditGrant(r.For.Project, c, t.answers[c])
		}
		_, err := e.tx.ForgetKept(e.ID) // it has taken that data over
		return cmp.Or(err, e.accept(t.Plugin, t.Listings, false))
	})
	if err == nil {
		r.state.DropUnusedPackages(ctx)
	}
	return nil, err
}

// accept records the listings of the children that answered. keepHeld leaves what is held in this workspace on record.
func (e *edit) accept(p *plugin.Plugin, listings []Listing, keepHeld bool) error {
	known, err := e.tx.AllRecordings(e.Name, p.Version.ID)
	p = p.WithRecordings(known)
	for _, listing := range listings {
		if listing.Err != nil || !listing.Child.Lists {
			continue
		}
		// Other workspaces keep what they have accepted or hold, unless it is the same.
		outdated := func(old plugin.Recording) bool {
			here := old.Workspace == p.Workspace || old.Workspace == ""
			if len(definitions.Diff(old.Definitions, listing.Definitions)) == 0 || !p.Pins(listing.Child) {
				return true
			} else if old.Accepted {
				return here
			}
			return here && !keepHeld || len(p.Unaccepted(listing.Child, old.Definitions)) == 0
		}
		for _, old := range known {
			if old.Child == listing.Child.Name && outdated(old) {
				err = errors.Join(err, e.tx.DeleteRecording(old))
			}
		}
		err = errors.Join(err, e.tx.PutRecording(plugin.Recording{
			Plugin: e.Name, Version: p.Version.ID, Child: listing.Child.Name, Workspace: p.Workspace, Accepted: true, Time: time.Now(), Definitions: listing.Definitions,
		}))
	}
	return err
}

// reprobe records again what a plugin lists, after a change of its grants or settings. Definitions that were already
// waiting for approval go on waiting, as do those that raise an alarm, and a child that fails keeps its record.
func reprobe(ctx context.Context, s *state.State, name string, at, here project.Place) ([]Listing, error) {
	p, err := s.Plugin(ctx, name, here)
	if err != nil || p.Off != "" || at.Workspace != "" {
		p, err = approvedSomewhere(ctx, s, name, at)
	}
	if err != nil || !p.Approved || p.CheckSettings() != nil {
		return nil, err
	}
	listings, err := probe(ctx, s, p, true)
	if listings = slices.DeleteFunc(listings, func(l Listing) bool { return l.Child.Kind == plugin.Run }); len(listings) == 0 || err != nil {
		return nil, err
	}
	return listings, change(ctx, s, name, func(e *edit) error {
		if e.Approved == nil || e.Approved.ID != p.Version.ID {
			return nil // the approval that came in between has recorded its own
		}
		known, err := e.tx.AllRecordings(name, p.Version.ID)
		for i := range listings {
			listings[i].keepHeld(p, known)
		}
		return cmp.Or(err, e.accept(p, listings, true))
	})
}

// keepHeld takes out of a listing what is alarming, or held in any workspace.
func (l *Listing) keepHeld(p *plugin.Plugin, known []plugin.Recording) {
	if l.Err != nil {
		return
	}
	for _, seen := range known {
		if seen.Child == l.Child.Name {
			l.Definitions = definitions.Undo(l.Definitions, p.Unaccepted(l.Child, seen.Definitions))
		}
	}
	l.Alarming = slices.DeleteFunc(p.Unaccepted(l.Child, l.Definitions), func(c definitions.Change) bool { return len(findingsIn(c).Alarms()) == 0 })
	l.Definitions = definitions.Undo(l.Definitions, l.Alarming)
	l.Changes = p.Changes(l.Child, p.Accepted(l.Child), l.Definitions)
}
