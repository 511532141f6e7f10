package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

// A SecretSource returns the value of a plugin's secret, or nothing if it has none. That of a file is its content.
type SecretSource func(plugin, key string, isFile bool) ([]byte, error)

// Apply mends differences, which a person has agreed to. A plugin is approved only if its code and what it offers are
// the set's. One that fails does not hold up the others.
func (s *Set) Apply(ctx context.Context, differences []Difference, secret SecretSource) error {
	here, _, err := current(ctx, s.state, s.here)
	if err != nil {
		return err
	}
	for _, want := range s.Plugins {
		if slices.ContainsFunc(differences, func(d Difference) bool { return d.Plugin == want.Name }) {
			have, _ := here.plugin(want.Name)
			if failure := s.reproduce(ctx, want, have, secret); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", want.Name, failure))
			}
		}
	}
	for _, d := range differences {
		switch i := slices.IndexFunc(s.Profiles, func(p plugin.Profile) bool { return p.Name == d.Profile }); {
		case d.Extra && d.Plugin != "":
			have, _ := here.plugin(d.Plugin)
			err = errors.Join(err, s.prune(ctx, have))
		case d.Extra:
			err = errors.Join(err, ops.DeleteProfile(ctx, s.state, d.Profile))
		case i >= 0:
			err = errors.Join(err, ops.RestoreProfile(ctx, s.state, s.Profiles[i]))
		}
	}
	return err
}

// prune uninstalls a plugin, unless other projects use it that the set has no say in.
func (s *Set) prune(ctx context.Context, have Plugin) error {
	if have.shared && (s.limited || have.ThisWorkspace) {
		return ops.Withdraw(ctx, s.state, have.Name, s.here)
	}
	return ops.Uninstall(ctx, s.state, have.Name, true)
}

func (s *Set) reproduce(ctx context.Context, want, have Plugin, secret SecretSource) error {
	var scope project.Place
	if s.limited || want.ThisWorkspace || have.ThisWorkspace || want.inProject || s.belongsToOthers(ctx, want.Name) {
		if scope = s.here; scope.Workspace == "" {
			return errors.New("it is for one project; run this there, or pass --workspace")
		}
	}
	if err := s.install(ctx, want, have, scope); err != nil {
		return err
	} else if err := s.configure(ctx, want, scope, secret); err != nil {
		return err
	}
	// What is to be off goes off before anything is served.
	if err := s.setSwitches(ctx, want, scope, false); err != nil {
		return err
	} else if err := s.approve(ctx, want, scope); err != nil {
		return err
	}
	return s.setSwitches(ctx, want, scope, true)
}

// belongsToOthers reports whether a plugin is installed for other projects, and not for all.
func (s *Set) belongsToOthers(ctx context.Context, name string) bool {
	record, err := s.state.Record(ctx, name)
	return err == nil && record.ApprovedBeyond(s.here.Project) && !slices.Contains(record.Scopes(), project.Everywhere)
}

