package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"paddock/manifest"
	"paddock/manifest/scan"
	"paddock/manifest/signature"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// InstallOptions say how a plugin is installed.
type InstallOptions struct {
	Name     string        // instead of the manifest's
	Link     bool          // use the folder in place
	For      project.Place // enable it only in this project
	Settings map[string]string
	SHA256   string // that the source's file must have
	Progress source.Progress
	// Update means that the person named the plugin to replace, so it may come
	// from another source, and what was installed for it is looked for afresh.
	Update bool
	// Pins are the versions that an update gives an added server's pinned packages, by name.
	Pins map[string]string
	// Exact drops the overrides of an added server, so that it runs just as given.
	Exact    bool
	Imported string // see [plugin.Record]

	shown string // what errors call the source, if not its location
}

// A Candidate is a package that has been fetched, hashed and verified, and is
// not installed yet. None of it has run. Close it, installed or not.
type Candidate struct {
	Name      string          `json:"name"`
	Version   *plugin.Version `json:"version"`
	Signature state.Signature `json:"signature"`
	// Certificate means that it has MCPB's own signature, which proves nothing here.
	Certificate bool `json:"certificate,omitempty"`

	state   *state.State
	area    state.Staging
	options InstallOptions
}

// Install is [Fetch] and [Candidate.Commit], with no look in between.
func Install(ctx context.Context, s *state.State, from string, options InstallOptions) (*plugin.Plugin, error) {
	c, err := Fetch(ctx, s, from, options)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Commit(ctx)
}

// Upload is [Install] for a file that is not on this machine. Its name is only for people.
func Upload(ctx context.Context, s *state.State, name string, content io.Reader, options InstallOptions) (*plugin.Plugin, error) {
	work, err := s.NewWorkFolder()
	if err != nil {
		return nil, err
	}
	defer work.Release()
	file := filepath.Join(work.Dir, filepath.Base(name))
	if err := writeNew(file, content); err != nil {
		return nil, err
	}
	options.shown = name
	c, err := Fetch(ctx, s, file, options)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	c.Version.Source = plugin.UploadPrefix + name
	return c.Commit(ctx)
}

