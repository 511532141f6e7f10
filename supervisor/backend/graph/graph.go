// Package graph is a workspace's graph: its folders and files, read live, and
// the nodes, links, descriptions and tags that plugins keep in the store.
//
// Start with [New]. Plugins, the command line and the web page all read it
// through the same methods. [Graph.In] joins a transaction of the caller's.
package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"paddock/capability/host"
	"paddock/supervisor/backend/files"
	"paddock/supervisor/store"
)

const (
	filePrefix = "file:"
	nodePrefix = "node:"
	// Root is the id of the workspace itself.
	Root = filePrefix + "."
)

// A Graph is one workspace's. It implements [host.Graph].
type Graph struct {
	store     *store.Store
	tx        *store.Tx // if it is within one
	workspace string
	files     *files.Folder
	author    string
	depth     int // of the event that is being handled
}

// New returns the graph of a workspace, whose files are in folder.
func New(db *store.Store, workspace string, folder *files.Folder) Graph {
	return Graph{store: db, workspace: workspace, files: folder}
}

// By returns the graph with its changes attributed to a plugin.
func (g Graph) By(plugin string) Graph {
	g.author = plugin
	return g
}

// During returns the graph with its changes caused by an event of some depth.
func (g Graph) During(depth int) Graph {
	g.depth = depth
	return g
}

// In returns the graph within a transaction, whose fate its changes then share.
// A change that fails leaves the transaction as it was.
func (g Graph) In(tx *store.Tx) Graph {
	g.tx = tx
	return g
}

// A view is the graph within one transaction.
type view struct {
	Graph
	rows store.Graph
}

func read[T any](ctx context.Context, g Graph, look func(view) (T, error)) (result T, _ error) {
	work := func(tx *store.Tx) (err error) {
		result, err = look(view{g, tx.Graph(g.workspace)})
		return err
	}
	if g.tx != nil {
		return result, work(g.tx)
	}
	return result, g.store.Read(ctx, work)
}

// canonical gives each node one id.
func (g Graph) canonical(id string) (string, error) {
	file, isFile := strings.CutPrefix(cmp.Or(id, Root), filePrefix)
	if !isFile {
		return id, nil
	}
	file, err := g.files.Local(file)
	return filePrefix + file, err
}

// node finds a node by any spelling of its id.
func (v view) node(id string) (host.Node, error) {
	id, err := v.canonical(id)
	if err != nil {
		return host.Node{}, err
	}
	rows, err := v.rows.Nodes(id)
	if err != nil {
		return host.Node{}, err
	}
	file, isFile := strings.CutPrefix(id, filePrefix)
	switch {
	case len(rows) > 0:
		return v.fromRow(rows[0]), nil
	case isFile:
		return v.onDisk(file)
	}
	return host.Node{}, notFound(id)
}

func notFound(id string) error {
	return host.NotFound(fmt.Sprintf("this workspace has no node %.200q; an id is file:PATH, or one that graph.create gave", id))
}

// onDisk returns a file's node. If the file is gone but added nodes hang from it, that is marked as missing.
func (v view) onDisk(file string) (host.Node, error) {
	entry, err := v.files.Stat(file)
	node := v.fileNode(file, entry.Kind == "folder")
	if node.Missing = errors.Is(err, fs.ErrNotExist); !node.Missing {
		return node, err
	}
	children, childrenErr := v.rows.Children(node.ID, 0, 1)
	links, linksErr := v.rows.Links(node.ID, 0, 1)
	if len(children)+len(links) == 0 {
		return node, cmp.Or(childrenErr, linksErr, notFound(node.ID))
	}
	return node, nil
}

func (g Graph) fileNode(file string, isFolder bool) host.Node {
	node := host.Node{ID: filePrefix + file, Parent: filePrefix + path.Dir(file), Kind: "file", Name: path.Base(file)}
	if isFolder {
		node.Kind = "folder"
	}
	if file == "." {
		node.Parent, node.Name = "", path.Base(g.workspace)
	}
	return node
}

func (g Graph) fromRow(row store.Node) host.Node {
	node := host.Node{ID: row.ID, Parent: row.Parent, Kind: row.Kind, Name: row.Name, CreatedBy: row.CreatedBy}
	if file, isFile := strings.CutPrefix(row.ID, filePrefix); isFile {
		entry, err := g.files.Stat(file)
		node = g.fileNode(file, entry.Kind == "folder")
		node.Missing = err != nil
	}
	return annotated(node, row)
}

func annotated(node host.Node, row store.Node) host.Node {
	node.Description, node.Tags, node.ChangedBy, node.Changed = row.Description, row.Tags, row.ChangedBy, row.Changed.UTC()
	return node
}
