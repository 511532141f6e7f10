package policy

import (
	"paddock/sandbox"
	"paddock/sandbox/paths"
	"paddock/supervisor/project"
)

// addRepository gives a child the workspace's git folder where that lies outside
// it: in a worktree, a submodule or a subfolder. It may write there if it may write the workspace.
func addRepository(policy *sandbox.Policy, place project.Place, write bool) {
	if place.CommonDir == "" || paths.Within(place.CommonDir, place.Workspace) {
		return
	}
	if policy.Read = append(policy.Read, place.CommonDir); write {
		policy.Write = append(policy.Write, place.CommonDir)
	}
}
