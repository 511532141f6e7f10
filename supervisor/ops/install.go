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
	"syscall"
	"time"

	"paddock/manifest"
	"paddock/manifest/scan"
	"paddock/manifest/signature"
	"paddock/supervisor/ops/source"
	"paddock/supervisor/store"
)

// InstallOptions say how a plugin is installed.
type InstallOptions struct {
	Name      string // instead of the manifest's
	Link      bool   // use the folder in place
	Workspace string // enable it only there
	Settings  map[string]string
	SHA256    string // that the source's file must have
	Progress  source.Progress
	// Update means that the person named the plugin to replace, so it may come
	// from another source, and what was installed for it is looked for afresh.
	Update bool
}

// A Candidate is a package that has been fetched, hashed and verified, and is
// not installed yet. None of it has run. Close it, installed or not.
type Candidate struct {
	Name      string         `json:"name"`
	Version   *store.Version `json:"version"`
	Signature Signature      `json:"signature"`
	// Certificate means that it has MCPB's own signature, which proves nothing here.
	Certificate bool `json:"certificate,omitempty"`

	state   *State
	area    staging
	options InstallOptions
}

// Install is [State.Fetch] and [Candidate.Commit], with no look in between.
func (s *State) Install(ctx context.Context, from string, options InstallOptions) (*Plugin, error) {
	c, err := s.Fetch(ctx, from, options)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Commit(ctx)
}

// Upload is [State.Install] for a file that is not on this machine. Its name is only for people.
func (s *State) Upload(ctx context.Context, name string, content io.Reader, options InstallOptions) (*Plugin, error) {
	claim, err := s.Claim()
	if err != nil {
		return nil, err
	}
	defer claim.Release()
	file := filepath.Join(claim.Dir, filepath.Base(name))
	if err := writeNew(file, content); err != nil {
		return nil, err
	}
	c, err := s.Fetch(ctx, file, options)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), file, name))
	}
	defer c.Close()
	c.Version.Source = "upload:" + name
	return c.Commit(ctx)
}

// Fetch gets a package from a folder, an archive, a server.json, a URL,
// "npm:PACKAGE", "pypi:PACKAGE" or a catalog. It refuses a bad signature.
func (s *State) Fetch(ctx context.Context, from string, options InstallOptions) (_ *Candidate, err error) {
	c := &Candidate{Version: &store.Version{Linked: options.Link}, state: s, options: options}
	if c.area, err = s.stage(); err != nil {
		return nil, err
	}
	if err = c.fetch(ctx, from); err == nil {
		err = c.follow(ctx)
	}
	if err == nil && c.Version.Hash != "" {
		c.Version.Publisher, err = signature.Verify(ctx, c.area.files())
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
		return c.area.files()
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
func (c *Candidate) Commit(ctx context.Context) (*Plugin, error) {
	s, version := c.state, c.Version
	if dir := c.dir(); dir != "" {
		if err := checkLineEnds(dir, version.Manifest); err != nil {
			return nil, fmt.Errorf("%s was not installed: %w", c.Name, err)
		}
	}
	if version.Hash == "" {
		return s.register(ctx, version, c.options, nil)
	}
	intact := s.verify(ctx, c.Name, version) == nil
	return s.register(ctx, version, c.options, func() error { return s.shelve(c.area, version.Hash, intact) })
}

// Close removes what was fetched and not installed.
func (c *Candidate) Close() { c.area.Release() }

// Update fetches a plugin again: from where it came, unless from names another source.
func (s *State) Update(ctx context.Context, name, from string, options InstallOptions) (*Candidate, error) {
	p, err := s.Newest(ctx, name)
	if err != nil {
		return nil, err
	}
	options.Name, options.Update, options.Link = name, true, p.Version.Linked && from == ""
	if from != "" || !p.IsAdded() {
		return s.Fetch(ctx, cmp.Or(from, p.Version.Source), options)
	}
	version := &store.Version{Source: p.Version.Source, Manifest: p.Manifest}
	if plan, err := planFor(version); err == nil && plan.Empty() {
		return nil, fmt.Errorf("%s runs a program that Paddock did not install; update that yourself, then run `paddock approve %[1]s`", name)
	}
	area, err := s.stage()
	return &Candidate{Name: name, Version: version, state: s, area: area, options: options}, err
}

// register records a version as waiting for approval. shelve, if there is
// one, puts its files in place once nothing else can go wrong.
func (s *State) register(ctx context.Context, version *store.Version, options InstallOptions, shelve func() error) (*Plugin, error) {
	name := cmp.Or(options.Name, version.Manifest.Name)
	if err := manifest.CheckName(name); err != nil {
		return nil, err
	}
	version.ID, version.InstalledAt = newID(), time.Now()
	plan, err := planFor(version)
	if err != nil {
		return nil, err
	}
	keep := (!options.Update || len(plan.Installs) == 0) && s.buildIntact(ctx, name)
	var record *store.Plugin
	err = s.Store.Change(ctx, func(tx *store.Tx) (err error) {
		if record, err = recordFor(tx, name, version, options); err != nil {
			return err
		}
		e := &edit{Plugin: record, tx: tx}
		record.Pending = version
		if keep && sameSource(record.Approved, version) {
			record.Pending, record.Approved.Source = nil, version.Source
		}
		if options.Workspace != store.Everywhere {
			if record.Pending != nil && version.Source == "" && servedBeyond(record, options.Workspace) {
				return fmt.Errorf("%s is already added for other workspaces, and has one command in all of them; "+
					"choose another name, or leave out --workspace to change it everywhere", name)
			}
			record.Scope(options.Workspace).Enabled = new(true)
		}
		for key, value := range options.Settings {
			if err := s.configure(e, key, value); err != nil {
				return err
			}
		}
		e.audit(options.Workspace, "installed", strings.TrimSpace(version.Manifest.Version+" "+version.Hash))
		if err := e.save(); err != nil || shelve == nil {
			return err
		}
		return shelve()
	})
	if err != nil {
		return nil, err
	}
	s.dropUnusedPackages(ctx)
	return s.resolve(record, record.Newest(), options.Workspace), nil
}

// servedBeyond reports whether a plugin is approved anywhere but in one workspace.
func servedBeyond(record *store.Plugin, workspace string) bool {
	for other, scope := range record.Scopes {
		if other != workspace && scope.Approved {
			return true
		}
	}
	return false
}

// buildIntact is false if the approved version was built and has been damaged since, so that installing mends it.
func (s *State) buildIntact(ctx context.Context, name string) bool {
	p, err := s.Plugin(ctx, name, store.Everywhere)
	return err != nil || p.Version.Build == nil || s.verify(ctx, name, p.Version) == nil
}

func newID() string { return strings.ToLower(rand.Text()[:10]) }
