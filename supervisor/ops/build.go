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
	"sync"

	"paddock/manifest/tree"
	"paddock/supervisor/ops/build"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// A Build is the step of an approval that comes before the review: what its
// npx and uv commands would fetch is installed once, and its [setup] is run.
// That runs a stranger's code, confined, so a person agrees to it first.
type Build struct {
	Plugin *plugin.Plugin `json:"-"`
	Steps  []string       `json:"steps"` // each follows "It will"
	Hosts  []string       `json:"hosts"` // all that it can reach; "any" is every host
	// Beyond are those of Hosts that the package asks for, and are not the person's own registries.
	Beyond []string `json:"beyond,omitempty"`
	Paths  []string `json:"paths,omitempty"` // what it reads of the person's files

	state   *state.State
	request Request
	plan    build.Plan
	built   bool
}

// BuildOptions say how a build runs.
type BuildOptions struct {
	Locks map[string]string // from [Locks], to install the very same packages
	Hosts []string          // what it may reach beyond its own, from [ParseHosts]
	// Progress, if there is one, hears each step as it begins.
	Progress func(step string)
}

func newBuild(s *state.State, request Request, p *plugin.Plugin, plan build.Plan) *Build {
	network := plan.Network(person())
	b := &Build{Plugin: p, Hosts: network.Hosts, state: s, request: request, plan: plan}
	for _, install := range plan.Installs {
		b.Steps = append(b.Steps, fmt.Sprintf("install %s from %s, once, and start offline from then on", install.What(), install.Ecosystem))
		b.Beyond = append(b.Beyond, install.Hosts...)
	}
	if plan.Setup != nil {
		b.Steps, b.Beyond = append(b.Steps, "run its setup: "+plugin.SetupLine(plan.Setup)), append(b.Beyond, plan.Setup.Network.Hosts...)
	}
	if network.Any {
		b.Hosts, b.Beyond = append(b.Hosts, "any"), append(b.Beyond, "any")
	}
	if p.Version.IsAdded() { // only the person's own command may name their files
		b.Paths = plan.Paths()
	}
	return b
}

// AsksForHosts reports whether a package wants its build to reach more than the person's registries, which takes a grant of its own.
func (b *Build) AsksForHosts() bool { return len(b.Beyond) > 0 && !b.Plugin.Version.IsAdded() }

// Next follows [Build.Run], which is the answer to this step.
func (b *Build) Next(ctx context.Context) (Step, error) {
	if !b.built {
		return nil, fmt.Errorf("%s must be built before it is reviewed; `paddock approve %[1]s` does both", b.Plugin.Name)
	}
	return BeginApproval(ctx, b.state, b.request)
}

// planFor returns what is left to build of a version. A linked folder is its author's to build.
func planFor(v *plugin.Version) (build.Plan, error) {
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

func person() build.Person { return build.Person{Home: state.UserHome(), Environ: os.Environ()} }

// Run builds the version, and hashes the product with its package. It returns
// the newest version, which is the approved one if the build changed nothing.
func (b *Build) Run(ctx context.Context, options BuildOptions) (*plugin.Plugin, error) {
	s, p := b.state, b.Plugin
	if err := b.checkPolicy(options); err != nil {
		return nil, err
	} else if err := b.checkReady(ctx); err != nil {
		return nil, fmt.Errorf("%s was not built, since it could not start: %w", p.Name, err)
	}
	area, err := s.Stage()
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
		built.Hash, err = tree.Seal(ctx, area.Files())
	}
	if err != nil {
		return nil, fmt.Errorf("%s was not built: %w", p.Name, err)
	}
	intact, same := s.Verify(ctx, p.Name, &built) == nil, sameBuild(ctx, s, p.Record.Approved, &built, area.Files())
	addPackage := sync.OnceValue(func() error { return s.AddPackage(area, built.Hash, intact) })
	err = change(ctx, s, p.Name, func(e *edit) error {
		if e.Pending == nil || e.Pending.ID != built.ID {
			return fmt.Errorf("%s was changed while it was built; run `paddock approve %[1]s` again", p.Name)
		}
		if same {
			e.Pending = nil
			return nil
		}
		e.Pending = &built
		e.audit(project.Everywhere, "built", strings.Join(append(slices.Clone(built.Build.Packages), built.Hash), " "))
		return addPackage()
	})
	if err != nil {
		return nil, err
	}
	b.built = true
	s.DropUnusedPackages(ctx)
	return s.Newest(ctx, p.Name, project.Place{})
}

func (b *Build) make(ctx context.Context, area state.Staging, options BuildOptions) (*plugin.Build, error) {
	if err := copyForBuilding(ctx, b.Plugin, area.Files()); err != nil {
		return nil, err
	}
	protected := b.state.Site("").Protected
	site := build.Site{
		Person: person(), Finder: newFinder(), Package: area.Files(), Scratch: filepath.Join(area.Dir, "scratch"),
		Hidden: protected.Hidden, Frozen: protected.Frozen, Hosts: options.Hosts, Locks: options.Locks, Progress: options.Progress,
	}
	for _, path := range b.Paths {
		site.Read = append(site.Read, project.RealPrefix(path))
	}
	product, err := b.plan.Run(ctx, site)
	return &plugin.Build{From: b.Plugin.Version.Hash, Commands: product.Commands, Packages: product.Packages}, err
}

func copyForBuilding(ctx context.Context, p *plugin.Plugin, to string) error {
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
func sameBuild(ctx context.Context, s *state.State, approved, built *plugin.Version, dir string) bool {
	if approved == nil || approved.Build == nil || !plugin.SameSource(approved, built) || s.Verify(ctx, "", approved) != nil {
		return false
	}
	before, beforeErr := locks(approved, s.PackageDir(approved))
	after, afterErr := locks(built, dir)
	return beforeErr == nil && afterErr == nil && maps.Equal(before, after)
}

// Locks returns the lock files of what was installed for the plugin, by name.
// They hold no credential and name no registry. It is nil if nothing was.
func Locks(p *plugin.Plugin) (map[string]string, error) { return locks(p.Version, p.Dir) }

func locks(v *plugin.Version, dir string) (map[string]string, error) {
	if v.Build == nil || len(v.Build.Commands) == 0 {
		return nil, nil
	}
	return build.Locks(dir, slices.Collect(maps.Keys(v.Build.Commands)))
}
