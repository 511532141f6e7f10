package importer

import (
	"fmt"
	"slices"

	"paddock/manifest/harness"
)

// addDependents adds the entries of other projects that build on one which is to move.
func (p *Plan) addDependents() {
	for _, s := range p.Servers {
		_, later := s.settings.Namesakes(s.Entry)
		for _, n := range later {
			if s.Verdict != Left && n.Inherits() && n.Layer == harness.Project && p.server(n) == nil {
				p.add(n.Config, n.Entry, n.Settings(p.site))
			}
		}
	}
}

func (p *Plan) server(n harness.Namesake) *Server {
	i := slices.IndexFunc(p.Servers, func(s *Server) bool { return s.File == n.File && s.Entry == n.Name })
	if i < 0 {
		return nil
	}
	return p.Servers[i]
}

// keepTogether leaves each moving server that cannot go without an entry of the same name which is not moving.
func (p *Plan) keepTogether(moving func(*Server) bool) {
	for _, s := range p.Servers {
		if !moving(s) || !s.Unconfined {
			continue
		}
		if err := s.checkNamesakes(moving); err != nil {
			s.Leave(err)
			p.keepTogether(moving)
		}
	}
}

func (s *Server) checkNamesakes(moving func(*Server) bool) error {
	stays := func(n harness.Namesake) bool {
		other := s.plan.server(n)
		return !n.Disabled && !n.OnlyRestricts() && (other == nil || !moving(other) && other.Unconfined)
	}
	earlier, later := s.settings.Namesakes(s.Entry)
	if i := slices.IndexFunc(earlier, stays); i >= 0 {
		return fmt.Errorf("it overrides an entry of the same name in %s, which would run in its place; move or rename that entry too", earlier[i].Path)
	}
	if i := slices.IndexFunc(later, func(n harness.Namesake) bool { return n.Inherits() && stays(n) }); i >= 0 {
		return fmt.Errorf("an entry of the same name in %s extends it, and is not being moved; move or rename that entry too", later[i].Path)
	}
	return nil
}

// isOverridden reports whether Codex will still have a table of the server's name, and so needs one to merge that with.
func (s *Server) isOverridden() bool {
	_, later := s.settings.Namesakes(s.Entry)
	return s.Harness == harness.Codex && slices.ContainsFunc(later, func(n harness.Namesake) bool {
		other := s.plan.server(n)
		return other == nil || other.Verdict != Starts
	})
}
