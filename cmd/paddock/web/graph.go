package web

import (
	"paddock/capability/host"
	"paddock/supervisor/backend/graph"
)

type paging struct {
	Offset uint32 `json:"offset,omitempty"`
	Limit  int    `json:"limit,omitempty" jsonschema:"100 unless given"`
}

func (p paging) page() (host.Page, error) {
	limit, err := rows(p.Limit)
	return host.Page{Offset: int(p.Offset), Limit: limit}, err
}

type nodeQuery struct {
	host.NodeParams
	paging
}

func (c *call) browseGraph(in nodeQuery) (graph.View, error) {
	page, err := in.page()
	if err != nil {
		return graph.View{}, err
	}
	g, err := c.state.Graph(c.ctx, c.workspace)
	if err != nil {
		return graph.View{}, err
	}
	return g.Browse(c.ctx, host.PageParams{NodeParams: in.NodeParams, Page: page})
}

type graphQuery struct {
	Query string `json:"query"`
	paging
}

func (c *call) searchGraph(in graphQuery) (host.Nodes, error) {
	page, err := in.page()
	if err != nil {
		return host.Nodes{}, err
	}
	g, err := c.state.Graph(c.ctx, c.workspace)
	if err != nil {
		return host.Nodes{}, err
	}
	return g.Search(c.ctx, host.SearchParams{Query: in.Query, Page: page})
}

func (c *call) exportGraph(none) (graph.Export, error) {
	g, err := c.state.Graph(c.ctx, c.workspace)
	if err != nil {
		return graph.Export{}, err
	}
	return g.Export(c.ctx)
}
