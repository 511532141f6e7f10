package store

import (
	"errors"
	"fmt"
	"slices"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// withRemedy adds what to do about those of SQLite's errors that a person can mend.
func withRemedy(err error) error {
	failure, ok := err.(*sqlite.Error) //nolint:errorlint // one that is wrapped has been explained
	switch {
	case ok && isFull(err):
		return fmt.Errorf("%w; if the disk is full, make room and try again", err)
	case ok && (failure.Code() == codes.SQLITE_CORRUPT || failure.Code() == codes.SQLITE_NOTADB):
		return fmt.Errorf("%w; restore its whole folder from a backup, or move that aside to start afresh", err)
	}
	return err
}

// isFull reports whether an error is one that a full disk or quota gives.
func isFull(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && slices.Contains([]int{codes.SQLITE_FULL, codes.SQLITE_IOERR_SHMSIZE, codes.SQLITE_IOERR_SHMOPEN, codes.SQLITE_IOERR_WRITE}, failure.Code())
}
