package ops

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/sandbox/guard"
	"paddock/sandbox/paths"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// Hidings returns the operator's patterns of hidden files: all of them, or those that hold in a place.
func Hidings(ctx context.Context, s *state.State, at project.Place) ([]plugin.Hiding, error) {
	all, err := store.Get(ctx, s.Store, (*store.Tx).Hidings)
	return slices.DeleteFunc(all, func(h plugin.Hiding) bool {
		_, holds := h.At(at)
		return at.Workspace != "" && !holds
	}), err
}

// Hide hides the files that match some patterns from every plugin, in a place's project or everywhere.
func Hide(ctx context.Context, s *state.State, at project.Place, patterns []string) error {
	return changeHidings(ctx, s, at, patterns, "hidden", func(all []plugin.Hiding, h plugin.Hiding) ([]plugin.Hiding, error) {
		return append(slices.DeleteFunc(all, func(other plugin.Hiding) bool { return sameHiding(other, h) }), h), guard.CheckPattern(h.Pattern)
	})
}

// Unhide undoes [Hide].
func Unhide(ctx context.Context, s *state.State, at project.Place, patterns []string) error {
	return changeHidings(ctx, s, at, patterns, "no longer hidden", func(all []plugin.Hiding, h plugin.Hiding) ([]plugin.Hiding, error) {
		if i := slices.IndexFunc(all, func(other plugin.Hiding) bool { return sameHiding(other, h) }); i >= 0 {
			return slices.Delete(all, i, i+1), nil
		}
		i := slices.IndexFunc(all, func(other plugin.Hiding) bool { return other.Pattern == h.Pattern })
		switch {
		case i < 0:
			return nil, fmt.Errorf("%q is not one of your patterns; `paddock hide` lists them. To open a private file such as .env, grant it by name", h.Pattern)
		case all[i].Scope == project.Everywhere:
			return nil, fmt.Errorf("%q is hidden everywhere; leave out --workspace", h.Pattern)
		}
		return nil, fmt.Errorf("%q is hidden in one project; add %s", h.Pattern, plugin.ShellLine("--workspace", all[i].Scope.String()))
	})
}

func sameHiding(a, b plugin.Hiding) bool {
	return a.Pattern == b.Pattern && (a.Scope.Root == b.Scope.Root || a.Scope.ID != "" && a.Scope.ID == b.Scope.ID)
}

func changeHidings(ctx context.Context, s *state.State, at project.Place, patterns []string, outcome string,
	change func([]plugin.Hiding, plugin.Hiding) ([]plugin.Hiding, error),
) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		all, err := tx.Hidings()
		for _, typed := range patterns {
			h := plugin.Hiding{Scope: at.Project, Pattern: storedPattern(typed, s.Site("").Home, at)}
			if err == nil {
				all, err = change(all, h)
			}
			if err == nil {
				err = tx.AuditChange("", h.Scope, outcome, h.Pattern)
			}
		}
		return errors.Join(err, tx.PutHidings(all))
	})
}

// storedPattern follows the links in a full path, since files are judged by their real ones.
// Within its project the path is kept relative, so that it holds in every worktree.
func storedPattern(typed, home string, at project.Place) string {
	if rest, found := strings.CutPrefix(typed, "~/"); found {
		typed = home + "/" + rest
	}
	if !filepath.IsAbs(typed) || strings.Contains(typed, "..") {
		return typed
	}
	typed = project.RealPrefix(filepath.Clean(typed))
	if at.Checkout != "" && typed != at.Checkout && paths.Within(typed, at.Checkout) {
		return "." + typed[len(at.Checkout):]
	}
	return typed
}
