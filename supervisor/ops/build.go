package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest/tree"
	"paddock/supervisor/ops/build"
	"paddock/supervisor/store"
)

// A Build is the step between installing a version and reviewing it: what its
// npx and uv commands would fetch is installed once, and its [setup] is run.
// That runs a stranger's code, confined, so a person agrees to it first.
type Build struct {
	Plugin *Plugin  `json:"-"`
	Steps  []string `json:"steps"` // each follows "It will"
	Hosts  []string `json:"hosts"` // all that it can reach; "any" is every host
	// Beyond are those of Hosts that the package asks for, and are not the person's own registries.
	Beyond []string `json:"beyond,omitempty"`
	Paths  []string `json:"paths,omitempty"` // what it reads of the person's files

	state *State
	plan  build.Plan
}

// BuildOptions say how a build runs.
type BuildOptions struct {
	Locks map[string]string // from [Plugin.Locks], to install the very same packages
	Hosts []string          // what it may reach beyond its own, from [ParseHosts]
	// Progress, if there is one, hears each step as it begins.
	Progress func(step string)
}

// PlanBuild returns what must be built before a plugin's newest version can be reviewed, or nil if nothing must.
func (s *State) PlanBuild(ctx context.Context, name string) (*Build, error) {
	p, err := s.Newest(ctx, name)
	if err != nil {
		return nil, err
	}
	plan, err := planFor(p.Version)
	if err != nil || plan.Empty() {
		return nil, err
	}
	if p.Untrusted != nil {
		return nil, fmt.Errorf("%s %w", name, p.Untrusted)
	}
	network := plan.Network(person())
	b := &Build{Plugin: p, Hosts: network.Hosts, state: s, plan: plan}
	for _, install := range plan.Installs {
		b.Steps = append(b.Steps, fmt.Sprintf("install %s from %s, once, and start offline from then on", install.What(), install.Ecosystem))
		b.Beyond = append(b.Beyond, install.Hosts...)
	}
	if plan.Setup != nil {
		b.Steps, b.Beyond = append(b.Steps, "run its setup: "+setupLine(plan.Setup)), append(b.Beyond, plan.Setup.Network.Hosts...)
	}
	if network.Any {
		b.Hosts, b.Beyond = append(b.Hosts, "any"), append(b.Beyond, "any")
	}
	if p.IsAdded() { // only the person's own command may name their files
		b.Paths = plan.Paths()
	}
	return b, nil
}

// planFor returns what is left to build of a version. A linked folder is its author's to build.
func planFor(v *store.Version) (build.Plan, error) {
	if v.Build != nil {
		return build.Plan{}, nil
	}
	plan, err := build.For(v.Manifest)
	if err != nil || !v.Linked {
		return plan, err
	}
	if len(plan.Installs) > 0 {
		err = fmt.Errorf("a linked folder cannot have %s installed for it; install it without --link", plan.Installs[0].What())
	}
	return build.Plan{}, err
}

func person() build.Person { return build.Person{Home: UserHome(), Environ: os.Environ()} }

// Run builds the version, and hashes the product with its package. It returns
// the newest version, which is the approved one if the build changed nothing.
func (b *Build) Run(ctx context.Context, options BuildOptions) (*Plugin, error) {
	s, p := b.state, b.Plugin
	area, err := s.stage()
	if err != nil {
		return nil, err
	}
	defer area.Release()
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	built := *p.Version
	if built.Build, err = b.make(ctx, area, options); err == nil {
		options.Progress("hashing the result")
		built.Hash, err = tree.Seal(ctx, area.files())
	}
	if err != nil {
		return nil, fmt.Errorf("%s was not built: %w", p.Name, err)
	}
	intact, same := s.verify(ctx, p.Name, &built) == nil, s.sameBuild(ctx, p.Record.Approved, &built, area.files())
	err = s.edit(ctx, p.Name, func(e *edit) error {
		if e.Pending == nil || e.Pending.ID != built.ID || !sameManifest(e.Pending.Manifest, built.Manifest) {
			return fmt.Errorf("%s was changed while it was built; run `paddock approve %[1]s` again", p.Name)
		}
		if same {
			e.Pending = nil
			return nil
		}
		e.Pending = &built
		e.audit(store.Everywhere, "built", strings.Join(append(slices.Clone(built.Build.Packages), built.Hash), " "))
		return s.shelve(area, built.Hash, intact)
	})
	if err != nil {
		return nil, err
	}
	s.dropUnusedPackages(ctx)
	return s.Newest(ctx, p.Name)
}

func (b *Build) make(ctx context.Context, area staging, options BuildOptions) (*store.Build, error) {
	if err := copyForBuilding(ctx, b.Plugin, area.files()); err != nil {
		return nil, err
	}
	protected := b.state.site().Protected
	site := build.Site{
		Person: person(), Finder: newFinder(), Package: area.files(), Scratch: filepath.Join(area.Dir, "scratch"),
		Hidden: protected.Hidden, Frozen: protected.Frozen, Hosts: options.Hosts, Locks: options.Locks, Progress: options.Progress,
	}
	for _, path := range b.Paths {
		site.Read = append(site.Read, realPrefix(path))
	}
	product, err := b.plan.Run(ctx, site)
	return &store.Build{From: b.Plugin.Version.Hash, Commands: product.Commands, Packages: product.Packages}, err
}

func copyForBuilding(ctx context.Context, p *Plugin, to string) error {
	if p.Dir == "" {
		return os.Mkdir(to, 0o755)
	}
	hash, err := tree.Copy(ctx, p.Dir, to)
	if err == nil && hash != p.Version.Hash {
		err = errors.New("its files have changed since they were installed; install it again")
	}
	return cmp.Or(err, tree.Unseal(to))
}

// sameBuild goes by the lock files, because two installs of the same packages may differ in their bytes.
func (s *State) sameBuild(ctx context.Context, approved, built *store.Version, dir string) bool {
	if approved == nil || approved.Build == nil || !sameSource(approved, built) || s.verify(ctx, "", approved) != nil {
		return false
	}
	before, beforeErr := locks(approved, s.packageDir(approved))
	after, afterErr := locks(built, dir)
	return beforeErr == nil && afterErr == nil && maps.Equal(before, after)
}

// Locks returns the lock files of what was installed for the plugin, by name.
// They hold no credential and name no registry. It is nil if nothing was.
func (p *Plugin) Locks() (map[string]string, error) { return locks(p.Version, p.Dir) }

func locks(v *store.Version, dir string) (map[string]string, error) {
	if v.Build == nil || len(v.Build.Commands) == 0 {
		return nil, nil
	}
	return build.Locks(dir, slices.Collect(maps.Keys(v.Build.Commands)))
}
