package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// Format numbers what this version writes: the tables, the records in them, and the files around the database.
const Format = len(migrations)

// ErrNewerFormat is wrapped by the error for a state that this version must leave alone.
var ErrNewerFormat = errors.New("a newer Paddock has written the state")

// formatSuffix names the file beside the database that repeats its format. SQLite cannot be asked
// without leaving a trace: after a crash, even a reader rewrites the database from its log.
const formatSuffix = ".format"

// CheckFormat refuses the database at path if its format is newer. It changes nothing on disk.
func CheckFormat(path string) error {
	text, _ := os.ReadFile(path + formatSuffix) // without it, the database itself is asked later
	format, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return refuseNewer(format)
}

func refuseNewer(format int) error {
	if format > Format {
		return fmt.Errorf("%w, in format %d, and this one reads up to format %d; upgrade Paddock and start it again", ErrNewerFormat, format, Format)
	}
	return nil
}

// A querier is a database or a transaction.
type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// readFormat fails for a newer format.
func readFormat(ctx context.Context, from querier) (format int, err error) {
	if err := from.QueryRowContext(brief(ctx), `PRAGMA user_version`).Scan(&format); err != nil {
		return 0, err
	}
	return format, refuseNewer(format)
}

func (s *Store) migrate(ctx context.Context, mayCreate func() error) error {
	if format, err := readFormat(ctx, s.db); err != nil || format == Format {
		return err
	}
	// SQLite does not queue processes that switch to WAL at once, so this lock does.
	lock := flock.New(s.path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	format, err := readFormat(ctx, s.db)
	if err != nil || format == Format {
		return err
	}
	if format == 0 && mayCreate != nil {
		if err := mayCreate(); err != nil {
			return err
		}
	}
	if _, err := s.db.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	return s.UpdateQuietly(ctx, func(tx *Tx) error {
		for _, migration := range migrations[format:] {
			if err := tx.exec(migration.sql); err != nil {
				return err
			}
			if migration.rewrite == nil {
				continue
			}
			if err := migration.rewrite(tx); err != nil {
				return err
			}
		}
		if err := tx.exec(fmt.Sprintf(`PRAGMA user_version = %d`, Format)); err != nil {
			return err
		}
		return os.WriteFile(s.path+formatSuffix, fmt.Appendln(nil, Format), 0o600)
	})
}
