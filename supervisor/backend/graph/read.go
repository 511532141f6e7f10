package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"paddock/capability/host"
	"paddock/supervisor/backend/walk"
	"paddock/supervisor/store"
)

// Node returns one node.
func (g Graph) Node(ctx context.Context, p host.NodeParams) (host.Node, error) {
	return read(ctx, g, func(v view) (host.Node, error) { return v.node(p.ID) })
}

// Children lists a folder's entries, then the nodes that plugins put under a node.
func (g Graph) Children(ctx context.Context, p host.PageParams) (host.Nodes, error) {
	return read(ctx, g, func(v view) (none host.Nodes, _ error) {
		parent, err := v.node(p.ID)
		if err != nil {
			return none, err
		}
		entries, err := v.entries(parent)
		if err != nil {
			return none, err
		}
		wanted := p.End() + 1 // one more tells whether another page follows
		nodes, err := v.fileNodes(part(entries, p.Offset, wanted))
		if err != nil {
			return none, err
		}
		rows, err := v.rows.Children(parent.ID, max(p.Offset-len(entries), 0), wanted-p.Offset-len(nodes))
		nodes, more := page(append(nodes, v.fromRows(rows)...), p.Page)
		return host.Nodes{Nodes: nodes, More: more}, err
	})
}

func (v view) entries(node host.Node) ([]walk.Entry, error) {
	if node.Kind != "folder" {
		return nil, nil
	}
	tree, err := v.files.Tree()
	if err != nil {
		return nil, err
	}
	entries, err := tree.List(strings.TrimPrefix(node.ID, filePrefix))
	if errors.Is(err, walk.ErrIgnored) || errors.Is(err, syscall.ENOTDIR) { // the latter is a link to a folder
		return nil, nil
	}
	return entries, err
}

// Neighbors lists the links from and to a node.
func (g Graph) Neighbors(ctx context.Context, p host.PageParams) (host.Neighbors, error) {
	return read(ctx, g, func(v view) (found host.Neighbors, _ error) {
		node, err := v.node(p.ID)
		if err != nil {
			return found, err
		}
		links, err := v.rows.Links(node.ID, p.Offset, p.End()-p.Offset+1)
		links, found.More = page(links, p.Page)
		for _, link := range links {
			other, direction := link.To, "out"
			if link.From != node.ID {
				other, direction = link.From, "in"
			}
			end, err := v.node(other)
			if err != nil { // a file that has become a link out of the workspace, or unreadable
				end = host.Node{ID: other, Kind: "file", Name: other, Missing: true}
			}
			found.Neighbors = append(found.Neighbors, host.Neighbor{Node: end, Label: link.Label, Direction: direction, CreatedBy: link.CreatedBy})
		}
		return found, err
	})
}

// Search finds what plugins wrote that holds every word of a query, then the files whose paths do.
func (g Graph) Search(ctx context.Context, p host.SearchParams) (host.Nodes, error) {
	if len(p.Query) > host.MaxQuery { // a person's does not pass the gate
		return host.Nodes{}, fmt.Errorf("a search has at most %d bytes; use fewer words", host.MaxQuery)
	}
	words := strings.Fields(strings.ToLower(p.Query))
	nodes, err := g.matching(ctx, words, p.End()+1)
	nodes, more := page(part(nodes, p.Offset, len(nodes)), p.Page)
	return host.Nodes{Nodes: nodes, More: more}, err
}

func (g Graph) matching(ctx context.Context, words []string, limit int) ([]host.Node, error) {
	tree, err := g.files.Tree()
	if err != nil {
		return nil, err
	}
	entries, err := tree.Find(ctx, ".", func(entry walk.Entry) bool {
		path := strings.ToLower(entry.Path)
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(path, word) })
	})
	if err != nil {
		return nil, err
	}
	return read(ctx, g, func(v view) ([]host.Node, error) {
		rows, err := v.rows.Search(words, limit)
		if err != nil {
			return nil, err
		}
		listed := map[string]bool{}
		for _, row := range rows {
			listed[row.ID] = true
		}
		entries = slices.DeleteFunc(part(entries, 0, limit), func(entry walk.Entry) bool { return listed[filePrefix+entry.Path] })
		nodes, err := v.fileNodes(part(entries, 0, limit-len(rows)))
		return append(v.fromRows(rows), nodes...), err
	})
}

// A View is a node with its surroundings, as a person browses it.
type View struct {
	Node      host.Node      `json:"node"`
	Children  host.Nodes     `json:"children"`
	Neighbors host.Neighbors `json:"links"`
}

// Browse returns a node, with one page of its children and of its links.
func (g Graph) Browse(ctx context.Context, p host.PageParams) (v View, err error) {
	if v.Node, err = g.Node(ctx, p.NodeParams); err != nil {
		return v, err
	}
	if v.Children, err = g.Children(ctx, p); err != nil {
		return v, err
	}
	v.Neighbors, err = g.Neighbors(ctx, p)
	return v, err
}

// An Export is a whole graph.
type Export struct {
	Workspace string       `json:"workspace"`
	Nodes     []host.Node  `json:"nodes"`
	Links     []store.Link `json:"links"`
}

// Export returns all that plugins have added, with the files and folders that it hangs from or leads to.
func (g Graph) Export(ctx context.Context) (Export, error) {
	return read(ctx, g, func(v view) (Export, error) {
		rows, rowsErr := v.rows.Search(nil, -1)
		links, linksErr := v.rows.AllLinks()
		export := Export{g.workspace, v.fromRows(rows), links}
		known := map[string]bool{"": true}
		for _, node := range export.Nodes {
			known[node.ID] = true
		}
		include := func(id string) {
			if !known[id] {
				known[id] = true
				file := v.fromRow(store.Node{ID: id})
				export.Nodes = append(export.Nodes, file)
			}
		}
		include(Root)
		for _, link := range links {
			include(link.From)
			include(link.To)
		}
		for i := 0; i < len(export.Nodes); i++ { // it grows, up to the root
			include(export.Nodes[i].Parent)
		}
		return export, errors.Join(rowsErr, linksErr)
	})
}

func (v view) fromRows(rows []store.Node) []host.Node {
	nodes := make([]host.Node, len(rows))
	for i, row := range rows {
		nodes[i] = v.fromRow(row)
	}
	return nodes
}

// fileNodes returns entries with what plugins have said of them.
func (v view) fileNodes(entries []walk.Entry) ([]host.Node, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	nodes, ids, places := make([]host.Node, len(entries)), make([]string, len(entries)), map[string]int{}
	for i, entry := range entries {
		nodes[i] = v.fileNode(entry.Path, entry.Folder)
		ids[i], places[nodes[i].ID] = nodes[i].ID, i
	}
	rows, err := v.rows.Nodes(ids...)
	for _, row := range rows {
		if i, listed := places[row.ID]; listed {
			nodes[i] = annotated(nodes[i], row)
		}
	}
	return nodes, err
}

func part[T any](all []T, from, to int) []T { return all[min(from, len(all)):min(to, len(all))] }

// page cuts items, which begin at the page's offset, to its length.
func page[T any](items []T, p host.Page) (_ []T, more bool) {
	length := p.End() - p.Offset
	return append([]T{}, part(items, 0, length)...), len(items) > length
}
