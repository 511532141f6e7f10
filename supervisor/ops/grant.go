package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/sandbox/guard"
	"paddock/sandbox/paths"
	"paddock/sandbox/program"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// PreviewGrant returns the question that granting a capability would answer, or why it cannot be granted.
func PreviewGrant(ctx context.Context, s *state.State, name string, at project.Place, c capability.Capability) (plugin.Question, error) {
	record, err := s.Record(ctx, name)
	if err != nil {
		return plugin.Question{}, err
	}
	q, _, err := decideGrant(s, record.Clone(), at, c)
	return q, err
}

func decideGrant(s *state.State, r *plugin.Record, at project.Place, c capability.Capability) (q plugin.Question, g plugin.Grant, err error) {
	p := s.Resolve(r, r.Current(), at)
	c = relativeGrant(p, c)
	if g, err = prepareGrant(s, p, c); err != nil {
		return q, g, err
	}
	r.Decide(at.Project, c, g)
	after := s.Resolve(r, r.Current(), at)
	q = Question(after, c)
	if warning := after.Exposure(); warning != "" && (c.IsNetwork() || warning != p.Exposure()) {
		q.Details = append(q.Details, "with this, "+warning)
	}
	return q, g, nil
}

func (e *edit) grant(s *state.State, at project.Place, c capability.Capability) (plugin.Question, error) {
	q, g, err := decideGrant(s, e.Record, at, c)
	if err == nil {
		e.auditGrant(at.Project, q.Capability, g)
	}
	return q, err
}

func (e *edit) revoke(s *state.State, at project.Place, c capability.Capability) error {
	asked, err := askedFor(e.tx, e.Name)
	if err != nil {
		return err
	}
	matches := spellings(e.Record, s.Resolve(e.Record, e.Current(), at).Manifest.Allow.With(asked...), c, at)
	if len(matches) == 0 && c == capability.ReadWorkspace && e.Current().IsAdded() && e.Current().SeesWorkspace() {
		return fmt.Errorf("%s reads the workspace with no grant; to keep it out, run `paddock config %[1]s workspace false`", e.Name)
	} else if len(matches) == 0 {
		return fmt.Errorf("%s was never granted %s; `paddock show %[1]s` lists its capabilities", e.Name, c)
	}
	for _, match := range matches {
		e.Decide(at.Project, match, plugin.Grant{Decision: plugin.Refused})
		e.audit(at.Project, "revoked", string(match))
	}
	return nil
}

func (e *edit) auditGrant(scope project.Scope, c capability.Capability, g plugin.Grant) {
	if g.Decision == plugin.Refused {
		e.audit(scope, "revoked", string(c))
	} else {
		e.audit(scope, "granted", string(c))
	}
}

// spellings returns the capabilities of a record that a typed one means. A path may be typed
// otherwise than it was granted: a shell expands "~", and a project's paths are kept relative to it.
func spellings(r *plugin.Record, asked capability.Set, typed capability.Capability, at project.Place) (matches capability.Set) {
	typedPath, write, _ := typed.Path()
	consider := func(c capability.Capability, target project.Path, at project.Place) {
		_, writes, isPath := c.Path()
		if AbsoluteGrant(c, at) == AbsoluteGrant(typed, at) ||
			isPath && typedPath != "" && writes == write && absoluteAt(string(target), at) == project.RealPrefix(absoluteAt(typedPath, at)) {
			matches = matches.With(c)
		}
	}
	holder := at // the checkout that the path lies in
	if filepath.IsAbs(absoluteAt(typedPath, at)) {
		holder = project.Find(project.RealPrefix(absoluteAt(typedPath, at)))
	}
	for _, c := range asked {
		consider(c, "", at)
	}
	for _, d := range r.Decisions {
		for _, c := range slices.Sorted(maps.Keys(d.Grants)) {
			consider(c, d.Grants[c].Target, project.Place{Checkout: d.Scope.String()})
			if consider(c, d.Grants[c].Target, at); r.Find(holder.Project) == d {
				consider(c, d.Grants[c].Target, holder)
			}
		}
	}
	return matches
}

