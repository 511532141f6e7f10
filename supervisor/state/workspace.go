package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"paddock/sandbox/guard"
	"paddock/sandbox/paths"
	"paddock/supervisor/backend/files"
	"paddock/supervisor/backend/graph"
	"paddock/supervisor/project"
	"paddock/supervisor/store"
)

// NamedWorkspace returns the real path of a workspace that the person named.
func NamedWorkspace(dir string) (string, error) {
	resolved, err := RealPath(Absolute(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the workspace %s does not exist; name a folder that does", dir)
	} else if err != nil {
		return "", fmt.Errorf("the workspace: %w", err)
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the workspace %s is not a folder; name one", dir)
	}
	return resolved, nil
}

// ImpliedWorkspace returns the workspace when the person named none. The error
// says why the folder that Paddock was started in is not one.
func (s *State) ImpliedWorkspace() (string, error) {
	return s.FitWorkspace(cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), "."))
}

// FitWorkspace returns the real path of dir, unless it is too wide to be a
// workspace that nobody named.
func (s *State) FitWorkspace(dir string) (string, error) {
	resolved, err := NamedWorkspace(dir)
	switch {
	case err != nil:
		return "", err
	case HoldsHome(resolved):
		return "", fmt.Errorf("%s holds a whole home folder, so it is a workspace only when --workspace names it", resolved)
	case paths.Within(resolved, s.Dir):
		return "", fmt.Errorf("%s is in Paddock's state, which no child may read", resolved)
	}
	return resolved, nil
}

// HoldsHome reports whether a real path is a home folder, or lies above one.
func HoldsHome(folder string) bool {
	return folder == "/" || slices.ContainsFunc(project.Homes(), func(home string) bool { return paths.Within(home, folder) })
}

// NamedPlace returns the place of a workspace that the person named. No name is the zero value, for all projects.
func NamedPlace(dir string) (project.Place, error) {
	if dir == "" {
		return project.Place{}, nil
	}
	workspace, err := NamedWorkspace(dir)
	return project.Find(workspace), err
}

// Here returns the place that Paddock was started in, or the zero value if that is no workspace.
func (s *State) Here() project.Place {
	workspace, _ := s.ImpliedWorkspace()
	return project.Find(workspace)
}

// Folder returns a workspace's files, without the protected and private ones. With no workspace it is empty.
func (s *State) Folder(workspace string, rules guard.Rules) *files.Folder {
	if workspace == "" {
		return files.NewFolder(s.site().Blank, guard.Rules{})
	}
	rules.Hidden = s.site().Protected.Hidden
	return files.NewFolder(workspace, rules)
}

// Graph returns a workspace's graph, to browse, search or export.
func (s *State) Graph(ctx context.Context, workspace string) (graph.Graph, error) {
	private, err := store.Get(ctx, s.Store, func(tx *store.Tx) ([]string, error) { return privatePatterns(tx, project.Find(workspace)) })
	return graph.New(s.Store, workspace, s.Folder(workspace, guard.Rules{Folders: []string{workspace}, Patterns: private})), err
}
