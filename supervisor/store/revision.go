package store

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrReplaced is in the error for a database whose files are no longer those that this process has open.
var ErrReplaced = errors.New("was deleted or replaced; start the harness again")

// Revision returns a number that changes with each [Store.Update]. It fails once the database has been
// replaced, since this process would go on reading the old one.
func (s *Store) Revision(ctx context.Context) (revision int64, err error) {
	if _, err := readFormat(ctx, s.db); err != nil {
		return 0, err
	}
	if err := s.db.QueryRowContext(brief(ctx), `SELECT number FROM revision`).Scan(&revision); err != nil {
		return 0, err
	}
	return revision, s.checkFiles()
}

// checkFiles compares the files on disk with those that SQLite has open. A database that was
// overwritten in place has an older revision of its own, so the next change is seen.
func (s *Store) checkFiles() error {
	now, err := os.Stat(s.path)
	if err != nil || !os.SameFile(now, s.opened) || s.holdsDeletedLog() {
		return fmt.Errorf("%s %w", s.path, ErrReplaced)
	}
	return nil
}

// holdsDeletedLog reports whether this process has open a log that is gone. SQLite deletes
// one only when nobody has it open, so a log that changes is looked for among our descriptors.
func (s *Store) holdsDeletedLog() bool {
	var logs [2]uint64
	for i, suffix := range []string{"-wal", "-shm"} {
		var stat unix.Stat_t
		_ = unix.Stat(s.path+suffix, &stat) // one that is missing has changed too
		logs[i] = stat.Ino
	}
	if last := s.logs.Load(); last != nil && *last == logs {
		return false
	} else if last != nil {
		descriptors, _ := os.ReadDir("/proc/self/fd")
		for _, descriptor := range descriptors {
			if target, _ := os.Readlink("/proc/self/fd/" + descriptor.Name()); target == s.path+"-wal (deleted)" || target == s.path+"-shm (deleted)" {
				return true
			}
		}
	}
	s.logs.Store(&logs)
	return false
}
