package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"paddock/capability/host"
	"paddock/supervisor/backend/graph"
)

func (a *app) graphCommand() *cobra.Command {
	var page host.Page
	var query string
	var export bool
	command := &cobra.Command{
		Use:   "graph [ID]",
		Short: "Browse, search or export the workspace graph",
		Long: `Show a node of the workspace graph, with its links and the nodes under it. Without ID, show the
root. The graph holds the workspace's files, and the notes that plugins have added.`,
		Example: "  paddock graph file:src\n  paddock graph --search 'todo cart'\n  paddock graph --export > graph.json",
		Args:    takes("[ID]"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			if page.Limit < 1 || page.Offset < 0 || len(args) > 0 && (export || query != "") {
				return usagef("give one of ID, --search and --export, with a positive --limit and --offset")
			}
			at, err := a.here()
			if err == nil && at.Workspace == "" {
				_, err = a.state.ImpliedWorkspace()
			}
			if err != nil {
				return err
			}
			switch g, err := a.state.Graph(ctx, at.Workspace); {
			case err != nil:
				return err
			case export:
				return a.exportGraph(ctx, g)
			case query != "":
				return a.searchGraph(ctx, g, host.SearchParams{Query: query, Page: page})
			default:
				return a.showNode(ctx, g, host.PageParams{NodeParams: host.NodeParams{ID: strings.Join(args, "")}, Page: page})
			}
		}),
	}
	command.Flags().StringVar(&query, "search", "", "list the nodes that contain all of `WORDS`")
	command.Flags().BoolVar(&export, "export", false, "print all that plugins have added, as JSON")
	command.Flags().IntVar(&page.Limit, "limit", 200, "list at most `N` nodes")
	command.Flags().IntVar(&page.Offset, "offset", 0, "skip the first `N` nodes")
	command.MarkFlagsMutuallyExclusive("search", "export")
	return a.inWorkspace(command)
}

func (a *app) exportGraph(ctx context.Context, g graph.Graph) error {
	export, err := g.Export(ctx)
	if err != nil {
		return err
	}
	a.json = true
	return a.report(export, nil)
}

func (a *app) searchGraph(ctx context.Context, g graph.Graph, p host.SearchParams) error {
	found, err := g.Search(ctx, p)
	if err != nil {
		return err
	}
	return a.report(found, func() {
		if a.listNodes("", found); len(found.Nodes) == 0 {
			a.say("Nothing in the graph matches.")
		}
	})
}

func (a *app) showNode(ctx context.Context, g graph.Graph, p host.PageParams) error {
	view, err := g.Browse(ctx, p)
	if err != nil {
		return err
	}
	return a.report(view, func() {
		node := view.Node
		a.table("", [][]string{nodeRow(node)[:5]})
		if node.Description != "" {
			a.say("%s", indented("  | ", node.Description))
		}
		var links [][]string
		for _, link := range view.Neighbors.Neighbors {
			arrow := "->"
			if link.Direction == "in" {
				arrow = "<-"
			}
			links = append(links, []string{arrow, link.Label, link.Node.ID, gist(link.Node.Name), "by " + link.CreatedBy})
		}
		a.table("  ", links)
		a.listNodes("  ", view.Children)
	})
}

func (a *app) listNodes(indent string, list host.Nodes) {
	var rows [][]string
	for _, node := range list.Nodes {
		rows = append(rows, nodeRow(node))
	}
	if a.table(indent, rows); list.More {
		a.say("%sThere are more; see --offset and --limit.", indent)
	}
}

func nodeRow(node host.Node) []string {
	kind, by, tags := node.Kind, "", ""
	if node.Missing {
		kind = "missing"
	}
	switch {
	case node.CreatedBy != "" && node.CreatedBy != node.ChangedBy:
		by = "by " + node.CreatedBy + ", changed by " + node.ChangedBy
	case node.ChangedBy != "":
		by = "by " + node.ChangedBy
	}
	if len(node.Tags) > 0 {
		tags = "#" + strings.Join(node.Tags, " #")
	}
	return []string{node.ID, kind, gist(node.Name), by, gist(tags), gist(node.Description)}
}
