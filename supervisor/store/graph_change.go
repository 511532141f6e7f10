package store

import (
	"errors"
)

// graphChangesKept bounds the graph changes that wait for a process to turn them into events.
const graphChangesKept = 100_000

// A GraphChange is an entry of the log from which graph events come.
type GraphChange struct {
	Number int64
	Kind   string
	Node   string
	By     string
	Depth  int // of the event that was being handled, or zero
}

// Log notes a change, if a feed in the workspace follows the graph. The name of such a feed starts with "graph ".
func (g Graph) Log(c GraphChange) error {
	result, err := g.tx.run(`INSERT INTO graph_changes SELECT NULL, ?1, ?2, ?3, ?4, ?5 WHERE EXISTS
		(SELECT 1 FROM event_queues q CROSS JOIN event_marks ON queue = q.id WHERE workspace = ?1 AND feed GLOB 'graph *')`,
		g.workspace, c.Kind, c.Node, c.By, c.Depth)
	if err != nil {
		return err
	}
	added, countErr := result.RowsAffected()
	number, err := result.LastInsertId()
	if added == 0 || number%1000 != 0 {
		return errors.Join(countErr, err)
	}
	return g.tx.exec(`DELETE FROM graph_changes WHERE number <= ?`, number-graphChangesKept)
}

// Changes returns the logged changes after a number, oldest first.
func (g Graph) Changes(after int64, limit int) ([]GraphChange, error) {
	return selectAll(g.tx, func(c *GraphChange) []any { return []any{&c.Number, &c.Kind, &c.Node, &c.By, &c.Depth} },
		`SELECT number, kind, node, author, depth FROM graph_changes WHERE workspace = ? AND number > ? ORDER BY number LIMIT ?`, g.workspace, after, limit)
}

// LastChange returns the number of the last change that was logged in any workspace.
func (g Graph) LastChange() (number int64, _ error) {
	return number, g.tx.tx.QueryRowContext(g.tx.ctx, `SELECT coalesce(max(number), 0) FROM graph_changes`).Scan(&number)
}
