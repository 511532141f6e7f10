package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/tree"
	"paddock/mcpbridge"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/plugin"
	"paddock/supervisor/pluginlog"
	"paddock/supervisor/project"
	"paddock/supervisor/store"
)

// Record returns a plugin's record.
func (s *State) Record(ctx context.Context, name string) (*plugin.Record, error) {
	return store.Get(ctx, s.Store, func(tx *store.Tx) (*plugin.Record, error) { return tx.Plugin(name) })
}

// Plugin returns the approved version of a plugin, or else the one that waits, as it stands in a place.
func (s *State) Plugin(ctx context.Context, name string, at project.Place) (*plugin.Plugin, error) {
	return store.Get(ctx, s.Store, func(tx *store.Tx) (*plugin.Plugin, error) {
		record, err := tx.Plugin(name)
		if err != nil {
			return nil, err
		}
		facts := s.Facts(record, record.Current(), at)
		if facts.Private, err = privatePatterns(tx, at); err != nil {
			return nil, err
		}
		facts.Recordings, err = tx.Recordings(at.Workspace, map[string]string{name: record.Current().ID})
		return plugin.Resolve(record, record.Current(), facts), err
	})
}

// Newest returns the version of a plugin that was installed last, as it stands in a place, without its recordings.
func (s *State) Newest(ctx context.Context, name string, at project.Place) (*plugin.Plugin, error) {
	record, err := s.Record(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.Resolve(record, record.Newest(), at), nil
}

// Resolve is [plugin.Resolve] with the facts that this folder holds, but for recordings.
func (s *State) Resolve(record *plugin.Record, v *plugin.Version, at project.Place) *plugin.Plugin {
	return plugin.Resolve(record, v, s.Facts(record, v, at))
}

// Facts reads what resolving a version takes, but for its recordings.
func (s *State) Facts(record *plugin.Record, v *plugin.Version, at project.Place) plugin.Facts {
	dir := s.PackageDir(v)
	facts := s.policyFacts(v, at, Policy())
	facts.UserHome, facts.Dir, facts.Files, facts.Untrusted = s.site().Home, dir, os.DirFS(dir), s.checkSigner(v)
	facts.DataDir, facts.CodeDir = s.DataDir(record.ID), s.path(compiledDir, record.ID)
	if v.Linked { // what it newly asks for is not granted, and its limits stay the approved ones
		if facts.Linked, facts.Problem = manifest.Load(dir); facts.Problem != nil {
			facts.Linked, facts.Problem = nil, fmt.Errorf("its manifest is served as it was approved, since it cannot be read now: %w", facts.Problem)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(record.Secrets)) {
		path := s.SecretPath(record.ID, key)
		if value, err := os.ReadFile(path); err != nil {
			facts.Problem = errors.Join(facts.Problem, fmt.Errorf("its secret %s cannot be read (%w); run `paddock secret %s %[1]s`", key, err, record.Name))
		} else {
			nilmap.Set(&facts.SecretValues, key, plugin.SecretValue{Text: string(value), Path: path})
		}
	}
	return facts
}

// DataDir returns the folder of the HOMEs of the plugin with an id.
func (s *State) DataDir(id string) string { return s.path(dataDir, id) }

// SecretPath returns the file of one of its secrets. The name has a prefix because ".." is a valid key.
func (s *State) SecretPath(id, key string) string { return s.path(secretsDir, id, "secret-"+key) }

// DroppedDir returns the folder where an author may drop a plugin to try it.
func (s *State) DroppedDir() string { return s.path(droppedDir) }

// Profile returns one profile.
func (s *State) Profile(ctx context.Context, name string) (plugin.Profile, error) {
	return store.Get(ctx, s.Store, func(tx *store.Tx) (plugin.Profile, error) { return tx.Profile(name) })
}

// A Selection chooses among the plugins that are served. A field that is left out lets all through.
type Selection struct {
	Plugin, Profile string
	// Granted is what the person has allowed in this session, by plugin id.
	Granted map[string]capability.Set
}

// load reads no more records than may be chosen. A profile that has been deleted holds nothing.
func (chosen Selection) load(tx *store.Tx) (records []*plugin.Record, profile *plugin.Profile, err error) {
	if chosen.Profile != "" {
		found, err := tx.Profile(chosen.Profile)
		if profile = &found; err != nil && !errors.Is(err, store.ErrNoProfile) {
			return nil, nil, err
		}
	}
	switch {
	case chosen.Plugin != "":
		records, err = tx.PluginsNamed([]string{chosen.Plugin})
	case profile != nil && !profile.Everything:
		records, err = tx.PluginsNamed(slices.Collect(maps.Keys(profile.Plugins)))
	default:
		records, err = tx.Plugins()
	}
	return slices.DeleteFunc(records, func(r *plugin.Record) bool { return profile != nil && !profile.Holds(r.Name) }), profile, err
}

// Served returns the chosen plugins that are approved and enabled in a place, as their profile and the policy leave them.
func (s *State) Served(ctx context.Context, at project.Place, chosen Selection) ([]*plugin.Plugin, error) {
	return store.Get(ctx, s.Store, func(tx *store.Tx) (served []*plugin.Plugin, _ error) {
		records, profile, err := chosen.load(tx)
		if err != nil {
			return nil, err
		}
		records = slices.DeleteFunc(records, func(r *plugin.Record) bool { return !r.Serves(at) })
		private, err := privatePatterns(tx, at)
		if err != nil {
			return nil, err
		}
		versions, byPlugin := map[string]string{}, map[string][]plugin.Recording{}
		for _, r := range records {
			versions[r.Name] = r.Approved.ID
		}
		recordings, err := tx.Recordings(at.Workspace, versions)
		for _, r := range recordings {
			byPlugin[r.Plugin] = append(byPlugin[r.Plugin], r)
		}
		for _, r := range records {
			facts := s.Facts(r, r.Approved, at)
			facts.Profile, facts.Recordings, facts.Private = profile, byPlugin[r.Name], private
			facts.Session = chosen.Granted[r.ID]
			if p := plugin.Resolve(r, r.Approved, facts); p.Forbidden == "" {
				served = append(served, selectVersions(p))
			}
		}
		return served, err
	})
}

func privatePatterns(tx *store.Tx, at project.Place) ([]string, error) {
	all, err := tx.Hidings()
	return plugin.PrivatePatterns(all, at), err
}

// RecordSeen remembers what a running child lists, for the next session in its workspace.
func (s *State) RecordSeen(ctx context.Context, p *plugin.Plugin, child plugin.Child, live mcpbridge.Definitions) error {
	return s.Store.UpdateQuietly(ctx, func(tx *store.Tx) error {
		recordings, err := tx.Recordings(p.Workspace, map[string]string{p.Name: p.Version.ID})
		add, remove := p.WithRecordings(recordings).Saw(child, live, time.Now())
		for _, r := range remove {
			err = errors.Join(err, tx.DeleteRecording(*r))
		}
		if err != nil || add == nil {
			return err
		}
		return tx.PutRecording(*add)
	})
}

// RemoveFiles deletes the secrets, native code and log of a plugin that is uninstalled, and its data unless that is kept.
func (s *State) RemoveFiles(record *plugin.Record, keepData bool) error {
	err := errors.Join(tree.Remove(s.path(secretsDir, record.ID)), tree.Remove(s.path(compiledDir, record.ID)))
	if !keepData {
		err = errors.Join(err, tree.Remove(s.DataDir(record.ID)))
	}
	for _, file := range pluginlog.Files(s.LogPath(record.Name)) {
		err = errors.Join(err, os.RemoveAll(file))
	}
	return err
}
