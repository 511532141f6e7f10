package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/pluginlog"
)

// A SettingState is a setting with its value, which is masked for a secret.
type SettingState struct {
	manifest.Setting
	Value *string `json:"value"` // nil while it is unset
	// Custody says of a secret that is set whether the plugin holds it.
	Custody string `json:"custody,omitempty"`
}

// SettingStates returns the plugin's settings with their values.
func (p *Plugin) SettingStates() []SettingState {
	states := []SettingState{}
	for _, setting := range p.Manifest.Settings {
		state := SettingState{Setting: p.Setting(setting.Key)}
		if value, set := p.Settings[setting.Key]; set && setting.Type == manifest.TypeSecret {
			state.Value, state.Custody = new(pluginlog.Masked), p.Custody(setting.Key)
		} else if set {
			state.Value = &value
		}
		states = append(states, state)
	}
	return states
}

// A ConfigEntry is one key of [Record.Configure] with the value that holds now, which is masked for a secret.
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
		entry := ConfigEntry{state.Key, state.Type, state.Value, state.Value == nil, cmp.Or(state.Custody, state.Description, state.Title)}
		if state.Type != manifest.TypeSecret {
			entry.Value = cmp.Or(state.Value, state.Default)
		}
		entries = append(entries, entry)
	}
	if p.Version.IsAdded() {
		entries = append(entries, ServerConfig(p.Manifest.Servers[0])...)
	}
	for _, key := range manifest.LimitKeys() {
		value, _ := p.Limits.Get(key)
		own, _ := p.Overrides.Limits.Get(key)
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

func (p *Plugin) unknownKey(key string) error {
	var keys []string
	for _, entry := range p.Config() {
		keys = append(keys, entry.Key)
	}
	if p.Version.IsAdded() {
		keys = append(keys, envPrefix+"NAME")
	}
	return fmt.Errorf("%s has no setting %q; it has %s", p.Name, key, strings.Join(keys, ", "))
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

// ServerConfig returns the keys of an added server.
func ServerConfig(server manifest.Server) []ConfigEntry {
	entry := func(key, value string, usual bool, description string) ConfigEntry {
		return ConfigEntry{key, "server", &value, usual, description}
	}
	home, idle := "workspace", 10
	if server.SharedHome {
		home = "shared"
	}
	if server.IdleMinutes != nil {
		idle = *server.IdleMinutes
	}
	workspace := strconv.FormatBool(!server.NoWorkspace)
	if server.WorkspaceByGrant && !server.NoWorkspace {
		workspace = ifGranted
	}
	entries := []ConfigEntry{entry(ArgsKey, ShellLine(server.Args...), false, "the arguments of "+server.Command)}
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		entries = append(entries, entry(envPrefix+name, server.Env[name], false, ""))
	}
	entries = append(entries,
		entry("idle_minutes", strconv.Itoa(idle), server.IdleMinutes == nil, "0: never stopped for being idle"),
		entry("home", home, !server.SharedHome, "shared: one HOME for all workspaces"),
		entry("dynamic", strconv.FormatBool(server.Dynamic), !server.Dynamic, "true: its definitions may change after approval"),
		entry("workspace", workspace, !server.NoWorkspace, "whether it sees the workspace: true, false or "+ifGranted))
	return slices.DeleteFunc(entries, func(e ConfigEntry) bool { return server.IsRemote() && e.Key != "idle_minutes" && e.Key != "dynamic" })
}
