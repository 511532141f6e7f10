package ops

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"paddock/manifest"
	"paddock/supervisor/ops/build"
	"paddock/supervisor/store"
)

// The keys of an added server that take several values.
const (
	argsKey = "args"
	envKey  = "env" // as "env NAME=VALUE..." or "env.NAME VALUE"
)

// IsAdded reports whether the plugin is a command that the person gave, whose manifest is theirs to change.
func (p *Plugin) IsAdded() bool { return isAdded(p.Version) }

func isAdded(v *store.Version) bool { return v.Manifest.Format == "" && len(v.Manifest.Servers) == 1 }

func isServerKey(key string) bool {
	return strings.HasPrefix(key, envKey+".") || slices.Contains([]string{argsKey, envKey, "idle_minutes", "home", "dynamic", "workspace"}, key)
}

func serverConfig(server manifest.Server) []ConfigEntry {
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
	entries := []ConfigEntry{entry(argsKey, ShellLine(server.Args...), false, "the arguments of "+server.Command)}
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		entries = append(entries, entry(envKey+"."+name, server.Env[name], false, ""))
	}
	return append(entries,
		entry("idle_minutes", strconv.Itoa(idle), server.IdleMinutes == nil, "0: never stopped for being idle"),
		entry("home", home, !server.SharedHome, "shared: one HOME for all workspaces"),
		entry("dynamic", strconv.FormatBool(server.Dynamic), !server.Dynamic, "true: its definitions may change after approval"),
		entry("workspace", strconv.FormatBool(!server.NoWorkspace), !server.NoWorkspace, "false: it does not see the workspace"))
}

// configureServer changes an added server in place. Arguments that call for
// another path or package make a version that waits for approval instead.
func (s *State) configureServer(e *edit, key string, values []string) error {
	if key != argsKey {
		return e.changeAdded(func(added *manifest.Plugin) error { return setServerKey(&added.Servers[0], key, values) })
	}
	current := e.Newest()
	next := cloneAdded(current.Manifest)
	args, paths := s.pathArguments(newFinder(), values, next.Allow)
	next.Servers[0].Args, next.Allow = args, next.Allow.With(paths...)
	if err := next.Validate(); err != nil {
		return err
	}
	plan, err := build.For(next)
	if err != nil {
		return err
	}
	pending := *current
	pending.ID, pending.Manifest = newID(), next
	switch {
	case slices.ContainsFunc(plan.Installs, func(i build.Install) bool { return current.Installs()[i.Key()] == nil }):
		pending.Build, pending.Hash = nil, ""
	case len(next.Allow) == len(current.Manifest.Allow):
		current.Manifest = next
		return nil
	}
	e.Pending = &pending
	return nil
}

// changeAdded changes an added server's manifest, in the version that is served and the one that waits.
func (e *edit) changeAdded(change func(*manifest.Plugin) error) error {
	for _, version := range []*store.Version{e.Approved, e.Pending} {
		if version == nil || !isAdded(version) {
			continue
		}
		changed := cloneAdded(version.Manifest)
		if err := change(changed); err != nil {
			return err
		}
		if err := changed.Validate(); err != nil {
			return err
		}
		version.Manifest = changed
	}
	return nil
}

func cloneAdded(added *manifest.Plugin) *manifest.Plugin {
	clone := *added
	clone.Settings, clone.Servers = slices.Clone(added.Settings), slices.Clone(added.Servers)
	clone.Servers[0].Env = maps.Clone(clone.Servers[0].Env)
	return &clone
}

func setServerKey(server *manifest.Server, key string, values []string) (err error) {
	// isOther reports whether the value is the one that is not the default.
	isOther := func(usual, other string) bool {
		if len(values) > 0 && values[0] != usual && values[0] != other {
			err = fmt.Errorf("%s cannot be %q; give %s or %s", key, values[0], usual, other)
		}
		return len(values) > 0 && values[0] == other
	}
	switch key {
	case "home":
		server.SharedHome = isOther("workspace", "shared")
	case "dynamic":
		server.Dynamic = isOther("false", "true")
	case "workspace":
		server.NoWorkspace = isOther("true", "false")
	case "idle_minutes":
		if server.IdleMinutes = nil; len(values) > 0 {
			minutes, err := strconv.Atoi(values[0])
			if err != nil {
				return fmt.Errorf("idle_minutes cannot be %q; give a whole number, or 0 for never", values[0])
			}
			server.IdleMinutes = &minutes
		}
	default:
		return setEnv(server, key, values)
	}
	return err
}

func setEnv(server *manifest.Server, key string, values []string) error {
	name, one := strings.CutPrefix(key, envKey+".")
	switch {
	case one && len(values) == 0:
		delete(server.Env, name)
	case one:
		store.Set(&server.Env, name, values[0])
	case len(values) == 0:
		return fmt.Errorf("name the variable to unset, as %s.NAME", envKey)
	default:
		for _, pair := range values {
			name, value, ok := strings.Cut(pair, "=")
			if !ok {
				return fmt.Errorf("env takes NAME=VALUE, and %q is not that", pair)
			}
			store.Set(&server.Env, name, value)
		}
	}
	return nil
}
