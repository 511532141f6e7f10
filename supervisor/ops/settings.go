package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"paddock/manifest"
	"paddock/supervisor/store"
)

// loadSettings gives p the values of the settings that its manifest declares.
func (s *State) loadSettings(p *Plugin) {
	p.Settings, p.SecretFiles = map[string]string{}, map[string]bool{}
	for _, setting := range p.Manifest.Settings {
		if value, ok := p.Record.Settings[setting.Key]; ok && setting.Type != manifest.TypeSecret {
			p.Settings[setting.Key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.Record.Secrets)) {
		path := s.secretPath(p.Record, key)
		value, err := os.ReadFile(path)
		if err != nil {
			p.Problem = errors.Join(p.Problem, fmt.Errorf("its secret %s cannot be read (%w); run `paddock secret %s %[1]s`", key, err, p.Name))
			continue
		}
		p.Secrets = append(p.Secrets, string(value))
		if _, declared := p.Manifest.Setting(key); !declared {
			continue
		}
		if p.Settings[key] = string(value); p.Record.Secrets[key].File {
			p.Settings[key], p.SecretFiles[key] = path, true
		}
	}
}

// configure sets a setting that is not a secret, or a limit.
func (e *edit) configure(key, value string) error {
	declared := e.Newest().Manifest
	setting, ok := declared.Setting(key)
	switch {
	case !ok && slices.Contains(manifest.LimitKeys(), key):
		return e.Limits.Set(key, value)
	case !ok:
		keys := manifest.LimitKeys()
		for _, setting := range declared.Settings {
			keys = append(keys, setting.Key)
		}
		return fmt.Errorf("%s has no setting %q; it has %s", e.Name, key, strings.Join(keys, ", "))
	case setting.Type == manifest.TypeSecret:
		return fmt.Errorf("%s is a secret, and an argument is not; run `paddock secret %s %[1]s`", key, e.Name)
	}
	if setting.Type == manifest.TypePath && value != "" {
		items := setting.Items(value)
		for i, item := range items {
			items[i] = absolute(item)
		}
		value = strings.Join(items, "\n")
	}
	store.Set(&e.Settings, key, value)
	return setting.Check(value)
}

// SetSecret stores a secret. If asFile, the child is given the path of a
// private copy instead of the value. Follow it with [State.Resurvey].
func (s *State) SetSecret(ctx context.Context, name, key string, value []byte, asFile bool) error {
	return s.edit(ctx, name, func(e *edit) error {
		setting, ok := s.resolve(e.Plugin, e.Newest(), store.Everywhere).Manifest.Setting(key)
		if !ok || setting.Type != manifest.TypeSecret {
			return fmt.Errorf("%s has no secret %q; `paddock show %[1]s` lists its settings", name, key)
		}
		if !asFile {
			if err := setting.Check(string(value)); err != nil {
				return err
			}
		}
		path := s.secretPath(e.Plugin, key)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		store.Set(&e.Secrets, key, store.Secret{File: asFile})
		if asFile {
			e.Restarts++ // its path stays the same, so nothing else would tell a session
		}
		e.audit(store.Everywhere, "secret set", key)
		return renameio.WriteFile(path, value, 0o600, renameio.WithTempDir(filepath.Dir(path)))
	})
}

// secretPath has a prefix because ".." is a valid key.
func (s *State) secretPath(record *store.Plugin, key string) string {
	return s.path(secretsDir, record.ID, "secret-"+key)
}
