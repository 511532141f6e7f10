package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// Discover links each new folder in the state's plugins folder, unapproved.
// The error names those that cannot be linked.
func Discover(ctx context.Context, s *state.State) error {
	entries, err := os.ReadDir(s.DroppedDir())
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(s.DroppedDir(), 0o700)
	} else if err != nil || len(entries) == 0 {
		return err
	}
	var known map[string]bool
	err = s.Store.Read(ctx, func(tx *store.Tx) (err error) {
		known, _, err = tx.Places()
		return err
	})
	if err != nil {
		return err
	}
	for _, entry := range entries {
		dir := project.RealPrefix(filepath.Join(s.DroppedDir(), entry.Name()))
		if info, statErr := os.Stat(dir); statErr != nil || !info.IsDir() || known[dir] || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if _, failure := Install(ctx, s, dir, InstallOptions{Link: true}); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s is not linked: %w", dir, failure))
		}
	}
	return err
}
