package store

import (
	"fmt"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// withRemedy adds what to do about those of SQLite's errors that a person can mend.
func withRemedy(err error) error {
	failure, ok := err.(*sqlite.Error) //nolint:errorlint // one that is wrapped has been explained
	if !ok {
		return err
	}
	switch failure.Code() {
	case codes.SQLITE_FULL, codes.SQLITE_IOERR_SHMSIZE, codes.SQLITE_IOERR_WRITE:
		return fmt.Errorf("%w; if the disk is full, make room and try again", err)
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return fmt.Errorf("%w; restore its whole folder from a backup, or move that aside to start afresh", err)
	}
	return err
}
