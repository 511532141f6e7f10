package ops

import (
	"paddock/supervisor/backend/files"
	"paddock/supervisor/backend/graph"
)

// Folder returns a workspace's files, without the protected ones. With no workspace it is empty.
func (s *State) Folder(workspace string) *files.Folder {
	site := s.Site(workspace)
	if workspace == "" {
		return files.NewFolder(site.Blank, nil)
	}
	return files.NewFolder(workspace, site.Protected.Hidden)
}

// Graph returns a workspace's graph, to browse, search or export.
func (s *State) Graph(workspace string) graph.Graph {
	return graph.New(s.Store, workspace, s.Folder(workspace))
}
