package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

// A Plugin is one version of an installed plugin as it stands in one
// workspace. It is a snapshot, and is not changed once it is returned.
type Plugin struct {
	policy.Plugin
	Record    *store.Plugin
	Version   *store.Version
	Workspace string

	Approved      bool
	Enabled       bool
	DisabledTools map[string]bool
	Secrets       []string // their values, for masking
	// Problem says what is wrong with a linked manifest or a secret. The plugin stands without them.
	Problem error
	// Untrusted says why its module may not run. The text follows the plugin's name.
	Untrusted error

	decisions map[capability.Capability]store.Decision
	offers    map[string]recorded // by child
	part      part                // what a profile keeps of it
}

// Plugin returns the approved version of a plugin, or else the one that waits for approval.
func (s *State) Plugin(ctx context.Context, name, workspace string) (p *Plugin, err error) {
	err = s.Store.Read(ctx, func(tx *store.Tx) error {
		record, err := tx.Plugin(name)
		if err != nil {
			return err
		}
		p = s.resolve(record, record.Current(), workspace)
		return p.loadOffers(tx)
	})
	return p, err
}

// Newest returns the version of a plugin that was installed last, as it stands in all workspaces.
func (s *State) Newest(ctx context.Context, name string) (*Plugin, error) {
	record, err := store.Get(ctx, s.Store, func(tx *store.Tx) (*store.Plugin, error) { return tx.Plugin(name) })
	if err != nil {
		return nil, err
	}
	return s.resolve(record, record.Newest(), store.Everywhere), nil
}

// A Selection chooses among the plugins that are served. A field that is left out lets all through.
type Selection struct{ Plugin, Profile string }

// records reads no more of them than may be chosen.
func (chosen Selection) records(tx *store.Tx, profile store.Profile) ([]*store.Plugin, error) {
	switch {
	case chosen.Plugin != "":
		return tx.PluginsNamed([]string{chosen.Plugin})
	case !profile.Everything:
		return tx.PluginsNamed(slices.Collect(maps.Keys(profile.Plugins)))
	}
	return tx.Plugins()
}

// profile returns one that holds everything if none is chosen, and nothing if the chosen one has been deleted.
func (chosen Selection) profile(tx *store.Tx) (store.Profile, error) {
	if chosen.Profile == "" {
		return store.Profile{Everything: true}, nil
	}
	profile, err := tx.Profile(chosen.Profile)
	if errors.Is(err, store.ErrNoProfile) {
		return store.Profile{}, nil
	}
	return profile, err
}

// Served returns the chosen plugins that are approved and enabled in a workspace, as their profile leaves them.
func (s *State) Served(ctx context.Context, workspace string, chosen Selection) (served []*Plugin, err error) {
	err = s.Store.Read(ctx, func(tx *store.Tx) error {
		profile, err := chosen.profile(tx)
		if err != nil {
			return err
		}
		records, err := chosen.records(tx, profile)
		if err != nil {
			return err
		}
		for _, record := range records {
			if scope := effectiveScope(record, workspace); record.Approved == nil || !scope.Approved || !*scope.Enabled {
				continue
			}
			served = append(served, s.resolve(record, record.Approved, workspace))
		}
		if err = loadOffers(tx, workspace, served...); err == nil && chosen.Profile != "" {
			served = narrow(served, profile)
		}
		return err
	})
	return served, err
}

// effectiveScope lays a workspace's own decisions over those for all.
func effectiveScope(record *store.Plugin, workspace string) store.Scope {
	scope := store.Scope{Enabled: new(true), Grants: map[capability.Capability]store.Decision{}, Tools: map[string]bool{}}
	for _, layer := range []*store.Scope{record.Scopes[store.Everywhere], record.Scopes[workspace]} {
		if layer != nil {
			scope.Approved = scope.Approved || layer.Approved
			scope.Enabled = cmp.Or(layer.Enabled, scope.Enabled)
			maps.Copy(scope.Grants, layer.Grants)
			maps.Copy(scope.Tools, layer.Tools)
		}
	}
	return scope
}

func (s *State) resolve(record *store.Plugin, version *store.Version, workspace string) *Plugin {
	scope := effectiveScope(record, workspace)
	dir := s.packageDir(version)
	p := &Plugin{
		Plugin: policy.Plugin{
			Name: record.Name, Manifest: version.Manifest,
			Dir: dir, Files: os.DirFS(dir), DataDir: s.path(dataDir, record.ID), CodeDir: s.path(compiledDir, record.ID),
			Paths: record.Paths, Programs: version.Programs, Installs: version.Installs(),
			Limits: overlayLimits(version.Manifest.Limits, record.Limits),
		},
		Record: record, Version: version, Workspace: workspace,
		Approved: scope.Approved && version == record.Approved, Enabled: *scope.Enabled,
		DisabledTools: map[string]bool{},
	}
	if version.Linked {
		p.followLink()
	}
	for tool, enabled := range scope.Tools {
		if !enabled {
			p.DisabledTools[tool] = true
		}
	}
	p.Untrusted = s.checkSigner(p)
	p.decide(scope.Grants)
	s.loadSettings(p)
	return p
}

// followLink reads a linked plugin's manifest as it is now. What it newly asks
// for is not granted, and its limits stay the approved ones.
func (p *Plugin) followLink() {
	current, err := manifest.Load(p.Dir)
	if err != nil {
		p.Problem = fmt.Errorf("its manifest is served as it was approved, since it cannot be read now: %w", err)
		return
	}
	p.Manifest = current
}

// decide works out the grants that follow from a person's decisions.
func (p *Plugin) decide(decisions map[capability.Capability]store.Decision) {
	p.decisions, p.Grants, p.Added = decisions, nil, nil
	for _, asked := range p.Manifest.Allow {
		if decision := decisions[asked]; decision == store.Granted || decision == store.Added {
			p.Grants = append(p.Grants, asked)
		}
	}
	for _, c := range slices.Sorted(maps.Keys(decisions)) {
		if decisions[c] == store.Added && !p.Manifest.Allow.Has(c) {
			p.Grants, p.Added = append(p.Grants, c), append(p.Added, c)
		}
	}
}

func overlayLimits(declared, operator manifest.Limits) manifest.Limits {
	return operator.Over(declared).WithDefaults()
}

// Pinned reports whether the plugin's own code is held by hash.
func (p *Plugin) Pinned() bool { return p.Version.Hash != "" }

// approvedSomewhere returns a plugin as it stands in workspace or, if it is
// not approved there, in one where it is.
func (s *State) approvedSomewhere(ctx context.Context, name, workspace string) (*Plugin, error) {
	p, err := s.Plugin(ctx, name, workspace)
	if err != nil || p.Approved || workspace != store.Everywhere {
		return p, err
	}
	for _, other := range slices.Sorted(maps.Keys(p.Record.Scopes)) {
		if p.Record.Scopes[other].Approved {
			return s.Plugin(ctx, name, other)
		}
	}
	return p, nil
}
