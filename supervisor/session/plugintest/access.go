package plugintest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/sandbox"
	"paddock/sandbox/paths"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/store"
)

// maxRefusals bounds what a plugin can make the test remember.
const maxRefusals = 10_000

// A skip is the error of a check that could not be made.
type skip string

func (s skip) Error() string { return string(s) }

func (t *test) refused(refusal store.Refusal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.refusals) < maxRefusals {
		t.refusals = append(t.refusals, refusal)
	}
}

func (t *test) refusalsSince(count int) []store.Refusal {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.refusals[count:])
}

// withheld returns what the plugin asks for and the test did not grant.
func (t *test) withheld() capability.Set { return t.plugin.Manifest.Allow.Without(t.plugin.Grants...) }

// declaring returns the withheld capability that would have allowed a refused act, if there is one.
func (t *test) declaring(r store.Refusal) (capability.Capability, bool) {
	wanted, writing, isPath := r.Needs.Path()
	if r.Act == string(sandbox.Writing) {
		wanted = r.Target // Needs names a folder that exists, but a grant of a missing one would make it
	}
	host, isHost := r.Needs.Host()
	public := isHost && !strings.HasPrefix(host, "localhost:")
	for _, c := range t.withheld() {
		declared, writable, ok := c.Path()
		if r.Why == "" && (c == r.Needs || c == capability.NetAny && public) || isPath && ok && (writable || !writing) && paths.Within(wanted, project.RealPrefix(t.plugin.Absolute(declared))) {
			return c, true
		}
	}
	return "", false
}

// lacking returns a skip if any of refusals was for a capability that the test withheld.
// That holds even if the plugin ignored the error, since its code for a success did not run.
func (t *test) lacking(refusals []store.Refusal) error {
	var needed capability.Set
	for _, r := range refusals {
		if c, ok := t.declaring(r); ok && !readsNoFile(r) {
			needed = needed.With(c)
		}
	}
	return needsAllow(needed)
}

// readsNoFile reports whether a refused act would have failed with its capability too.
func readsNoFile(r store.Refusal) bool {
	_, err := os.Stat(r.Target)
	return r.Act == string(sandbox.Reading) && errors.Is(err, fs.ErrNotExist)
}

func needsAllow(needed capability.Set) error {
	if len(needed) == 0 {
		return nil
	}
	var flags []string
	for _, c := range needed {
		flags = append(flags, "--allow", string(c))
	}
	remedy := "it needs " + plugin.ShellLine(flags...)
	if len(needed.Hosts()) > 0 || needed.Has(capability.NetAny) {
		remedy += ", or an answer in [[tests.http]]"
	}
	return skip(remedy)
}

// excuse turns a failure into a skip if the test withheld what the child needed.
func (t *test) excuse(failure error, child plugin.Child, refusals []store.Refusal) error {
	if failure == nil {
		return nil
	}
	if lacking := t.lacking(refusals); lacking != nil {
		return lacking
	}
	// A lookup of a name can fail before the sandbox sees which host was meant.
	hosts := slices.DeleteFunc(t.withheld(), func(c capability.Capability) bool {
		return (c != capability.NetAny || !child.Network.Any) && !slices.ContainsFunc(child.Network.Hosts, capability.Set{c}.CoversHost)
	})
	if looksOffline(failure.Error()) && len(hosts) > 0 {
		return needsAllow(hosts)
	}
	return failure
}

func looksOffline(failure string) bool {
	signs := []string{"enotfound", "eai_again", "fetch failed", "resolve", "resolution", "not known", "no such host", "lookup"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(strings.ToLower(failure), sign) })
}

// checkAccess fails if the plugin tried something that it does not declare, and learns what it wanted.
func (t *test) checkAccess() {
	var undeclared []string
	for _, r := range t.refusalsSince(0) {
		if _, declared := t.declaring(r); declared {
			continue
		}
		if r.Needs != "" {
			t.report.Wanted = t.report.Wanted.With(r.Needs)
		}
		if line := fmt.Sprintf("%s: %s", t.plugin.Title(r.Child), r.Cause()); !slices.Contains(undeclared, line) && len(undeclared) < 20 {
			undeclared = append(undeclared, line)
		}
	}
	t.report.Declared = t.plugin.Manifest.Allow
	name := "no undeclared access"
	if len(t.plugin.Manifest.Tests) == 0 {
		name += " while starting"
	}
	for _, c := range t.Allow.Without(t.plugin.Manifest.Allow...) {
		name += ", except by --allow " + string(c)
	}
	t.check(name, func() error {
		if len(undeclared) > 0 {
			return errors.New("the sandbox refused what the manifest does not ask for:\n" + strings.Join(undeclared, "\n"))
		} else if slices.ContainsFunc(t.report.Checks, Check.cutShort) {
			return skip("none was seen, but not everything ran")
		}
		return t.lacking(t.refusalsSince(0)) // as a child started or ended
	})
	if len(t.uncalled) > 0 {
		t.noteOutput("no test calls " + strings.Join(t.uncalled, ", "))
	}
}

// cutShort reports whether some of the plugin's code may not have run.
func (c Check) cutShort() bool {
	return c.Result != Passed && (strings.HasPrefix(c.Name, "start") || strings.HasPrefix(c.Name, "test ") || c.Name == "approve")
}
