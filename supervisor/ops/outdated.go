package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
	"golang.org/x/sync/errgroup"

	"paddock/manifest/plain"
	"paddock/supervisor/ops/build"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// lookupsAtOnce is how many plugins are looked up together. Each may start an installer.
const lookupsAtOnce = 4

// A Freshness says whether a plugin has newer versions.
type Freshness struct {
	Name  string  `json:"name"`
	Newer []Newer `json:"newer"`
	// Unchecked says why Paddock does not update it. The text follows its name.
	Unchecked string `json:"unchecked,omitempty"`
	Problem   string `json:"problem,omitempty"` // why the lookup failed
}

// A Newer is a newer version of a plugin, or of a package that was installed for it.
type Newer struct {
	Package   string `json:"package,omitempty"` // empty for the plugin itself
	Installed string `json:"installed"`
	Newest    string `json:"newest"`
	// Pinned means that the person's command names another version, which only [InstallOptions.Pins] moves.
	Pinned bool `json:"pinned,omitempty"`
	// Waiting means that it is installed already, and waits for approval.
	Waiting bool `json:"waiting,omitempty"`
}

// Outdated looks for newer versions of each approved plugin. It changes nothing, and runs none of their code.
func Outdated(ctx context.Context, s *state.State) ([]Freshness, error) {
	records, err := store.Get(ctx, s.Store, (*store.Tx).Plugins)
	records = slices.DeleteFunc(records, func(r *plugin.Record) bool { return r.Approved == nil })
	all := make([]Freshness, len(records))
	var lookups errgroup.Group
	lookups.SetLimit(lookupsAtOnce)
	for i, record := range records {
		lookups.Go(func() error {
			f := &all[i]
			*f = Freshness{Name: record.Name, Newer: []Newer{}}
			if err := f.lookUp(ctx, s, s.Resolve(record, record.Approved, project.Place{})); err != nil {
				f.Problem = plain.Text(err.Error())
			}
			return ctx.Err()
		})
	}
	return all, cmp.Or(lookups.Wait(), err)
}

func (f *Freshness) lookUp(ctx context.Context, s *state.State, p *plugin.Plugin) error {
	v := p.Version
	switch {
	case p.Forbidden != "":
		f.Unchecked = p.Forbidden
	case v.Linked:
		f.Unchecked = "is a linked folder"
	case strings.HasPrefix(v.Source, plugin.UploadPrefix):
		f.Unchecked = "was uploaded"
	case v.IsAdded() && len(p.Remotes()) > 0:
		f.Unchecked = "is a remote server"
	case v.IsAdded() && v.Build == nil:
		f.Unchecked = "runs a program that Paddock did not install"
	case !v.IsAdded():
		if err := f.lookUpSource(ctx, s, p); err != nil || len(f.Newer) > 0 {
			return err
		}
		fallthrough
	default:
		if err := f.lookUpPackages(ctx, s, p); err != nil {
			return err
		}
	}
	if pending := p.Record.Pending; pending != nil && len(f.Newer) == 0 {
		f.Newer = append(f.Newer, Newer{Installed: release(v), Newest: release(pending), Waiting: true})
	}
	return nil
}

// lookUpSource asks a catalog. Any other source is fetched, since only its hash can tell.
func (f *Freshness) lookUpSource(ctx context.Context, s *state.State, p *plugin.Plugin) error {
	v := p.Version
	if spec, listed := strings.CutPrefix(v.Source, source.CatalogPrefix); listed {
		name, _, _ := strings.Cut(spec, "/")
		if _, found, err := s.Catalogs().Named(name); err == nil && !found {
			f.Unchecked = "comes from the catalog " + name + ", which you have removed"
			return nil
		}
		listing, err := s.Catalogs().Find(ctx, spec)
		if err == nil && isNewer(listing.Version, v.Manifest.Version) {
			f.Newer = append(f.Newer, Newer{Installed: v.Manifest.Version, Newest: listing.Version})
		}
		return err
	}
	c, err := Fetch(ctx, s, v.Source, InstallOptions{Name: p.Name})
	if err != nil {
		return err
	}
	defer c.Close()
	_, path, _ := strings.Cut(strings.Replace(v.Source, "://", "", 1), "/")
	if !plugin.SameSource(v, c.Version) {
		f.Newer = append(f.Newer, Newer{Installed: release(v), Newest: release(c.Version)})
	} else if number := v.Manifest.Version; strings.Contains(number, ".") && strings.Contains(path, number) {
		f.Unchecked = "comes from a file that is named for version " + number + "; give `paddock update " + p.Name + "` the address of a newer one"
	}
	return nil
}

func (f *Freshness) lookUpPackages(ctx context.Context, s *state.State, p *plugin.Plugin) error {
	plan, err := build.For(p.Version.Manifest)
	if err != nil || p.Version.Build == nil || len(plan.Installs) == 0 {
		return err
	} else if err := newBuild(s, Request{}, p, build.Plan{Installs: plan.Installs}).checkPolicy(BuildOptions{}); err != nil {
		return err
	}
	work, err := s.NewWorkFolder()
	if err != nil {
		return err
	}
	defer work.Release()
	protected := s.Site("").Protected
	releases, err := plan.Newest(ctx, build.Site{Person: person(), Finder: newFinder(), Scratch: work.Dir, Hidden: protected.Hidden, Frozen: protected.Frozen})
	for _, r := range releases {
		for _, installed := range p.Version.Build.Packages {
			version, found := strings.CutPrefix(strings.Replace(installed, "==", "@", 1), r.Name+"@")
			if found && isNewer(r.Version, version) && (!r.Pinned || p.Version.IsAdded()) { // a package's own pins are its author's to move
				f.Newer = append(f.Newer, Newer{Package: r.Name, Installed: version, Newest: r.Version, Pinned: r.Pinned})
			}
		}
	}
	return err
}

// isNewer takes any other version for a newer one, unless both are semantic.
func isNewer(version, than string) bool {
	a, b := "v"+strings.TrimPrefix(version, "v"), "v"+strings.TrimPrefix(than, "v")
	return a != b && (!semver.IsValid(a) || !semver.IsValid(b) || semver.Compare(a, b) > 0)
}

// release names a version, with the start of its hash since a source can change under one number.
func release(v *plugin.Version) string {
	hash := v.SourceHash()
	return cmp.Or(strings.TrimSpace(v.Manifest.Version+" "+hash[:min(len(hash), 12)]), "a command")
}

// repinned returns an added server's version with other versions of its packages, by name.
func repinned(v *plugin.Version, pins map[string]string) (*plugin.Version, error) {
	moved := &plugin.Version{Source: v.Source, Manifest: plugin.CloneAdded(v.Manifest)}
	args := slices.Clone(v.Manifest.Servers[0].Args)
	for name, version := range pins {
		r := build.Release{Name: name, Version: version}
		moved.Source, _ = r.Repin(moved.Source)
		pinned := false
		for i := 0; i < len(args) && !pinned; i++ { // later ones are the server's own
			args[i], pinned = r.Repin(args[i])
		}
		if !pinned {
			return nil, fmt.Errorf("its command does not pin a package %q that can be updated to %q; `paddock outdated` lists the updates", name, version)
		}
	}
	moved.Manifest.Servers[0].Args = args
	return moved, nil
}
