package export

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

// A SecretSource returns the value of a plugin's secret, or nothing if it has none. That of a file is its content.
type SecretSource func(plugin, key string, isFile bool) ([]byte, error)

// Apply mends differences, which a person has agreed to. A plugin is approved only if its code and what it offers are
// the set's. One that fails does not hold up the others.
func (s *Set) Apply(ctx context.Context, differences []Difference, secret SecretSource) error {
	here, _, err := current(ctx, s.state, s.workspace)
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
		switch i := slices.IndexFunc(s.Profiles, func(p store.Profile) bool { return p.Name == d.Profile }); {
		case d.Extra && d.Plugin != "":
			err = errors.Join(err, s.state.Uninstall(ctx, d.Plugin, true))
		case d.Extra:
			err = errors.Join(err, s.state.DeleteProfile(ctx, d.Profile))
		case i >= 0:
			err = errors.Join(err, s.state.RestoreProfile(ctx, s.Profiles[i]))
		}
	}
	return err
}

func (s *Set) reproduce(ctx context.Context, want, have Plugin, secret SecretSource) error {
	scope := store.Everywhere
	if want.ThisWorkspace || have.ThisWorkspace {
		if scope = s.workspace; scope == store.Everywhere {
			return errors.New("it is for one workspace; run this there, or pass --workspace")
		}
	}
	if err := s.install(ctx, want, have, scope); err != nil {
		return err
	}
	if err := s.configure(ctx, want, secret); err != nil {
		return err
	}
	build, err := s.state.PlanBuild(ctx, want.Name)
	if build != nil {
		_, err = build.Run(ctx, ops.BuildOptions{Locks: want.localLocks()})
	}
	// What is to be off goes off before anything is served.
	if err = errors.Join(err, s.withdraw(ctx, want, have, scope)); err == nil {
		err = s.approve(ctx, want, scope)
	}
	if err != nil {
		return err
	}
	for _, tool := range keysOf(setOf(want.DisabledTools), setOf(have.DisabledTools)) {
		if off := slices.Contains(want.DisabledTools, tool); !off || have.Name != "" && !slices.Contains(have.DisabledTools, tool) {
			err = errors.Join(err, s.state.SetToolEnabled(ctx, want.Name, scope, tool, !off))
		}
	}
	if have.Disabled && !want.Disabled {
		err = errors.Join(err, s.state.SetEnabled(ctx, want.Name, scope, true))
	}
	return err
}

func setOf(names []string) (set map[string]bool) {
	for _, name := range names {
		store.Set(&set, name, true)
	}
	return set
}

func (s *Set) install(ctx context.Context, want, have Plugin, scope string) error {
	// A version that waits would be the one approved, so it is replaced too.
	if p, err := s.state.Newest(ctx, want.Name); err == nil && p.Record.Pending == nil && want.sameCode(have) && s.state.Verify(ctx, want.Name) == nil {
		return nil
	}
	options := ops.InstallOptions{Name: want.Name, Link: want.Linked, Workspace: scope, Update: have.Name != ""}
	if want.Server != nil {
		return s.state.AddAsIs(ctx, want.Server, want.Source, options)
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

func (s *Set) configure(ctx context.Context, want Plugin, secret SecretSource) error {
	p, err := s.state.Newest(ctx, want.Name)
	if err != nil {
		return err
	}
	set := func(key, value, was string) {
		if value != was && value == "" {
			err = errors.Join(err, s.state.Configure(ctx, want.Name, key))
		} else if value != was {
			err = errors.Join(err, s.state.Configure(ctx, want.Name, key, value))
		}
	}
	for _, key := range keysOf(want.Settings, p.Record.Settings) {
		set(key, want.Settings[key], p.Record.Settings[key])
	}
	for _, key := range manifest.LimitKeys() {
		set(key, limit(want.Limits, key), limit(p.Record.Limits, key))
	}
	for _, key := range want.Secrets {
		isFile := slices.Contains(want.SecretFiles, key)
		if had, has := p.Record.Secrets[key]; has && had.File == isFile {
			continue
		}
		value, failure := secret(want.Name, key, isFile)
		if failure == nil && len(value) > 0 {
			failure = s.state.SetSecret(ctx, want.Name, key, value, isFile)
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

func (s *Set) withdraw(ctx context.Context, want, have Plugin, scope string) (err error) {
	for _, c := range have.Grants.Without(want.Grants...) {
		err = errors.Join(err, s.state.Revoke(ctx, want.Name, scope, c))
	}
	if want.Disabled && !have.Disabled {
		err = errors.Join(err, s.state.SetEnabled(ctx, want.Name, scope, false))
	}
	for _, tool := range want.DisabledTools {
		if have.Name == "" {
			err = errors.Join(err, s.state.SetToolEnabled(ctx, want.Name, scope, tool, false))
		}
	}
	return err
}

func (s *Set) approve(ctx context.Context, want Plugin, scope string) error {
	p, err := s.state.Newest(ctx, want.Name)
	if err != nil {
		return err
	}
	// A program that the manifest does not name is only looked for when it is granted.
	for _, c := range want.Grants.Without(p.Manifest.Allow...) {
		if _, isProgram := c.Program(); isProgram {
			if _, err := s.state.Grant(ctx, want.Name, scope, c); err != nil {
				return err
			}
		}
	}
	review, err := s.state.Review(ctx, want.Name, scope)
	if err != nil {
		return err
	}
	trial, err := review.Try(ctx, want.Grants)
	if err != nil {
		return err
	}
	offered := map[string]mcpbridge.Offer{}
	for _, survey := range trial.Surveys {
		if trial.Plugin.Records(survey.Child) {
			offered[survey.Child.Name] = survey.Offer
		}
	}
	if ways := want.offerChanges(offered); len(ways) > 0 {
		return fmt.Errorf("it was not approved, since it does not offer what was exported (%s); install the same version of its program, "+
			"or look with `paddock approve %s`", strings.Join(ways, ", "), want.Name)
	}
	return trial.Accept(ctx)
}
