package state

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"paddock/manifest/tree"
	"paddock/sandbox"
	"paddock/supervisor/store"
)

// lockGrace covers the moment between making a folder and locking it.
const lockGrace = 10 * time.Second

// A WorkFolder is a folder in the state that lasts as long as its holder. The
// kernel drops its lock however that process ends, and a later sweep removes it.
type WorkFolder struct {
	Dir  string
	lock *flock.Flock
}

// NewWorkFolder makes a new folder for this process.
func (s *State) NewWorkFolder() (*WorkFolder, error) {
	dir, err := os.MkdirTemp(s.path(workDir), "")
	if err != nil {
		return nil, err
	}
	folder := &WorkFolder{dir, folderLock(dir)}
	return folder, folder.lock.Lock()
}

// ID tells this folder from every other.
func (w *WorkFolder) ID() string { return filepath.Base(w.Dir) }

// Release removes the folder. What cannot be removed now is left to a sweep.
func (w *WorkFolder) Release() {
	_ = tree.Remove(w.Dir)
	_ = w.lock.Close()
}

// discard moves a folder into this one, so that it vanishes at once and is deleted at leisure.
func (w *WorkFolder) discard(dir string) error {
	bin, err := os.MkdirTemp(w.Dir, "")
	if err != nil {
		return err
	}
	if err := os.Rename(dir, filepath.Join(bin, "discarded")); !os.IsNotExist(err) {
		return err
	}
	return nil
}

func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// held reports whether a living process holds the work folder with this id.
func (s *State) held(id string) bool { return Locked(s.path(workDir, id)) }

// Locked reports whether a living process holds the lock on a file or folder.
func Locked(path string) bool {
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
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < lockGrace || s.held(entry.Name()) {
			continue
		}
		if s.Store.UpdateQuietly(ctx, func(tx *store.Tx) error { return tx.DeleteReport(entry.Name()) }) == nil {
			_ = tree.Remove(s.path(workDir, entry.Name()))
		}
	}
}

// SessionFolder returns the folder that the session with an id holds.
func (s *State) SessionFolder(id string) string { return s.path(workDir, id) }

// endFile in a session's folder asks it to end. A signal would end every session of its process.
const endFile = "end"

// AskToEnd asks the session with an id to end.
func (s *State) AskToEnd(id string) error {
	return os.WriteFile(filepath.Join(s.SessionFolder(id), endFile), nil, 0o600)
}

// AskedToEnd reports whether [State.AskToEnd] has been called for the session that holds this folder.
func (w *WorkFolder) AskedToEnd() bool {
	_, err := os.Lstat(filepath.Join(w.Dir, endFile))
	return err == nil
}

// Sessions returns the reports of the sessions that are running now.
func (s *State) Sessions(ctx context.Context) ([]store.Report, error) {
	reports, err := store.Get(ctx, s.Store, (*store.Tx).Reports)
	reports = slices.DeleteFunc(reports, func(r store.Report) bool { return !s.held(r.ID) })
	slices.SortFunc(reports, func(a, b store.Report) int { return a.Started.Compare(b.Started) })
	return reports, err
}

// EventLock returns the file that is locked by the one process that handles a plugin's events in a workspace.
func (s *State) EventLock(name, workspace string) string {
	return s.path(eventsDir, fmt.Sprintf("%s-%.8x.lock", name, sha256.Sum256([]byte(workspace))))
}