func stillCovers(p *plugin.Plugin, c capability.Capability) capability.Capability {
	path, write, isPath := c.Path()
	host, isHost := c.Host()
	_, isListen := c.ListenPort()
	if isPath {
		path = project.RealPrefix(p.Absolute(path))
	}
	guarded := guardedFile(p, c) != ""
	for _, other := range p.Grants {
		_, writable, isOtherPath := other.Path()
		if isPath && isOtherPath && p.Targets[other] != "" && (writable || !write) && paths.Within(path, p.Targets[other]) && (!guarded || path == p.Targets[other]) ||
			isHost && (capability.Set{other}).OpensHost(host) ||
			isHost && other == capability.NetAny && !strings.HasPrefix(host, "localhost:") ||
			isListen && other == capability.ListenAny ||
			c == capability.ReadWorkspace && other == capability.WriteWorkspace {
			return other
		}
	}
	return ""
}

// prepareGrant returns what granting c to a plugin now would record.
func prepareGrant(s *state.State, p *plugin.Plugin, c capability.Capability) (plugin.Grant, error) {
	if c.InProject() && p.Workspace == "" {
		return plugin.Grant{}, fmt.Errorf("%s is relative to a project; pass --workspace to say which", c)
	} else if err := checkGrantable(s, c, p.Place); err != nil {
		return plugin.Grant{}, err
	}
	var found *program.Program
	if name, isProgram := c.Program(); isProgram {
		own, err := findProgram(p, name)
		if found = &own; err != nil {
			return plugin.Grant{}, err
		}
	}
	g, err := newGrant(p, c, found)
	if err != nil {
		return g, err
	}
	granted := p.Record.Clone() // the policy also judges where it leads
	granted.Decide(p.Place.Project, c, g)
	if why := plugin.Resolve(granted, p.Version, p.Facts).Denies(c); why != "" {
		return g, fmt.Errorf("%s cannot have %s, which %s", p.Name, c, why)
	}
	return g, nil
}

// newGrant notes what a capability leads to. found is its program, if it has one that was found.
func newGrant(p *plugin.Plugin, c capability.Capability, found *program.Program) (g plugin.Grant, err error) {
	relative := func(path string) string {
		if c.InProject() {
			return project.Relative(path, p.Place.Checkout)
		}
		return path
	}
	path, _, isPath := c.Path()
	if socket, isSocket := c.Socket(); isPath || isSocket {
		g.Target = project.Path(relative(project.RealPrefix(absoluteAt(cmp.Or(path, socket), p.Place))))
	} else if _, ok := c.Program(); ok {
		g.NoWorkspace = !p.Version.SeesWorkspace()
	}
	if found != nil {
		g.Program = new(plugin.MapProgram(*found, relative))
	}
	g.Decision, err = p.DecisionFor(c)
	return g, err
}

// checkGrantable refuses a path grant that could give nothing.
func checkGrantable(s *state.State, c capability.Capability, at project.Place) error {
	if socket, ok := c.Socket(); ok && paths.Within(project.RealPrefix(absoluteAt(socket, at)), s.Dir) {
		return fmt.Errorf("%s is in Paddock's state, and no grant opens that", socket)
	}
	path, write, ok := c.Path()
	if !ok {
		return nil
	}
	for _, form := range []string{absoluteAt(path, at), project.RealPrefix(absoluteAt(path, at))} {
		if protected, ok := s.Site(at.Workspace).Protected.Covers(form, write); ok {
			return fmt.Errorf("%s is protected, and no grant opens it; to pass one credential, use `paddock secret`", protected)
		}
	}
	return nil
}

// guardedFile says what a capability's path is, if only a grant of its own opens that.
func guardedFile(p *plugin.Plugin, c capability.Capability) string {
	path, write, isPath := c.Path()
	if !isPath {
		return ""
	}
	return guard.Describe(cmp.Or(p.Targets[c], project.RealPrefix(p.Absolute(path))), p.Private, []string{p.Workspace}, write)
}

// Question words a capability for a plugin. It says what a guarded file is, and if a path is very wide or does not exist.
func Question(p *plugin.Plugin, c capability.Capability) plugin.Question {
	q := p.Question(c)
	if what := guardedFile(p, c); what != "" {
		q.Sentence += ", which is " + what
	}
	if _, _, isPath := c.Path(); isPath && p.Targets[c] != "" && state.HoldsHome(p.Targets[c]) {
		q.Details = append(q.Details, "that includes your whole home folder")
	}
	if _, err := os.Stat(p.Targets[c]); p.Targets[c] != "" && !c.IsNetwork() && os.IsNotExist(err) {
		q.Details = append(q.Details, "that path does not exist yet")
	}
	return q
}
