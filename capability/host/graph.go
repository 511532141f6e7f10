package host

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

// Graph is a workspace's folders and files, with what plugins have added to them.
type Graph interface {
	Node(context.Context, NodeParams) (Node, error)
	Children(context.Context, PageParams) (Nodes, error)
	Neighbors(context.Context, PageParams) (Neighbors, error)
	Search(context.Context, SearchParams) (Nodes, error)
	Create(context.Context, CreateParams) (NodeID, error)
	Patch(context.Context, PatchParams) (NodeID, error)
	Move(context.Context, MoveParams) (NodeID, error)
	Remove(context.Context, NodeID) (NodeID, error)
}

// A Node is a file, a folder, or something that a plugin added.
type Node struct {
	ID          string    `json:"id" jsonschema:"file:PATH for a file or folder, node:NUMBER for an added node"`
	Parent      string    `json:"parent,omitzero"`
	Kind        string    `json:"kind" jsonschema:"file, folder, or what its plugin chose"`
	Name        string    `json:"name"`
	Description string    `json:"description,omitzero"`
	Tags        []string  `json:"tags,omitempty"`
	CreatedBy   string    `json:"createdBy,omitzero" jsonschema:"the plugin that added it"`
	ChangedBy   string    `json:"changedBy,omitzero" jsonschema:"the plugin that last changed it"`
	Changed     time.Time `json:"changed,omitzero"`
	Missing     bool      `json:"missing,omitzero" jsonschema:"the file is gone, and only what plugins said of it is left"`
}

// NodeParams name a node to read.
type NodeParams struct {
	ID string `json:"id,omitzero" jsonschema:"by default the root, which is file:."`
}

// A NodeID names a node that is changed. It is all that a change returns, since writing does not imply reading.
type NodeID struct {
	ID string `json:"id"`
}

func (n NodeID) subject() string { return n.ID }

// A Page is a part of a long list.
type Page struct {
	Offset int `json:"offset,omitzero" jsonschema:"how many to skip"`
	Limit  int `json:"limit,omitzero" jsonschema:"the most to return: 200 unless given, up to 10,000"`
}

// End returns how many items there are up to the end of the page.
func (p Page) End() int {
	if p.Limit == 0 {
		return p.Offset + 200
	}
	return p.Offset + p.Limit
}

func (p Page) check() error {
	return errors.Join(within("offset", p.Offset, maxPosition), within("limit", p.Limit, maxItems))
}

// PageParams name a node, and a part of a list about it.
type PageParams struct {
	NodeParams
	Page
}

// SearchParams are a query.
type SearchParams struct {
	Query string `json:"query"`
	Page
}

func (p SearchParams) check() error {
	return errors.Join(atMost("query", len(p.Query), MaxQuery), p.Page.check())
}

// Nodes are one page of nodes.
type Nodes struct {
	Nodes []Node `json:"nodes"`
	More  bool   `json:"more,omitzero" jsonschema:"another page follows"`
}

// A Neighbor is the other end of a link.
type Neighbor struct {
	Node      Node   `json:"node"`
	Label     string `json:"label,omitzero"`
	Direction string `json:"direction" jsonschema:"out or in"`
	CreatedBy string `json:"createdBy"`
}

// Neighbors are one page of links.
type Neighbors struct {
	Neighbors []Neighbor `json:"neighbors"`
	More      bool       `json:"more,omitzero" jsonschema:"another page follows"`
}

// A Link leads from the node that is being changed to another.
type Link struct {
	To    string `json:"to"`
	Label string `json:"label,omitzero"`
}

// CreateParams describe a new node.
type CreateParams struct {
	Name        string   `json:"name"`
	Parent      string   `json:"parent,omitzero" jsonschema:"by default the root"`
	Kind        string   `json:"kind,omitzero" jsonschema:"by default note"`
	Description string   `json:"description,omitzero" jsonschema:"up to 64 KiB"`
	Tags        []string `json:"tags,omitzero"`
	Links       []Link   `json:"links,omitzero"`
}

func (p CreateParams) check() error {
	if p.Kind == "file" || p.Kind == "folder" {
		return errors.New("the kinds file and folder are for what is on disk; choose another")
	}
	return errors.Join(atMost("kind", len(p.Kind), maxLabel), checkNode(&p.Name, &p.Description, p.Tags, p.Links))
}

// PatchParams change what they give, and leave the rest.
type PatchParams struct {
	ID          string   `json:"id"`
	Name        *string  `json:"name,omitzero"`
	Description *string  `json:"description,omitzero"`
	Tags        []string `json:"tags,omitzero" jsonschema:"replaces all its tags"`
	Link        []Link   `json:"link,omitzero" jsonschema:"links to add"`
	Unlink      []Link   `json:"unlink,omitzero" jsonschema:"links to remove"`
}

func (p PatchParams) check() error {
	return checkNode(p.Name, p.Description, p.Tags, slices.Concat(p.Link, p.Unlink))
}

// MoveParams give a node a new parent.
type MoveParams struct {
	ID     string `json:"id"`
	Parent string `json:"parent"`
}

func checkNode(name, description *string, tags []string, links []Link) error {
	err := errors.Join(atMost("tags", len(tags), maxTags), atMost("links", len(links), maxLinks))
	if err != nil {
		return err
	}
	if name != nil {
		if strings.TrimSpace(*name) == "" {
			return errors.New("a name cannot be blank")
		}
		err = atMost("name", len(*name), maxName)
	}
	if description != nil {
		err = errors.Join(err, atMost("description", len(*description), maxDescription))
	}
	for _, tag := range tags {
		err = errors.Join(err, atMost("a tag", len(tag), maxLabel))
	}
	for _, link := range links {
		if link.To == "" {
			return errors.New("a link has no to")
		}
		err = errors.Join(err, atMost("a label", len(link.Label), maxLabel))
	}
	return err
}
