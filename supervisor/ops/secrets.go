package ops

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"paddock/manifest"
	"paddock/supervisor/store"
)

// MaxSecret is the size of the largest secret, in bytes.
const MaxSecret = 1 << 20

// maxVariable is near the most that the kernel passes to a program in one variable.
const maxVariable = 100 << 10

// SetSecret stores a secret. If asFile, the child is given the path of a
// private copy instead of the value. An added server that has no such secret
// gets it as a new variable. Follow it with [State.Resurvey].
func (s *State) SetSecret(ctx context.Context, name, key string, value []byte, asFile bool) error {
	switch {
	case len(value) > MaxSecret:
		return fmt.Errorf("the secret %s is larger than %d MiB; grant the plugin its path instead", key, MaxSecret>>20)
	case len(value) > maxVariable && !asFile:
		return fmt.Errorf("the secret %s is too long for a variable; pass it with --file", key)
	}
	return s.edit(ctx, name, func(e *edit) error {
		setting, err := s.secretSetting(e, key)
		if err == nil && !asFile {
			err = setting.Check(string(value))
		}
		if err != nil {
			return err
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

func (s *State) secretSetting(e *edit, key string) (manifest.Setting, error) {
	p := s.resolve(e.Plugin, e.Newest(), store.Everywhere)
	setting, declared := p.Manifest.Setting(key)
	if !declared && p.IsAdded() {
		setting = manifest.Setting{Key: key, Type: manifest.TypeSecret, Required: true}
		return setting, e.changeAdded(func(added *manifest.Plugin) error {
			added.Settings = append(added.Settings, setting)
			store.Set(&added.Servers[0].Env, key, manifest.SettingVariable(key))
			return nil
		})
	}
	if setting.Type != manifest.TypeSecret {
		return setting, fmt.Errorf("%s has no secret %q; `paddock config %[1]s` lists its settings", e.Name, key)
	}
	return setting, nil
}

// UnsetSecret deletes a secret. An added server also loses the variable that held it.
func (s *State) UnsetSecret(ctx context.Context, name, key string) error {
	var path string
	err := s.edit(ctx, name, func(e *edit) error {
		if _, set := e.Secrets[key]; !set {
			return fmt.Errorf("%s has no value for a secret %q; `paddock config %[1]s` lists its settings", name, key)
		}
		path = s.secretPath(e.Plugin, key)
		delete(e.Secrets, key)
		e.Restarts++
		e.audit(store.Everywhere, "secret unset", key)
		if !isAdded(e.Newest()) {
			return nil
		}
		return e.changeAdded(func(added *manifest.Plugin) error {
			server := &added.Servers[0]
			maps.DeleteFunc(server.Env, func(_, value string) bool { return value == manifest.SettingVariable(key) })
			if !slices.Contains(manifest.SettingsUsed(server.Texts()...), key) {
				added.Settings = slices.DeleteFunc(added.Settings, func(s manifest.Setting) bool { return s.Key == key })
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	return os.RemoveAll(path)
}

// secretPath has a prefix because ".." is a valid key.
func (s *State) secretPath(record *store.Plugin, key string) string {
	return s.path(secretsDir, record.ID, "secret-"+key)
}
