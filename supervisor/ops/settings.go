package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/pluginlog"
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
		case secret && *value == pluginlog.Masked: // a page has saved what it read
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
