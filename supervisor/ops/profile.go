package ops

import (
	"context"
	"errors"
	"slices"

	"paddock/manifest"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// Profiles returns every profile.
func Profiles(ctx context.Context, s *state.State) ([]plugin.Profile, error) {
	return store.Get(ctx, s.Store, (*store.Tx).Profiles)
}

// SetProfile makes or replaces a profile. It takes a tool's own name or the one that agents see.
func SetProfile(ctx context.Context, s *state.State, profile plugin.Profile) error {
	before, _ := s.Profile(ctx, profile.Name) // there may be none
	members := map[string][]string{}
	for name, tools := range profile.Plugins {
		var err error
		// What it holds already may since have been uninstalled.
		if old, held := before.Plugins[name]; held && slices.Equal(old, tools) {
			members[name] = tools
		} else if members[name], err = toolKeys(ctx, s, name, tools); err != nil {
			return err
		}
	}
	profile.Plugins = members
	return RestoreProfile(ctx, s, profile)
}

// RestoreProfile saves a profile as it is, even if it names plugins that are not installed.
func RestoreProfile(ctx context.Context, s *state.State, profile plugin.Profile) error {
	if err := manifest.CheckNameOf("profile", profile.Name); err != nil {
		return err
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		// An earlier release left a deleted profile's tokens behind.
		if _, err := tx.Profile(profile.Name); errors.Is(err, store.ErrNoProfile) {
			if err := revokeTokensOf(tx, profile.Name); err != nil {
				return err
			}
		}
		return errors.Join(tx.PutProfile(profile), tx.AuditChange("", project.Everywhere, "profile set", profile.Name+": "+profile.Members()))
	})
}

func toolKeys(ctx context.Context, s *state.State, name string, typed []string) ([]string, error) {
	p, err := approvedSomewhere(ctx, s, name, project.Place{})
	if err != nil {
		return nil, err
	}
	keys := make([]string, len(typed))
	for i, tool := range typed {
		found, err := p.FindTool(tool)
		if err != nil {
			return nil, err
		}
		keys[i] = found.Key()
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

// DeleteProfile removes a profile and revokes its tokens. A session that serves it then serves nothing.
func DeleteProfile(ctx context.Context, s *state.State, name string) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		if _, err := tx.Profile(name); err != nil {
			return err
		}
		return errors.Join(tx.DeleteProfile(name), revokeTokensOf(tx, name), tx.AuditChange("", project.Everywhere, "profile deleted", name))
	})
}
