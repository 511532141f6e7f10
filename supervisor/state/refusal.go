package state

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"paddock/capability"
	"paddock/capability/host"
	"paddock/manifest/plain"
	"paddock/sandbox"
	"paddock/supervisor/plugin"
	"paddock/supervisor/policy"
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
		raw.Target = s.grantable(raw.Target)
	case sandbox.Removing:
		raw.Target = filepath.Dir(raw.Target)
	}
	r.Needs, r.Why = policy.Explain(p, child, s.Site(p.Workspace), raw)
	r.Why = cmp.Or(denial(p, r.Needs), r.Why)
	if what := r.Needs.Sensitive(); what != "" && r.Why == "" {
		r.Why = "that is " + what + ", so Paddock does not offer it"
	}
	if _, _, isPath := r.Needs.Path(); !isPath || r.Why != "" {
		return r
	}
	if raw.Access == sandbox.Removing && s.isWide(raw.Target) {
		r.Needs, r.Why = "", "that takes a grant of all of its folder, which is too wide"
	} else if p.Grants.Has(r.Needs) {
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
// is yet to be made needs its folder, unless that is as wide as a home folder.
func (s *State) grantable(path string) string {
	existing := path
	for existing != filepath.Dir(existing) {
		if _, err := os.Lstat(existing); err == nil {
			break
		}
		existing = filepath.Dir(existing)
	}
	if s.isWide(existing) {
		return path
	}
	return existing
}

func (s *State) isWide(folder string) bool {
	_, err := s.FitWorkspace(folder)
	return err != nil || folder == os.TempDir() || folder == "/tmp" || folder == "/var/tmp"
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
