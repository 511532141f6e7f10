package ops

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"paddock/manifest"
	"paddock/manifest/tree"
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

// InstallOptions say how a plugin is installed.
type InstallOptions struct {
	Name      string // instead of the manifest's
	Link      bool   // use the folder in place
	Workspace string // enable it only there
	Settings  map[string]string
	Rebuild   bool // build it again even if it is the approved version, to find newer packages
}

// Install copies and hashes the plugin in a folder, and runs none of it. It
// returns the new version, which waits for approval unless it is the approved one.
func (s *State) Install(ctx context.Context, source string, options InstallOptions) (*Plugin, error) {
	dir, err := s.sourceFolder(source)
	if err != nil {
		return nil, err
	}
	// Reading the original first gives errors that name the files the author can edit.
	version := &store.Version{Source: dir, Linked: options.Link}
	if version.Manifest, err = manifest.Load(source); err != nil {
		return nil, err
	}
	if options.Link {
		return s.register(ctx, version, options, nil)
	}
	area, err := s.stage()
	if err != nil {
		return nil, err
	}
	defer area.Release()
	if version.Hash, err = tree.Copy(ctx, dir, area.files()); err != nil {
		return nil, err
	}
	// The manifest that counts is the one under the hash.
	if version.Manifest, err = manifest.Load(area.files()); err != nil {
		return nil, err
	}
	intact := s.verify(ctx, source, version) == nil
	return s.register(ctx, version, options, func() error { return s.shelve(area, version.Hash, intact) })
}

func (s *State) sourceFolder(source string) (string, error) {
	dir, err := realPath(source)
	if os.IsNotExist(err) {
		return "", fmt.Errorf("%s does not exist; name a folder that holds a plugin.toml", source)
	} else if err != nil {
		return "", err
	}
	if policy.Within(s.Dir, dir) {
		return "", fmt.Errorf("%s holds Paddock's own state; give the plugin a folder of its own", source)
	}
	if _, err := s.FitWorkspace(dir); err != nil {
		return "", fmt.Errorf("%s is not a plugin's own folder; give the plugin one", source)
	}
	return dir, nil
}

// register records a version as waiting for approval. shelve, if there is
// one, puts its files in place once nothing else can go wrong.
func (s *State) register(ctx context.Context, version *store.Version, options InstallOptions, shelve func() error) (*Plugin, error) {
	name := cmp.Or(options.Name, version.Manifest.Name)
	if err := manifest.CheckName(name); err != nil {
		return nil, err
	}
	version.ID, version.InstalledAt = newID(), time.Now()
	if _, err := planFor(version); err != nil {
		return nil, err
	}
	keep := !options.Rebuild && s.buildIntact(ctx, name)
	var record *store.Plugin
	err := s.Store.Change(ctx, func(tx *store.Tx) (err error) {
		if record, err = recordFor(tx, name, version, options.Workspace); err != nil {
			return err
		}
		e := &edit{Plugin: record, tx: tx}
		if record.Pending = version; sameSource(record.Approved, version) && keep {
			record.Pending = nil
		}
		if options.Workspace != store.Everywhere {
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

// recordFor returns the record that a version belongs to, making one for a new plugin.
func recordFor(tx *store.Tx, name string, version *store.Version, workspace string) (*store.Plugin, error) {
	record, err := tx.Plugin(name)
	if err == nil {
		// Grants, secrets and data belong to the plugin that they were given to, not to its name.
		if from := record.Newest().Source; from != version.Source {
			return nil, fmt.Errorf("a plugin named %s is already installed, from %s; choose another name, or run `paddock uninstall %[1]s`",
				name, cmp.Or(from, "a command"))
		}
		return record, nil
	}
	if !errors.Is(err, store.ErrNotInstalled) {
		return nil, err
	}
	kept, err := tx.Reclaim(name, origin(version))
	record = &store.Plugin{Name: name, ID: cmp.Or(kept, name+"-"+newID())}
	if workspace != store.Everywhere {
		record.Scope(store.Everywhere).Enabled = new(false)
	}
	return record, err
}

// origin says where a version came from, which decides who may inherit its data.
func origin(v *store.Version) string {
	if v.Source != "" {
		return v.Source
	}
	server := v.Manifest.Servers[0]
	return strings.Join(append([]string{server.Command}, server.Args...), " ")
}

// sameSource reports whether two versions were the same before they were built.
func sameSource(a, b *store.Version) bool {
	if a == nil || a.Linked != b.Linked || a.SourceHash() != b.SourceHash() {
		return false
	}
	return a.SourceHash() != "" || sameManifest(a.Manifest, b.Manifest)
}

// sameManifest compares them as they are stored, where empty and absent are the same.
func sameManifest(a, b *manifest.Plugin) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

// buildIntact is false if the approved version was built and has been damaged since, so that installing mends it.
func (s *State) buildIntact(ctx context.Context, name string) bool {
	p, err := s.Plugin(ctx, name, store.Everywhere)
	return err != nil || p.Version.Build == nil || s.verify(ctx, name, p.Version) == nil
}

func newID() string { return strings.ToLower(rand.Text()[:10]) }
