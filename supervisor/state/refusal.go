package state

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/capability"
	"paddock/capability/host"
	"paddock/manifest/plain"
	"paddock/sandbox"
	"paddock/sandbox/paths"
	"paddock/supervisor/plugin"
	"paddock/supervisor/policy"
	"paddock/supervisor/project"
	"paddock/supervisor/store"
)

// Explain works out what a child needed for something that the sandbox refused it.
func (s *State) Explain(p *plugin.Plugin, child plugin.Child, raw sandbox.Refusal) store.Refusal {
	r := s.refusal(p, child.Name, raw)
	if r.Why != "" {
		return r
	} else if raw.Access != sandbox.Connecting && p.Hides(raw.Target) {
		r.Why = p.Policy.File + " hides it"
		return r
	}
	switch raw.Access {
	case sandbox.Writing:
		raw.Target = s.grantable(p, raw.Target)
	case sandbox.Removing:
		raw.Target = filepath.Dir(raw.Target)
	}
	r.Needs, r.Why = policy.Explain(p, child, s.Site(p.Workspace), raw)
	r.Why = cmp.Or(denial(p, r.Needs), r.Why)
	if what := r.Needs.Sensitive(); what != "" && r.Why == "" {
		r.Why = "that is " + what + ", so Paddock does not offer it"
	}
	path, write, isPath := r.Needs.Path()
	switch {
	case !isPath || r.Why != "":
	case write && changesCommands(path):
		r.Why = "your commands are found there, so Paddock does not offer it"
	case raw.Access == sandbox.Removing && s.isWide(p, raw.Target):
		r.Needs, r.Why = "", "that takes a grant of all of its folder, which is too wide"
	case p.Grants.Has(r.Needs):
		r.Why = "that is granted, but this act takes a grant of its folder"
	}
	return r
}

// Calling is the kind of access of a host call.
const Calling sandbox.Access = "calling"

// RefusedCall puts a host call that the gate refused in the sandbox's terms.
func RefusedCall(refused *host.Refusal) sandbox.Refusal {
	return sandbox.Refusal{Access: Calling, Target: refused.Call()}
}

// ExplainCall is [State.Explain] for a host call.
func (s *State) ExplainCall(p *plugin.Plugin, child string, refused *host.Refusal) store.Refusal {
	r := s.refusal(p, child, RefusedCall(refused))
	if r.Why != "" {
		return r
	}
	r.Needs, r.Why = refused.Needs, refused.Why
	if _, err := p.DecisionFor(r.Needs); r.Needs != "" && err != nil {
		r.Why = "its manifest does not ask for that"
	}
	if r.Why = cmp.Or(denial(p, r.Needs), r.Why); strings.HasPrefix(refused.Call(), "fs.") && p.Hides(filepath.Join(p.Workspace, refused.Target)) {
		r.Why = p.Policy.File + " hides it"
	}
	return r
}

// denial says why the policy keeps a capability from a plugin, if it does.
func denial(p *plugin.Plugin, c capability.Capability) string {
	if why := p.Denies(c); why != "" {
		return "it is one that " + why
	}
	return ""
}

// refusal words what a child chose so that it is safe to show.
func (s *State) refusal(p *plugin.Plugin, child string, raw sandbox.Refusal) store.Refusal {
	masked := s.Log(p.Name).Mask(raw.Target)
	r := store.Refusal{
		Plugin: p.Name, Child: child, Act: string(raw.Access),
		Target: strings.ReplaceAll(plain.Text(masked), "\n", `\n`), Count: 1, Last: time.Now(),
	}
	if masked != raw.Target {
		r.Why = "that name holds a secret"
	}
	return r
}

// grantable returns what must be writable for path to be written: a file that
// is yet to be made needs its folder, unless that is wide.
func (s *State) grantable(p *plugin.Plugin, path string) string {
	existing := path
	for existing != filepath.Dir(existing) {
		if _, err := os.Lstat(existing); err == nil {
			break
		}
		existing = filepath.Dir(existing)
	}
	if s.isWide(p, existing) {
		return path
	}
	return existing
}

// MayOffer reports whether the grant of a folder may be offered for the sake of some files in it.
func (s *State) MayOffer(p *plugin.Plugin, c capability.Capability) bool {
	folder, write, _ := c.Path()
	return !s.isWide(p, folder) && (!write || !changesCommands(folder))
}

// isWide reports whether a folder holds too much to be offered for the sake of a file in it. Such are
// the home folder, /tmp and its like, those above the workspace, and those with protected paths, such as ~/.config.
func (s *State) isWide(p *plugin.Plugin, folder string) bool {
	holds := func(path string) bool { return path != folder && paths.Within(path, folder) }
	_, err := s.FitWorkspace(folder)
	return err != nil || filepath.Dir(folder) == "/" || folder == os.TempDir() || folder == "/var/tmp" ||
		holds(p.Workspace) || slices.ContainsFunc(s.site().Protected.Hidden, holds)
}

// changesCommands reports whether writing a path could replace a command that the person types.
// A harness may have a shorter PATH than their shell, so the usual folders always count.
func changesCommands(path string) bool {
	folders := append(filepath.SplitList(os.Getenv("PATH")), Absolute("~/.local/bin"), Absolute("~/bin"))
	return slices.ContainsFunc(folders, func(folder string) bool {
		if !filepath.IsAbs(folder) {
			return false
		}
		folder = project.RealPrefix(folder)
		return folder == filepath.Dir(path) || paths.Within(folder, path)
	})
}

// Advice is [store.Refusal.Cause] with the command that allows it, if there is one. It is for people, never agents.
func Advice(p *plugin.Plugin, r store.Refusal) string {
	if command := GrantCommand(p, r); command != "" {
		return fmt.Sprintf("%s; to allow it: %s", r.Cause(), command)
	}
	return r.Cause()
}

// GrantCommand returns the command that would allow what was refused, if one would.
func GrantCommand(p *plugin.Plugin, r store.Refusal) string {
	if r.Needs == "" || r.Needs == capability.NetAny || r.Why != "" || p.Grants.Has(r.Needs) {
		return ""
	}
	return plugin.ShellLine("paddock", "grant", p.Name, string(r.Needs))
}
