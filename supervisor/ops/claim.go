package ops

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"paddock/manifest/tree"
	"paddock/sandbox"
	"paddock/supervisor/store"
)

// claimGrace covers the moment between making a folder and locking it.
const claimGrace = 10 * time.Second

// A Claim is a folder in the state that lasts as long as its holder. The
// kernel drops its lock however that process ends, and a later sweep removes it.
type Claim struct {
	Dir  string
	lock *flock.Flock
}

// Claim makes a new folder for this process.
func (s *State) Claim() (*Claim, error) {
	dir, err := os.MkdirTemp(s.path(workDir), "")
	if err != nil {
		return nil, err
	}
	claim := &Claim{dir, folderLock(dir)}
	return claim, claim.lock.Lock()
}

// ID tells this claim from every other.
func (c *Claim) ID() string { return filepath.Base(c.Dir) }

// Release removes the folder. What cannot be removed now is left to a sweep.
func (c *Claim) Release() {
	_ = tree.Remove(c.Dir)
	_ = c.lock.Close()
}

// discard moves a folder into the claim, so that it vanishes at once and is deleted at leisure.
func (c *Claim) discard(dir string) error {
	bin, err := os.MkdirTemp(c.Dir, "")
	if err != nil {
		return err
	}
	if err := os.Rename(dir, filepath.Join(bin, "discarded")); !os.IsNotExist(err) {
		return err
	}
	return nil
}

func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// claimed reports whether a living process holds the claim with this id.
func (s *State) claimed(id string) bool { return locked(s.path(workDir, id)) }

func locked(path string) bool {
	lock := folderLock(path)
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Sweep removes what killed processes have left. Whatever it misses, the next one finds.
func (s *State) Sweep(ctx context.Context) {
	sandbox.Sweep()
	entries, _ := os.ReadDir(s.path(workDir))
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < claimGrace || s.claimed(entry.Name()) {
			continue
		}
		if s.Store.Note(ctx, func(tx *store.Tx) error { return tx.DeleteReport(entry.Name()) }) == nil {
			_ = tree.Remove(s.path(workDir, entry.Name()))
		}
	}
}

// SessionFolder returns the folder that the session with an id has claimed.
func (s *State) SessionFolder(id string) string { return s.path(workDir, id) }
