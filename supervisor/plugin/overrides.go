package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"paddock/manifest"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/project"
)

// Overrides are the operator's configuration. They lie over whichever version is served.
type Overrides struct {
	Settings map[string]string `json:"settings,omitempty"`
	Limits   manifest.Limits   `json:"limits,omitzero"`
	// Server holds the keys of an added server, such as "workspace" and "env.NAME". nil unsets one.
	Server map[string]*string `json:"server,omitempty"`
}

// The keys of an added server that take several values.
const (
	ArgsKey   = "args" // part of a version, and so no override
	envKey    = "env"  // as "env NAME=VALUE..."
	envPrefix = "env."
)

// ifGranted is the value of "workspace" with which fs:read:workspace decides.
const ifGranted = "if-granted"

// Configure changes a setting that is not a secret, a limit, or a key of an added server. No values unsets it.
// p is the newest version, resolved anywhere.
func (r *Record) Configure(p *Plugin, scope project.Scope, key string, values ...string) error {
	setting, declared := p.Manifest.Setting(key)
	_, isLimit := p.Limits.Get(key)
	switch {
	case declared && setting.Type == manifest.TypeSecret:
		return fmt.Errorf("%s is a secret, so it cannot be given as an argument; run `paddock secret %s %[1]s`", key, r.Name)
	case len(values) > 1 && !setting.Multiple && key != envKey:
		return fmt.Errorf("%s takes one value; quote it if it has spaces", key)
	case declared:
		own := r.replace(scope, false, func(d *Decisions) { delete(d.Overrides.Settings, key) })
		if delete(own.Overrides.Settings, key); len(values) == 0 {
			return nil
		}
		nilmap.Set(&own.Overrides.Settings, key, strings.Join(values, "\n"))
		return setting.Check(own.Overrides.Settings[key])
	case isLimit:
		own := r.replace(scope, false, func(d *Decisions) { d.Overrides.Limits.Unset(key) })
		if own.Overrides.Limits.Unset(key); len(values) == 0 {
			return nil
		}
		err := own.Overrides.Limits.Set(key, values[0])
		return cmp.Or(err, p.checkCeiling(own.Overrides.Limits, key))
	case !p.Version.IsAdded():
	case key == envKey && len(values) == 0:
		return fmt.Errorf("name the variable to unset, as %sNAME", envPrefix)
	case key == envKey:
		for _, pair := range values {
			name, value, ok := strings.Cut(pair, "=")
			if !ok {
				return fmt.Errorf("env takes NAME=VALUE, not %q", pair)
			} else if err := r.Configure(p, scope, envPrefix+name, value); err != nil {
				return err
			}
		}
		return nil
	case strings.HasPrefix(key, envPrefix) || slices.Contains([]string{"idle_minutes", "home", "dynamic", "workspace"}, key):
		var value *string
		if len(values) > 0 {
			value = &values[0]
		}
		r.override(scope, key, value)
		changed, err := withOverrides(p.Manifest, map[string]*string{key: value})
		if err != nil {
			return err
		}
		return changed.Validate()
	}
	return p.unknownKey(key)
}

func (r *Record) override(scope project.Scope, key string, value *string) {
	nilmap.Set(&r.dropOverride(scope, key).Overrides.Server, key, value)
}

func (r *Record) dropOverride(scope project.Scope, key string) *Decisions {
	own := r.replace(scope, false, func(d *Decisions) { delete(d.Overrides.Server, key) })
	delete(own.Overrides.Server, key)
	return own
}

// dropContradicted drops the overrides that would hide what the flags of a new command say.
func (r *Record) dropContradicted(scope project.Scope, added *manifest.Plugin) {
	for _, flag := range ServerConfig(added.Servers[0]) {
		for _, d := range r.Decisions {
			value, overridden := d.Overrides.Server[flag.Key]
			if overridden && !flag.Default && (value == nil || *value != *flag.Value) && (scope == project.Everywhere || d == r.Find(scope)) {
				delete(d.Overrides.Server, flag.Key)
			}
		}
	}
}

