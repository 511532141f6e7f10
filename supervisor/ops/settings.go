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
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/logbook"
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

// Configure changes a setting that is not a secret, a limit, or one of an added
// server's own keys. No values unsets it. Follow it with [State.Resurvey].
func (s *State) Configure(ctx context.Context, name, key string, values ...string) error {
	return s.edit(ctx, name, func(e *edit) error {
		e.audit(store.Everywhere, "configured", key)
		return s.configure(e, key, values...)
	})
}

// SaveSettings sets or, for nil, unsets settings that a plugin declares, secret or not. A plugin's own page saves
// through it, so it touches no limit and no command. Follow it with [State.Resurvey].
func (s *State) SaveSettings(ctx context.Context, name string, values map[string]*string) error {
	p, err := s.Newest(ctx, name)
	if err != nil {
		return err
	}
	keys := slices.Sorted(maps.Keys(values))
	for _, key := range keys {
		if setting, declared := p.Manifest.Setting(key); !declared {
			err = errors.Join(err, fmt.Errorf("%s declares no setting %.100q", name, key))
		} else if value := values[key]; value != nil {
			err = errors.Join(err, setting.Check(*value))
		}
	}
	if err != nil {
		return err
	}
	for _, key := range keys {
		setting, _ := p.Manifest.Setting(key)
		switch value, secret := values[key], setting.Type == manifest.TypeSecret; {
		case secret && value == nil:
			err = errors.Join(err, s.UnsetSecret(ctx, name, key))
		case secret && *value == logbook.Masked: // a page has saved what it read
		case value == nil:
			err = errors.Join(err, s.Configure(ctx, name, key))
		default:
			err = errors.Join(err, s.Give(ctx, name, setting, *value))
		}
	}
	return err
}

// Give sets one setting, secret or not.
func (s *State) Give(ctx context.Context, name string, setting manifest.Setting, value string) error {
	if setting.Type == manifest.TypeSecret {
		return s.SetSecret(ctx, name, setting.Key, []byte(value), false)
	}
	return s.Configure(ctx, name, setting.Key, value)
}

func (s *State) configure(e *edit, key string, values ...string) error {
	p := s.resolve(e.Plugin, e.Newest(), store.Everywhere)
	setting, declared := p.Manifest.Setting(key)
	switch {
	case declared && setting.Type == manifest.TypeSecret:
		return fmt.Errorf("%s is a secret, and an argument is not; run `paddock secret %s %[1]s`", key, e.Name)
	case len(values) > 1 && !setting.Multiple && key != argsKey && key != envKey:
		return fmt.Errorf("%s takes one value; quote it if it has spaces", key)
	case declared:
		return e.set(setting, values)
	case slices.Contains(manifest.LimitKeys(), key) && len(values) == 0:
		e.Limits.Unset(key)
		return nil
	case slices.Contains(manifest.LimitKeys(), key):
		return e.Limits.Set(key, values[0])
	case p.IsAdded() && isServerKey(key):
		return s.configureServer(e, key, values)
	}
	return p.unknownKey(key)
}

func (e *edit) set(setting manifest.Setting, values []string) error {
	if len(values) == 0 {
		delete(e.Settings, setting.Key)
		return nil
	}
	value := strings.Join(values, "\n")
	if setting.Type == manifest.TypePath && value != "" {
		items := setting.Items(value)
		for i, item := range items {
			items[i] = absolute(item)
		}
		value = strings.Join(items, "\n")
	}
	store.Set(&e.Settings, setting.Key, value)
	return setting.Check(value)
}

func (p *Plugin) unknownKey(key string) error {
	var keys []string
	for _, entry := range p.Config() {
		keys = append(keys, entry.Key)
	}
	if p.IsAdded() {
		keys = append(keys, envKey+".NAME")
	}
	return fmt.Errorf("%s has no setting %q; it has %s", p.Name, key, strings.Join(keys, ", "))
}

// A ConfigEntry is one key of [State.Configure] with the value that holds now, which is masked for a secret.
type ConfigEntry struct {
	Key         string  `json:"key"`
	Type        string  `json:"type"`  // a setting's, or "limit" or "server"
	Value       *string `json:"value"` // nil if it has none
	Default     bool    `json:"default"`
	Description string  `json:"description,omitempty"`
}

// Config returns the plugin's settings, its limits and, for an added server, its own keys.
func (p *Plugin) Config() []ConfigEntry {
	var entries []ConfigEntry
	for _, state := range p.SettingStates() {
		entry := ConfigEntry{state.Key, state.Type, state.Value, state.Value == nil, cmp.Or(state.Description, state.Title)}
		if state.Type != manifest.TypeSecret {
			entry.Value = cmp.Or(state.Value, state.Default)
		}
		entries = append(entries, entry)
	}
	if p.IsAdded() {
		entries = append(entries, serverConfig(p.Manifest.Servers[0])...)
	}
	for _, key := range manifest.LimitKeys() {
		value, _ := p.Limits.Get(key)
		own, _ := p.Record.Limits.Get(key)
		entries = append(entries, ConfigEntry{Key: key, Type: "limit", Value: new(strconv.Itoa(value)), Default: own == 0})
	}
	return entries
}

// ConfigEntry returns one entry of [Plugin.Config].
func (p *Plugin) ConfigEntry(key string) (ConfigEntry, error) {
	for _, entry := range p.Config() {
		if entry.Key == key {
			return entry, nil
		}
	}
	return ConfigEntry{}, p.unknownKey(key)
}

// SettingGrants returns the path grants that the values of its folder and file settings call for.
func (p *Plugin) SettingGrants() capability.Set {
	var grants capability.Set
	for _, setting := range p.Manifest.Settings {
		if value, set := p.Settings[setting.Key]; set {
			grants = grants.With(setting.Grants(value)...)
		} else if setting.Default != nil {
			grants = grants.With(setting.Grants(*setting.Default)...)
		}
	}
	return grants
}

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
