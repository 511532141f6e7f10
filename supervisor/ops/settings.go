package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/supervisor/ops/build"
	"paddock/supervisor/plugin"
	"paddock/supervisor/pluginlog"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// Configure is [Adjust] for one key that is not a secret's, ahead of an approval. No values unsets it.
func Configure(ctx context.Context, s *state.State, name string, at project.Place, key string, values ...string) error {
	_, err := Adjust(ctx, s, name, Adjustment{For: at, Config: map[string][]string{key: values}, BeforeApproval: true})
	return err
}

func (e *edit) configure(s *state.State, at project.Place, key string, values ...string) error {
	p := s.Resolve(e.Record, e.Newest(), at)
	setting, declared := p.Manifest.Setting(key)
	if key == plugin.ArgsKey && !declared && p.Version.IsAdded() {
		return e.setArguments(s, values)
	}
	if value := strings.Join(values, "\n"); setting.Type == manifest.TypePath && value != "" && (len(values) == 1 || setting.Multiple) {
		values = setting.Items(value)
		for i, item := range values {
			values[i] = relativeAt(state.Absolute(item), at)
		}
	}
	return e.Configure(p, at.Project, key, values...)
}

// setArguments makes a new version of an added server.
func (e *edit) setArguments(s *state.State, args []string) error {
	current := e.Newest()
	next := plugin.CloneAdded(current.Manifest)
	args, paths := pathArguments(s, newFinder(), next.Servers[0].Command, args, next.Allow)
	next.Servers[0].Args, next.Allow = args, next.Allow.With(paths...)
	if home, found := homeProject(e.Record, s.Here()); found && (current.InProject() || !e.ApprovedBeyond(home.Project)) {
		next = InProject(next, home)
	}
	plan, err := build.For(next)
	if err != nil {
		return err
	}
	rebuild := slices.ContainsFunc(plan.Installs, func(i build.Install) bool { return current.Installs()[i.Key()] == nil })
	if waits, err := e.Revise(newID(), next, rebuild); waits || err != nil {
		return err
	}
	return e.tx.MoveRecordings(e.Name, current.ID, e.Approved.ID)
}

// SettingsAdjustment returns what sets or, for nil, unsets settings that a plugin declares, secret or not.
// A plugin's own page saves through it, so it touches no limit and no command.
func SettingsAdjustment(ctx context.Context, s *state.State, name string, values map[string]*string) (Adjustment, error) {
	a := Adjustment{Config: map[string][]string{}, Secrets: map[string]*plugin.SecretChange{}}
	p, err := s.Newest(ctx, name, project.Place{})
	if err != nil {
		return a, err
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		setting, declared := p.Manifest.Setting(key)
		switch value, secret := values[key], setting.Type == manifest.TypeSecret; {
		case !declared:
			err = errors.Join(err, fmt.Errorf("%s declares no setting %.100q", name, key))
		case secret && value == nil:
			a.Secrets[key] = nil
		case secret && *value == pluginlog.Masked: // a page has saved what it read
		case secret:
			a.Secrets[key] = &plugin.SecretChange{Value: *value}
		case value == nil:
			a.Config[key] = nil
		default:
			a.Config[key] = []string{*value}
		}
	}
	return a, err
}

// Give sets one setting, secret or not, ahead of an approval.
func Give(ctx context.Context, s *state.State, name string, setting manifest.Setting, value string) error {
	if setting.Type == manifest.TypeSecret {
		return SetSecret(ctx, s, name, setting.Key, []byte(value), false)
	}
	return Configure(ctx, s, name, project.Place{}, setting.Key, value)
}
