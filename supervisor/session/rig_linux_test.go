package session_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"paddock/manifest/tree"
	"paddock/supervisor/ops"
	"paddock/supervisor/session"
	"paddock/supervisor/store"
)

func openState(b *testing.B) *ops.State {
	b.Setenv("HOME", b.TempDir())
	state, err := ops.Open(b.Context(), b.TempDir(), session.Survey)
	must(b, err)
	b.Cleanup(func() { must(b, errors.Join(state.Close(), tree.Remove(state.Dir))) })
	state.Throwaway = true
	return state
}

// install gives the plugin in dir a manifest, and approves all that it asks for.
func install(b *testing.B, state *ops.State, dir, manifest string) {
	ctx := b.Context()
	must(b, os.WriteFile(filepath.Join(dir, "plugin.toml"), []byte(manifest), 0o600))
	installed, err := state.Install(ctx, dir, ops.InstallOptions{})
	must(b, err)
	review, err := state.Review(ctx, installed.Name, store.Everywhere)
	must(b, err)
	trial, err := review.Try(ctx, review.Plugin.Manifest.Allow)
	must(b, err)
	must(b, trial.Accept(ctx))
}

func openSession(b *testing.B, state *ops.State) *session.Session {
	s, err := session.Open(b.Context(), state, session.Options{Workspace: b.TempDir(), Log: func(text string) { b.Log(text) }})
	must(b, err)
	b.Cleanup(s.Close)
	return s
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