// ResetServer makes an added server run just as its newest version says.
func (r *Record) ResetServer(scope project.Scope) {
	r.replace(scope, false, func(d *Decisions) { d.Overrides.Server = nil }).Overrides.Server = nil
	for key := range r.Secrets {
		if _, declared := r.Newest().Manifest.Setting(key); !declared {
			r.override(scope, envPrefix+key, nil)
		}
	}
}

// Revise gives an added server a manifest with other arguments, as a new version. That takes the place of the
// newest one, and waits for approval only if it asks for more or must be built again. It reports whether it waits.
func (r *Record) Revise(id string, m *manifest.Plugin, rebuild bool) (waits bool, _ error) {
	next := *r.Newest()
	waits = r.Pending != nil || rebuild || len(m.Allow.Without(next.Manifest.Allow...)) > 0
	if next.ID, next.Manifest = id, m; rebuild {
		next.Build, next.Hash = nil, ""
	}
	if waits {
		r.Pending = &next
	} else {
		r.Approved = &next
	}
	return waits, withSecrets(m, slices.Sorted(maps.Keys(r.Secrets))).Validate()
}

// CloneAdded returns a copy of an added server's manifest that can be changed.
func CloneAdded(added *manifest.Plugin) *manifest.Plugin {
	clone := *added
	clone.Settings, clone.Servers = slices.Clone(added.Settings), slices.Clone(added.Servers)
	clone.Servers[0].Env = maps.Clone(clone.Servers[0].Env)
	return &clone
}

// withSecrets passes each secret that an added server's command does not mention as a variable of that name.
func withSecrets(added *manifest.Plugin, keys []string) *manifest.Plugin {
	m := CloneAdded(added)
	for _, key := range keys {
		if _, declared := m.Setting(key); !declared && !m.Servers[0].IsRemote() {
			m.Settings = append(m.Settings, manifest.Setting{Key: key, Type: manifest.TypeSecret, Required: true})
			nilmap.Set(&m.Servers[0].Env, key, cmp.Or(m.Servers[0].Env[key], manifest.SettingVariable(key)))
		}
	}
	return m
}

func withOverrides(added *manifest.Plugin, overrides map[string]*string) (m *manifest.Plugin, err error) {
	m = CloneAdded(added)
	server := &m.Servers[0]
	for key, value := range overrides {
		is := func(other, usual string) bool {
			if value != nil && *value != usual && *value != other {
				err = fmt.Errorf("%s cannot be %q; give %s or %s", key, *value, usual, other)
			}
			return value != nil && *value == other
		}
		switch name, isVariable := strings.CutPrefix(key, envPrefix); {
		case isVariable && value == nil:
			delete(server.Env, name)
		case isVariable:
			nilmap.Set(&server.Env, name, *value)
		case key == "home":
			server.SharedHome = is("shared", "workspace")
		case key == "dynamic":
			server.Dynamic = is("true", "false")
		case key == "workspace" && value != nil && *value == ifGranted && !server.IsRemote():
			server.NoWorkspace, server.WorkspaceByGrant = false, true
		case key == "workspace":
			server.NoWorkspace = is("false", "true") || server.IsRemote()
			server.WorkspaceByGrant = server.WorkspaceByGrant && (value == nil || server.NoWorkspace)
		case value == nil:
			server.IdleMinutes = nil
		default:
			minutes, bad := strconv.Atoi(*value)
			if server.IdleMinutes = &minutes; bad != nil {
				err = fmt.Errorf("idle_minutes cannot be %q; give a whole number, or 0 for never", *value)
			}
		}
	}
	// A secret whose variable is gone is no longer required.
	used := manifest.SettingsUsed(server.Texts()...)
	m.Settings = slices.DeleteFunc(m.Settings, func(s manifest.Setting) bool {
		_, overridden := overrides[envPrefix+s.Key]
		return overridden && s.Type == manifest.TypeSecret && !slices.Contains(used, s.Key)
	})
	return m, err
}
