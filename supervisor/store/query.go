package store

import "context"

// Get returns what get finds in one consistent view. It is [Store.Read] for one result.
func Get[T any](ctx context.Context, s *Store, get func(*Tx) (T, error)) (result T, err error) {
	err = s.Read(ctx, func(tx *Tx) (err error) {
		result, err = get(tx)
		return err
	})
	return result, err
}

// inList follows a column in a query, and takes a document that is a list of any length.
const inList = ` IN (SELECT value FROM json_each(CAST(? AS TEXT)))`

// selectOne is selectAll for a query with at most one row. With none, it returns the zero value.
func selectOne[T any](t *Tx, columns func(*T) []any, query string, args ...any) (row T, found bool, _ error) {
	rows, err := selectAll(t, columns, query, args...)
	if len(rows) == 0 {
		return row, false, err
	}
	return rows[0], true, err
}

// asValue is the columns of a row that is one plain value.
func asValue[T any](row *T) []any { return []any{row} }

// asDocument is the columns of a row that is one document.
func asDocument[T any](row *T) []any { return []any{document{row}} }

// selectAll runs a query and returns its rows. columns says where each of a
// row's columns goes.
func selectAll[T any](t *Tx, columns func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := t.query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
