package store

import (
	"errors"
	"strings"
	"time"
)

// A Node is a node that a plugin added to a workspace's graph, or what plugins
// have said of a file, in which case it has no parent.
type Node struct {
	ID, Parent, Kind, Name, Description string
	Tags                                []string
	CreatedBy, ChangedBy                string
	Changed                             time.Time
}

const nodeColumns = `id, parent, kind, name, description, tags, created_by, changed_by, changed`

func (n *Node) columns() []any {
	return []any{&n.ID, &n.Parent, &n.Kind, &n.Name, &n.Description, document{&n.Tags}, &n.CreatedBy, &n.ChangedBy, instant{&n.Changed}}
}

// A Link leads from one node to another.
type Link struct {
	From      string `json:"from"`
	To        string `json:"to"`
	Label     string `json:"label,omitempty"`
	CreatedBy string `json:"createdBy"`
}

func (l *Link) columns() []any { return []any{&l.From, &l.To, &l.Label, &l.CreatedBy} }

// A Graph is one workspace's nodes and links, within a transaction. A limit of -1 is none.
type Graph struct {
	tx        *Tx
	workspace string
}

// Graph returns the graph of a workspace.
func (t *Tx) Graph(workspace string) Graph { return Graph{t, workspace} }

func (g Graph) nodes(condition string, args ...any) ([]Node, error) {
	return selectAll(g.tx, (*Node).columns, `SELECT `+nodeColumns+` FROM nodes WHERE workspace = ? `+condition, append([]any{g.workspace}, args...)...)
}

// Nodes returns those of the nodes with these ids that exist.
func (g Graph) Nodes(ids ...string) ([]Node, error) {
	if len(ids) == 1 {
		return g.nodes(`AND id = ?`, ids[0])
	}
	return g.nodes(`AND id`+inList, document{ids})
}

// Children returns the nodes under a parent, oldest first.
func (g Graph) Children(parent string, offset, limit int) ([]Node, error) {
	return g.nodes(`AND parent = ? ORDER BY rowid LIMIT ? OFFSET ?`, parent, limit, offset)
}

// Search returns the nodes that hold every one of some lowercase words, oldest first.
func (g Graph) Search(words []string, limit int) ([]Node, error) {
	var args []any
	for _, word := range words {
		args = append(args, word)
	}
	return g.nodes(strings.Repeat(`AND instr(words, ?) `, len(words))+`ORDER BY rowid LIMIT ?`, append(args, limit)...)
}

// Count adds to the number of nodes and links that the graph holds. It returns
// that, and a serial number that it has never returned before.
func (g Graph) Count(added int64) (size, serial int64, err error) {
	_, _, err = selectOne(g.tx, func(*struct{}) []any { return []any{&size, &serial} }, `INSERT INTO graphs VALUES (?1, ?2, 1)
		ON CONFLICT DO UPDATE SET size = size + ?2, serial = serial + 1 RETURNING size, serial`, g.workspace, added)
	return size, serial, err
}

// Put saves a node.
func (g Graph) Put(n Node) error {
	words := strings.ToLower(strings.Join(append([]string{n.Kind, n.Name, n.Description}, n.Tags...), "\n"))
	return g.tx.exec(`INSERT INTO nodes (workspace, words, `+nodeColumns+`) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
		ON CONFLICT DO UPDATE SET words = ?2, parent = ?4, name = ?6, description = ?7, tags = ?8, changed_by = ?10, changed = ?11`,
		append([]any{g.workspace, words}, n.columns()...)...)
}

// Remove removes a node, all under it and their links, and returns how many of both that was.
func (g Graph) Remove(id string) (removed int64, _ error) {
	const doomed = `WITH RECURSIVE doomed(id) AS
		(SELECT ?2 UNION SELECT nodes.id FROM doomed CROSS JOIN nodes ON workspace = ?1 AND parent = doomed.id) DELETE FROM `
	for _, rows := range []string{`links WHERE source`, `links ` + byTarget + `WHERE target`, `nodes WHERE id`} {
		count, err := g.change(doomed+rows+` IN doomed AND workspace = ?1`, id)
		if removed += count; err != nil {
			return 0, err
		}
	}
	return removed, nil
}

// Link adds a link, and returns 1 unless it was there.
func (g Graph) Link(l Link) (int64, error) {
	return g.change(`INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?, ?)`, l.columns()...)
}

// Unlink removes a link, and returns 1 if it was there.
func (g Graph) Unlink(l Link) (int64, error) {
	return g.change(`DELETE FROM links WHERE workspace = ? AND source = ? AND target = ? AND label = ?`, l.From, l.To, l.Label)
}

func (g Graph) change(statement string, args ...any) (int64, error) {
	result, err := g.tx.run(statement, append([]any{g.workspace}, args...)...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

const (
	selectLinks = `SELECT source, target, label, created_by FROM links `
	// byTarget is needed because SQLite would rather scan a workspace's links by their key.
	byTarget = `INDEXED BY links_by_target `
)

// Links returns the links from a node, then those to it.
func (g Graph) Links(id string, offset, limit int) ([]Link, error) {
	return selectAll(g.tx, (*Link).columns,
		selectLinks+`WHERE workspace = ?1 AND source = ?2 UNION ALL `+
			selectLinks+byTarget+`WHERE workspace = ?1 AND target = ?2 AND source != ?2 LIMIT ?3 OFFSET ?4`, g.workspace, id, limit, offset)
}

// AllLinks returns every link.
func (g Graph) AllLinks() ([]Link, error) {
	return selectAll(g.tx, (*Link).columns, selectLinks+`WHERE workspace = ?1 ORDER BY source, target, label`, g.workspace)
}

// Clear forgets the whole graph.
func (g Graph) Clear() (err error) {
	for _, table := range []string{"nodes", "links", "graphs"} {
		err = errors.Join(err, g.tx.exec(`DELETE FROM `+table+` WHERE workspace = ?`, g.workspace))
	}
	return err
}
