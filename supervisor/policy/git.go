package policy

import (
	"slices"

	"paddock/capability"
	"paddock/sandbox"
	"paddock/sandbox/paths"
	"paddock/supervisor/project"
)

// addRepository gives a child the workspace's git folder where that lies outside it: in a worktree, a submodule or
// a subfolder. It may write there only if it may write the whole checkout, or git would switch branches by half.
func addRepository(policy *sandbox.Policy, place project.Place) {
	if place.CommonDir == "" || paths.Within(place.CommonDir, place.Workspace) {
		return
	}
	policy.Read = append(policy.Read, place.CommonDir)
	if slices.ContainsFunc(policy.Write, func(folder string) bool { return paths.Within(place.Checkout, folder) }) {
		policy.Write = append(policy.Write, place.CommonDir)
	}
}

// forCheckout returns the capability that opens the whole checkout, for a path that lies in it or in its git folder but
// not in the workspace. git needs all of it, and so the person is asked once and not for each file.
func forCheckout(place project.Place, path string, write bool) (capability.Capability, bool) {
	inGit := place.CommonDir != "" && paths.Within(path, place.CommonDir)
	switch {
	case inGit && place.Checkout == place.Workspace && write:
		return capability.WriteWorkspace, true
	case inGit && write:
		return capability.WritePath(place.Checkout), true
	case inGit:
		return capability.ReadWorkspace, true
	}
	return capability.ReadPath(place.Checkout), !write && place.CommonDir != "" && paths.Within(path, place.Checkout)
}
