package session_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"paddock/manifest/tree"
	"paddock/supervisor/ops"
	"paddock/supervisor/session"
	"paddock/supervisor/state"
)

func openState(t testing.TB) *state.State {
	t.Setenv("HOME", t.TempDir())
	st, err := state.Open(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(st.Close(), tree.Remove(st.Dir))) })
	st.Throwaway = true
	return st
}

// install gives the plugin in dir a manifest, and approves all that it asks for.
func install(t testing.TB, st *state.State, dir, manifest string) {
	ctx := t.Context()
	must(t, os.WriteFile(filepath.Join(dir, "plugin.toml"), []byte(manifest), 0o600))
	installed, err := ops.Install(ctx, st, dir, ops.InstallOptions{})
	must(t, err)
	must(t, ops.Approve(ctx, st, ops.Request{Name: installed.Name}, func(step ops.Step) error {
		if review, ok := step.(*ops.Review); ok {
			review.Granted = review.Plugin.Manifest.Allow
		}
		return nil
	}))
}

func openSession(t testing.TB, st *state.State) *session.Session {
	s, err := session.Open(t.Context(), st, session.Options{Workspace: t.TempDir(), Log: func(text string) { t.Log(text) }})
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
