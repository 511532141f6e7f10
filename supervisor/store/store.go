// Package store is Paddock's SQLite database, which the command line and every
// running serve share.
//
// Start with [Open]. All access is through a transaction, from [Store.Read],
// [Store.Update] or [Store.UpdateQuietly].
package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	_ "modernc.org/sqlite" // the driver
)

// A Store is an open database. It is safe for concurrent use, and any number
// of processes may open the same file.
type Store struct {
	db       *pool
	unsynced *pool     // whose commits do not wait for the disk
	opening  sync.Once // of unsynced
	address  string
	path     string
	opened   os.FileInfo               // of path
	logs     atomic.Pointer[[2]uint64] // the inodes of its -wal and -shm files at the last look
}

// Open opens the database at path, making or upgrading it if need be. mayCreate, if
// there is one, says why a new database must not be made there.
func Open(ctx context.Context, path string, mayCreate func() error) (*Store, error) {
	// Writers take the lock as they begin, so that they queue instead of failing midway.
	address := url.URL{Scheme: "file", Path: path, RawQuery: "_txlock=immediate&_pragma=busy_timeout(30000)"}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	s := &Store{db: &pool{DB: db}, address: address.String(), path: path}
	if err := s.withRoom(func() error { return s.migrate(ctx, mayCreate) }); err != nil {
		db.Close()
		return nil, fmt.Errorf("cannot open %s: %w", path, withRemedy(err))
	}
	s.opened, err = os.Stat(path)
	return s, err
}

// Close closes the database.
func (s *Store) Close() error {
	s.opening.Do(func() {}) // none is opened from now on
	if s.unsynced != nil {
		s.unsynced.Close()
	}
	return s.db.Close()
}

// Read runs read on one consistent view. It never waits for a writer.
func (s *Store) Read(ctx context.Context, read func(*Tx) error) error {
	return s.transact(brief(ctx), s.db, &sql.TxOptions{ReadOnly: true}, read)
}

// Update makes a change that running sessions must act on. If change fails,
// nothing of it is kept. On a full disk, change may be called more than once.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	err := s.withRoom(func() error {
		return s.UpdateQuietly(ctx, func(tx *Tx) error {
			if err := change(tx); err != nil {
				return err
			}
			// A count would come round again after an older state is restored.
			return tx.exec(`UPDATE revision SET number = random()`)
		})
	})
	if err == nil {
		_ = os.Chtimes(s.path, time.Now(), time.Now()) // for the sessions that watch its folder; they also look by themselves
		s.fillReserve()
	}
	return err
}

// UpdateQuietly is like Update, for what running sessions need not hear of.
func (s *Store) UpdateQuietly(ctx context.Context, change func(*Tx) error) error {
	return s.transact(ctx, s.db, nil, change)
}

// UpdateUnsynced is like UpdateQuietly, but does not wait for the disk. It outlasts any crash of a process;
// a power cut before the next synced update may undo it whole, so it is for work that would be redone.
func (s *Store) UpdateUnsynced(ctx context.Context, change func(*Tx) error) error {
	s.opening.Do(func() {
		db, _ := sql.Open("sqlite", s.address+"&_pragma=synchronous(NORMAL)") // Open has succeeded with this driver
		s.unsynced = &pool{DB: db}
	})
	return s.transact(ctx, cmp.Or(s.unsynced, s.db), nil, func(tx *Tx) error { return change(tx.repeating()) })
}

// brief returns the context for a read, which is too short to be worth
// cancelling: watching for that takes a goroutine for each query.
func brief(ctx context.Context) context.Context { return context.WithoutCancel(ctx) }

func (s *Store) transact(ctx context.Context, db *pool, options *sql.TxOptions, work func(*Tx) error) error {
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return fmt.Errorf("cannot use %s: %w", s.path, withRemedy(err))
	}
	// A newer Paddock may upgrade the database while this one has it open.
	if _, err = readFormat(ctx, tx); err == nil {
		err = work(&Tx{ctx: ctx, tx: tx, pool: db})
	}
	if err != nil {
		_ = tx.Rollback() // err is the one that explains
		return withRemedy(err)
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("cannot save to %s, so nothing has changed: %w", s.path, withRemedy(err))
	}
	return nil
}

// A Tx is one transaction, valid until the function that was given it returns.
type Tx struct {
	ctx     context.Context
	tx      *sql.Tx
	pool    *pool
	repeats bool // see repeating
}

// Attempt runs work within the transaction. If it fails, only what it did is undone.
func (t *Tx) Attempt(work func(*Tx) error) error {
	if err := t.exec(`SAVEPOINT attempt`); err != nil {
		return err
	}
	if err := work(t); err != nil {
		_ = t.exec(`ROLLBACK TO attempt; RELEASE attempt`) // err is the one that explains
		return err
	}
	return t.exec(`RELEASE attempt`)
}

func (t *Tx) exec(statement string, args ...any) error {
	_, err := t.run(statement, args...)
	return err
}
