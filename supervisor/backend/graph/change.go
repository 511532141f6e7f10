package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"paddock/capability/host"
	"paddock/supervisor/store"
)

const (
	maxSize  = 1_000_000 // nodes and links together
	maxDepth = 256       // of added nodes, which bounds the search for a cycle
)

// change makes a change wholly or not at all, as an event of some kind. edit returns the id of the node concerned.
func (g Graph) change(ctx context.Context, kind string, edit func(view) (string, error)) (changed host.NodeID, _ error) {
	if g.workspace == "" {
		return changed, errors.New("there is no workspace, and so no graph to change; start Paddock in a project's folder")
	}
	work := func(tx *store.Tx) (err error) {
		rows := tx.Graph(g.workspace)
		if changed.ID, err = edit(view{g, rows}); err != nil {
			return err
		}
		return rows.Log(store.GraphChange{Kind: kind, Node: changed.ID, By: g.author, Depth: g.depth})
	}
	if g.tx != nil {
		return changed, g.tx.Attempt(work)
	}
	return changed, g.store.UpdateQuietly(ctx, work)
}

// Create adds a node.
func (g Graph) Create(ctx context.Context, p host.CreateParams) (host.NodeID, error) {
	return g.change(ctx, "graph.created", func(v view) (string, error) {
		parent, err := v.node(p.Parent)
		if err != nil {
			return "", err
		}
		serial, err := v.grow(1)
		if err != nil {
			return "", err
		}
		node := host.Node{
			ID: nodePrefix + strconv.FormatInt(serial, 10), Parent: parent.ID, Kind: cmp.Or(p.Kind, "note"),
			Name: p.Name, Description: p.Description, Tags: p.Tags, CreatedBy: g.author,
		}
		if err := v.put(node); err != nil {
			return "", err
		}
		return node.ID, v.relink(node.ID, p.Links, nil)
	})
}

// Patch renames an added node, or describes, tags or links any.
func (g Graph) Patch(ctx context.Context, p host.PatchParams) (host.NodeID, error) {
	return g.change(ctx, "graph.changed", func(v view) (string, error) {
		node, err := v.node(p.ID)
		if err != nil {
			return "", err
		}
		if p.Name != nil {
			if isFile(node) {
				return "", untouchable(node)
			}
			node.Name = *p.Name
		}
		if p.Description != nil {
			node.Description = *p.Description
		}
		if p.Tags != nil {
			node.Tags = p.Tags
		}
		if node.ChangedBy == "" { // a file of which nothing was said before
			if _, err := v.grow(1); err != nil {
				return "", err
			}
		}
		if err := v.put(node); err != nil {
			return "", err
		}
		return node.ID, v.relink(node.ID, p.Link, p.Unlink)
	})
}

// Move puts an added node under another parent.
func (g Graph) Move(ctx context.Context, p host.MoveParams) (host.NodeID, error) {
	return g.change(ctx, "graph.moved", func(v view) (string, error) {
		node, err := v.node(p.ID)
		if err != nil {
			return "", err
		} else if isFile(node) {
			return "", untouchable(node)
		}
		above, err := v.node(p.Parent)
		node.Parent = above.ID
		for depth := 0; err == nil && !isFile(above); depth++ {
			if above.ID == node.ID || depth == maxDepth {
				return "", fmt.Errorf("%s cannot go under itself, or more than %d nodes deep; choose another parent", node.ID, maxDepth)
			}
			above, err = v.node(above.Parent)
		}
		if err != nil {
			return "", err
		}
		return node.ID, v.put(node)
	})
}

// Remove removes an added node with all under it, or what was added to a file.
func (g Graph) Remove(ctx context.Context, p host.NodeID) (host.NodeID, error) {
	return g.change(ctx, "graph.removed", func(v view) (string, error) {
		node, err := v.node(p.ID)
		if err != nil {
			return "", err
		}
		removed, err := v.rows.Remove(node.ID)
		if err != nil {
			return "", err
		} else if removed == 0 {
			return "", untouchable(node)
		}
		_, err = v.grow(-removed)
		return node.ID, err
	})
}

func isFile(node host.Node) bool { return strings.HasPrefix(node.ID, filePrefix) }

func untouchable(node host.Node) error {
	return fmt.Errorf("%s is on disk, and the graph never changes files; it can be described, tagged and linked", node.ID)
}

func (v view) put(node host.Node) error {
	if isFile(node) {
		node.Parent, node.Kind, node.Name = "", "", strings.TrimPrefix(node.ID, filePrefix) // its path is what a search should find
	}
	return v.rows.Put(store.Node{
		ID: node.ID, Parent: node.Parent, Kind: node.Kind, Name: node.Name, Description: node.Description, Tags: node.Tags,
		CreatedBy: node.CreatedBy, ChangedBy: v.author, Changed: time.Now(),
	})
}

func (v view) relink(from string, add, remove []host.Link) error {
	var growth int64
	for i, link := range append(remove[:len(remove):len(remove)], add...) {
		to, err := v.node(link.To)
		if err != nil {
			return err
		}
		change, sign := v.rows.Link, int64(1)
		if i < len(remove) {
			change, sign = v.rows.Unlink, -1
		}
		count, err := change(store.Link{From: from, To: to.ID, Label: link.Label, CreatedBy: v.author})
		if growth += sign * count; err != nil {
			return err
		}
	}
	if growth == 0 {
		return nil
	}
	_, err := v.grow(growth)
	return err
}

func (v view) grow(by int64) (serial int64, _ error) {
	size, serial, err := v.rows.Count(by)
	if err == nil && by > 0 && size > maxSize {
		err = fmt.Errorf("the graph is full, at %d nodes and links; remove some first", maxSize)
	}
	return serial, err
}