// Fetch gets a package from a folder, an archive, a server.json, a URL,
// "npm:PACKAGE", "pypi:PACKAGE" or a catalog. It refuses a bad signature.
func Fetch(ctx context.Context, s *state.State, from string, options InstallOptions) (_ *Candidate, err error) {
	c := &Candidate{Version: &plugin.Version{Linked: options.Link}, state: s, options: options}
	if c.area, err = s.Stage(); err != nil {
		return nil, err
	}
	if err = c.fetch(ctx, from); err == nil {
		err = c.follow(ctx)
	}
	if err == nil && c.Version.Hash != "" {
		c.Version.Publisher, err = signature.Verify(ctx, c.area.Files())
	}
	if errors.Is(err, syscall.ENOSPC) {
		err = fmt.Errorf("the disk that holds %s has no room for %s, so nothing has changed; free some space", s.Dir, source.Shown(from))
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.Name, c.Signature = cmp.Or(options.Name, c.Version.Manifest.Name), s.Signature(c.Version)
	return c, nil
}

// dir returns where the candidate's files are. A registry's package has none until it is built.
func (c *Candidate) dir() string {
	switch {
	case c.Version.Linked:
		return c.Version.Source
	case c.Version.Hash != "":
		return c.area.Files()
	}
	return ""
}

// Scan looks through the candidate's files.
func (c *Candidate) Scan(ctx context.Context) (scan.Findings, error) {
	if c.dir() == "" {
		return nil, nil
	}
	return scan.Package(ctx, c.dir(), c.Version.Manifest)
}

// Commit installs the candidate. It returns the new version, which waits for approval unless it is the approved one.
func (c *Candidate) Commit(ctx context.Context) (*plugin.Plugin, error) {
	s, version := c.state, c.Version
	if dir := c.dir(); dir != "" {
		if err := CheckScripts(dir, version.Manifest); err != nil {
			return nil, fmt.Errorf("%s was not installed: %w", c.Name, err)
		}
	}
	if version.Hash == "" {
		return register(ctx, s, version, c.options, nil)
	}
	intact := s.Verify(ctx, c.Name, version) == nil
	return register(ctx, s, version, c.options, sync.OnceValue(func() error { return s.AddPackage(c.area, version.Hash, intact) }))
}

// Close removes what was fetched and not installed.
func (c *Candidate) Close() { c.area.Release() }

// Update fetches a plugin again: from where it came, unless from names another source.
func Update(ctx context.Context, s *state.State, name, from string, options InstallOptions) (*Candidate, error) {
	p, err := s.Newest(ctx, name, project.Place{})
	if err != nil {
		return nil, err
	}
	options.Name, options.Update, options.Link = name, true, p.Version.Linked && from == ""
	if from != "" || !p.Version.IsAdded() {
		return Fetch(ctx, s, cmp.Or(from, p.Version.Source), options)
	}
	version, err := repinned(p.Version, options.Pins)
	if err != nil {
		return nil, err
	}
	if plan, err := planFor(version); err == nil && plan.Empty() {
		return nil, fmt.Errorf("%s runs a program that Paddock did not install; update that yourself, then run `paddock approve %[1]s`", name)
	}
	area, err := s.Stage()
	return &Candidate{Name: name, Version: version, state: s, area: area, options: options}, err
}

// register records a version as waiting for approval. addPackage, if there is
// one, puts its files in place once nothing else can go wrong.
func register(ctx context.Context, s *state.State, version *plugin.Version, options InstallOptions, addPackage func() error) (*plugin.Plugin, error) {
	name, scope := cmp.Or(options.Name, version.Manifest.Name), options.For.Project
	if err := manifest.CheckName(name); err != nil {
		return nil, err
	}
	version.ID, version.InstalledAt = newID(), time.Now()
	plan, err := planFor(version)
	if err != nil {
		return nil, err
	}
	again := options.Update && len(plan.Installs) > 0 || !buildIntact(ctx, s, name)
	e := &edit{}
	err = s.Store.Update(ctx, func(tx *store.Tx) (err error) {
		e.tx = tx
		if e.Record, err = recordFor(tx, name, version, options); err != nil {
			return err
		} else if err := e.Install(scope, version, again); err != nil {
			return err
		}
		if e.Imported = cmp.Or(options.Imported, e.Imported); options.Exact {
			e.ResetServer(scope)
		}
		for key, value := range options.Settings {
			if err := e.configure(s, project.Place{}, key, value); err != nil {
				return err
			}
		}
		if why := s.Resolve(e.Record, e.Newest(), options.For).Forbidden; why != "" {
			return fmt.Errorf("%s %s", name, why)
		}
		e.audit(scope, "installed", strings.TrimSpace(version.Manifest.Version+" "+version.Hash))
		if err := e.save(); err != nil || addPackage == nil {
			return err
		}
		return addPackage()
	})
	if err != nil {
		return nil, err
	}
	s.DropUnusedPackages(ctx)
	return s.Resolve(e.Record, e.Newest(), options.For), nil
}

// recordFor returns the record that a version belongs to. A new one takes the id of the data that was
// kept for it, which stays kept until it is approved.
func recordFor(tx *store.Tx, name string, version *plugin.Version, options InstallOptions) (*plugin.Record, error) {
	record, err := tx.Plugin(name)
	if err == nil {
		err = record.CheckSuccessor(version, options.Update)
		if taken, ok := errors.AsType[*plugin.NameTakenError](err); ok {
			taken.Source = source.Shown(taken.Source)
		}
		return record, err
	} else if !errors.Is(err, store.ErrNotInstalled) {
		return nil, err
	}
	kept, err := tx.Kept()
	for _, k := range kept {
		if k.Name == name && version.Inherits(k.Origin) {
			return plugin.New(name, k.ID, options.For.Project), nil
		}
	}
	return plugin.New(name, name+"-"+newID(), options.For.Project), err
}

// buildIntact is false if the approved version was built and has been damaged since, so that installing mends it.
func buildIntact(ctx context.Context, s *state.State, name string) bool {
	record, err := s.Record(ctx, name)
	return err != nil || record.Current().Build == nil || s.Verify(ctx, name, record.Current()) == nil
}

func newID() string { return strings.ToLower(rand.Text()[:10]) }
