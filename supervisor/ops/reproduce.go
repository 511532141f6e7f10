package ops

import (
	"context"
	"errors"

	"paddock/manifest"
	"paddock/supervisor/store"
)

// AddAsIs installs a server that was added on another machine, with just the manifest that it had there.
func (s *State) AddAsIs(ctx context.Context, plugin *manifest.Plugin, source string, options InstallOptions) error {
	if plugin.Setup != nil || len(plugin.Main)+len(plugin.Tools) > 0 {
		return errors.New("a server that was added has one command and nothing else; export it again")
	}
	if err := plugin.Validate(); err != nil {
		return err
	}
	_, err := s.register(ctx, &store.Version{Manifest: plugin, Source: source}, options, nil)
	return err
}

// Verify checks that the files of a plugin's approved version are the ones that were approved.
func (s *State) Verify(ctx context.Context, name string) error {
	p, err := s.Plugin(ctx, name, store.Everywhere)
	if err != nil {
		return err
	}
	return s.verify(ctx, name, p.Version)
}
