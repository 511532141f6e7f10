package store

import (
	"database/sql"
	"sync"
)

// A pool is connections, with the statements that are kept prepared on them.
type pool struct {
	*sql.DB
	prepared sync.Map // by their text
}

// repeating returns the transaction for work that is done for every event, where parsing a statement
// costs more than running it. Other work is spared the second connection that preparing one takes.
func (t *Tx) repeating() *Tx {
	repeating := *t
	repeating.repeats = true
	return &repeating
}

// kept returns nil for a statement that is not kept. If it is faulty, running it says why.
func (t *Tx) kept(text string) *sql.Stmt {
	if !t.repeats {
		return nil
	}
	statement, known := t.pool.prepared.Load(text)
	if !known {
		fresh, err := t.pool.PrepareContext(t.ctx, text)
		if err != nil {
			return nil
		}
		if statement, known = t.pool.prepared.LoadOrStore(text, fresh); known {
			fresh.Close()
		}
	}
	return t.tx.StmtContext(t.ctx, statement.(*sql.Stmt))
}

func (t *Tx) run(text string, args ...any) (sql.Result, error) {
	if statement := t.kept(text); statement != nil {
		return statement.ExecContext(t.ctx, args...)
	}
	return t.tx.ExecContext(t.ctx, text, args...)
}

func (t *Tx) query(text string, args ...any) (*sql.Rows, error) {
	if statement := t.kept(text); statement != nil {
		return statement.QueryContext(t.ctx, args...)
	}
	return t.tx.QueryContext(t.ctx, text, args...)
}
