package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/sandbox/paths"
	"paddock/supervisor/store"
)

// Grant gives a plugin one capability, in one workspace or in all. It returns
// the plugin as it then stands. Follow it with [State.Resurvey].
func (s *State) Grant(ctx context.Context, name, workspace string, c capability.Capability) (p *Plugin, err error) {
	if err := s.checkGrantable(c); err != nil {
		return nil, err
	}
	err = s.edit(ctx, name, func(e *edit) error {
		version := e.Current()
		p = s.resolve(e.Plugin, version, workspace)
		decision, err := s.prepareGrant(p, c)
		if err != nil {
			return err
		}
		if program, ok := c.Program(); ok {
			found, err := p.findProgram(program)
			if err != nil {
				return err
			}
			store.Set(&version.Programs, program, found)
		}
		e.decide(p, c, decision)
		p = s.resolve(e.Plugin, version, workspace)
		return nil
	})
	return p, err
}

// Revoke takes one capability away, in one workspace or in all.
func (s *State) Revoke(ctx context.Context, name, workspace string, c capability.Capability) error {
	return s.edit(ctx, name, func(e *edit) error {
		p := s.resolve(e.Plugin, e.Current(), workspace)
		known := p.Manifest.Allow
		for _, scope := range e.Scopes {
			known = known.With(slices.Sorted(maps.Keys(scope.Grants))...)
		}
		matches := slices.DeleteFunc(slices.Clone(known), func(other capability.Capability) bool { return !p.sameCapability(other, c) })
		if len(matches) == 0 && c == capability.ReadWorkspace && p.IsAdded() {
			return fmt.Errorf("%s reads the workspace as every server does; to keep it out, run `paddock config %[1]s workspace false`", name)
		} else if len(matches) == 0 {
			return fmt.Errorf("%s was never granted %s; `paddock show %[1]s` lists its capabilities", name, c)
		}
		for _, match := range matches {
			e.decide(p, match, store.Refused)
		}
		return nil
	})
}

// StillCovers returns the grant that gives what c gives, if there is one. Revoking c then closes nothing.
func (p *Plugin) StillCovers(c capability.Capability) (capability.Capability, bool) {
	path, write, isPath := c.Path()
	host, isHost := c.Host()
	if isPath {
		path = realPrefix(absolute(path))
	}
	for _, other := range p.Grants {
		folder, writable, opensPath := other.Path()
		if isPath && opensPath && (writable || !write) && paths.Within(path, p.Paths[folder]) ||
			isHost && (capability.Set{other}).OpensHost(host) ||
			isHost && other == capability.NetAny && !strings.HasPrefix(host, "localhost:") ||
			c == capability.ReadWorkspace && other == capability.WriteWorkspace {
			return other, true
		}
	}
	return "", false
}

// sameCapability allows for a path being typed otherwise than it was granted: a shell expands "~".
func (p *Plugin) sameCapability(decided, typed capability.Capability) bool {
	decidedPath, decidedWrite, isPath := decided.Path()
	typedPath, typedWrite, alsoPath := typed.Path()
	if !isPath || !alsoPath {
		return decided == typed
	}
	return decidedWrite == typedWrite &&
		(absolute(decidedPath) == absolute(typedPath) || p.Paths[decidedPath] == realPrefix(absolute(typedPath)))
}

// prepareGrant says how c would be granted to p, and notes in p where a path leads.
func (s *State) prepareGrant(p *Plugin, c capability.Capability) (store.Decision, error) {
	if path, _, ok := c.Path(); ok {
		p.Paths = maps.Clone(p.Paths)
		store.Set(&p.Paths, path, realPrefix(absolute(path)))
	}
	if p.Manifest.Allow.Has(c) {
		return store.Granted, nil
	}
	if !p.MayAdd(c) {
		return "", fmt.Errorf("%s does not ask for %s, and only access to files, programs, hosts and sampling can be added; "+
			"`paddock show %[1]s` lists what it asks for", p.Name, c)
	}
	return store.Added, s.checkGrantable(c)
}

// checkGrantable refuses a path grant that could give nothing.
func (s *State) checkGrantable(c capability.Capability) error {
	path, write, ok := c.Path()
	if !ok {
		return nil
	}
	for _, form := range []string{absolute(path), realPrefix(absolute(path))} {
		if protected, ok := s.site().Protected.Covers(form, write); ok {
			return fmt.Errorf("%s is protected, and no grant opens it; to pass one credential, use `paddock secret`", protected)
		}
	}
	return nil
}

// decide records a decision for p's workspace. One for all workspaces replaces their own.
func (e *edit) decide(p *Plugin, c capability.Capability, decision store.Decision) {
	if p.Workspace == store.Everywhere {
		for _, scope := range e.Scopes {
			delete(scope.Grants, c)
		}
	}
	store.Set(&e.Scope(p.Workspace).Grants, c, decision)
	if path, _, ok := c.Path(); ok && decision != store.Refused {
		store.Set(&e.Paths, path, p.Paths[path])
	}
	outcome := "granted"
	if decision == store.Refused {
		outcome = "revoked"
	}
	e.audit(p.Workspace, outcome, string(c))
}
