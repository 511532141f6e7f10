package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"paddock/supervisor/store"
)

// Discover links each new folder in the state's plugins folder, unapproved.
// The error names those that cannot be linked.
func (s *State) Discover(ctx context.Context) error {
	entries, err := os.ReadDir(s.path(droppedDir))
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(s.path(droppedDir), 0o700)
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
		dir := realPrefix(s.path(droppedDir, entry.Name()))
		if info, statErr := os.Stat(dir); statErr != nil || !info.IsDir() || known[dir] || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if _, failure := s.Install(ctx, dir, InstallOptions{Link: true}); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s is not linked: %w", dir, failure))
		}
	}
	return err
}