// setSwitches switches off what the file does not have on. With approved, it also switches on what the file has.
func (s *Set) setSwitches(ctx context.Context, want Plugin, scope project.Place, approved bool) error {
	p, err := s.state.Plugin(ctx, want.Name, scope)
	if err != nil {
		return err
	}
	for _, c := range p.Grants {
		if !want.Grants.Has(ops.AbsoluteGrant(c, s.here)) {
			_, failure := ops.Adjust(ctx, s.state, want.Name, ops.Adjustment{For: scope, Revoke: capability.Set{c}})
			err = errors.Join(err, failure)
		}
	}
	if p.Enabled == want.Disabled && (want.Disabled || approved) {
		err = errors.Join(err, ops.SetEnabled(ctx, s.state, want.Name, scope, !want.Disabled))
	}
	for _, tool := range slices.AppendSeq(slices.Clone(want.DisabledTools), maps.Keys(p.DisabledTools)) {
		// A tool that only the new version has is unknown until that is approved.
		if off := slices.Contains(want.DisabledTools, tool); off != p.DisabledTools[tool] && (approved || off && !p.Approved) {
			_, failure := ops.SetToolEnabled(ctx, s.state, want.Name, scope, tool, !off)
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (s *Set) install(ctx context.Context, want, have Plugin, scope project.Place) error {
	// A version that waits would be the one approved, so it is replaced too.
	if p, err := s.state.Newest(ctx, want.Name, project.Place{}); err == nil && p.Record.Pending == nil && want.sameCode(have) && s.verify(ctx, want.Name) == nil {
		return nil
	}
	options := ops.InstallOptions{Name: want.Name, Link: want.Linked, For: scope, Update: have.Name != "", Exact: want.Server != nil}
	if want.Server != nil {
		if !s.limited && !want.ThisWorkspace && !have.ThisWorkspace && have.Name != "" && !s.belongsToOthers(ctx, want.Name) {
			options.For = project.Place{} // the file and this machine agree that its command is for all projects
		}
		return ops.AddAsIs(ctx, s.state, ops.InProject(want.Server, scope), want.Source, options)
	}
	candidate, err := s.fetch(ctx, want, options)
	if err != nil {
		return err
	}
	defer candidate.Close()
	if candidate.Version.Hash != want.Hash {
		return fmt.Errorf("the code at %s is not the code that was exported; fetch that version, or export again", want.location())
	}
	_, err = candidate.Commit(ctx)
	return err
}

func (s *Set) configure(ctx context.Context, want Plugin, scope project.Place, secret SecretSource) error {
	p, err := s.state.Newest(ctx, want.Name, scope)
	if err != nil {
		return err
	}
	set := func(key, value, was string) {
		if value != was && value == "" {
			err = errors.Join(err, ops.Configure(ctx, s.state, want.Name, scope, key))
		} else if value != was {
			err = errors.Join(err, ops.Configure(ctx, s.state, want.Name, scope, key, value))
		}
	}
	for _, key := range keysOf(want.Settings, p.Overrides.Settings) {
		set(key, want.Settings[key], p.Overrides.Settings[key])
	}
	for _, key := range manifest.LimitKeys() {
		set(key, limit(want.Limits, key), limit(p.Overrides.Limits, key))
	}
	for _, key := range want.Secrets {
		isFile := slices.Contains(want.SecretFiles, key)
		hosts, stated := want.SecretHosts[key]
		change := plugin.SecretChange{File: isFile, Hosts: hosts}
		had, has := p.Record.Secrets[key]
		if had.Held || len(had.Hosts) > 0 { // a file never changes where the person lets a stored secret go
			change.Hosts = nil
		}
		var failure error
		if !has || had.File != isFile {
			var value []byte
			value, failure = secret(want.Name, key, isFile)
			change.Value, change.Held = string(value), !has && stated && len(hosts) == 0
		}
		if failure == nil && (change.Value != "" || has && len(change.Hosts) > 0) {
			_, failure = ops.Adjust(ctx, s.state, want.Name, ops.Adjustment{Secrets: map[string]*plugin.SecretChange{key: &change}, BeforeApproval: true})
		}
		err = errors.Join(err, failure)
	}
	return err
}

// limit returns a limit as it is typed, or nothing if it is not set.
func limit(limits manifest.Limits, key string) string {
	if value, _ := limits.Get(key); value != 0 {
		return fmt.Sprint(value)
	}
	return ""
}

// approve answers an approval with what the file says. Format 1 holds what was listed in an empty workspace.
func (s *Set) approve(ctx context.Context, want Plugin, scope project.Place) error {
	return ops.Approve(ctx, s.state, ops.Request{Name: want.Name, For: scope, Here: s.here, NoWorkspace: s.Format == 1}, func(step ops.Step) (err error) {
		switch step := step.(type) {
		case *ops.Build:
			_, err = step.Run(ctx, ops.BuildOptions{Locks: want.localLocks()})
		case *ops.Review:
			step.Granted = want.Grants
		case *ops.Trial:
			err = cmp.Or(step.Failure, want.checkOffers(step))
		}
		return err
	})
}

func (p Plugin) checkOffers(trial *ops.Trial) error {
	offered := map[string]mcpbridge.Definitions{}
	for _, listing := range trial.Listings {
		if trial.Plugin.Pins(listing.Child) {
			offered[listing.Child.Name] = listing.Definitions
		}
	}
	if ways := p.offerChanges(offered); len(ways) > 0 {
		return fmt.Errorf("it was not approved, since it does not offer what was exported (%s); install the same version of its program, "+
			"or run `paddock approve %s` to review what it offers", strings.Join(ways, ", "), p.Name)
	}
	return nil
}
