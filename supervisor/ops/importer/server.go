package importer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/harness"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/store"
)

// Install makes the server's plugin, unless it has one, and gives it the settings that are known. Afterwards the
// verdict says whether it needs more input.
func (s *Server) Install(ctx context.Context) error {
	st, addition := s.plan.state, s.draft.Addition
	p, err := st.Newest(ctx, s.Plugin, project.Place{})
	if errors.Is(err, store.ErrNotInstalled) {
		addition.Imported = s.draft.digest()
		p, err = ops.Add(ctx, st, addition)
		s.created = err == nil
	}
	if err != nil {
		return err
	}
	s.installed = true
	for key, value := range s.draft.values {
		if _, set := p.Settings[key]; !set {
			err = errors.Join(err, s.Give(ctx, key, value))
		}
	}
	if s.Workspace != "" && p.Record.Find(s.Place().Project) == nil {
		err = errors.Join(err, ops.SetEnabled(ctx, st, s.Plugin, s.Place(), true))
	}
	s.need(s.draft.missing(p.Settings))
	return err
}

// Give sets one of the server's settings, secret or not.
func (s *Server) Give(ctx context.Context, key, value string) error {
	setting, _ := (&manifest.Plugin{Settings: s.draft.Settings}).Setting(key)
	err := ops.Give(ctx, s.plan.state, s.Plugin, setting, value)
	if s.Needs = slices.DeleteFunc(s.Needs, func(input Input) bool { return err == nil && input.Key == key }); len(s.Needs) == 0 {
		s.Verdict = Ready
	}
	return err
}

// bringData copies what the server stored while unconfined to its HOME, if that has nothing yet.
func (s *Server) bringData(p *plugin.Plugin) error {
	from := ops.FormerData(s.plan.state, s.draft.Addition, s.draft.storedAt)
	if from == "" {
		return nil
	}
	to, vacant := ops.DataPlace(p, s.draft.Recipe())
	if !vacant {
		return nil
	} else if err := ops.BringData(from, to); err != nil {
		return fmt.Errorf("its data could not be copied: %w", err)
	}
	s.Notes = append(s.Notes, "its data is copied from "+from)
	return nil
}

// confirm follows approval. It fails unless the server is served, and decides whether its entry can go.
func (s *Server) confirm(ctx context.Context) error {
	st := s.plan.state
	p, err := st.Plugin(ctx, s.Plugin, s.Place())
	if err != nil {
		return err
	}
	if off := p.Children[0].Off; off != "" {
		return fmt.Errorf("%s %s", s.Plugin, off)
	} else if !p.Enabled {
		return fmt.Errorf("%s is disabled in Paddock; run `paddock enable %[1]s` and import again", s.Plugin)
	}
	d, err := ops.Describe(ctx, st, s.Plugin, s.Place())
	if err == nil {
		err = errors.Join(s.carry(ctx, d.Tools), s.bringData(p))
	}
	if err != nil {
		return err
	}
	calls, err := store.Get(ctx, st.Store, func(tx *store.Tx) ([]store.Entry, error) {
		return tx.Trail(store.Filter{Kind: store.CallEntry, Plugin: s.Plugin, Outcome: "ok", Since: p.Version.InstalledAt, Limit: 1})
	})
	recipe := s.draft.Recipe()
	if recipe != nil && recipe.Note != "" {
		s.Notes = append(s.Notes, "it "+recipe.Note)
	}
	s.Verdict, s.Tools, s.Gets = Starts, len(d.Tools), p.Grants.Without(capability.AgentsTools, p.Children[0].Needs)
	// A recipe has been checked by a real call, and a remote server can lack no grant.
	if recipe == nil && s.Host() == "" && len(calls) == 0 && !s.settings.CanAsk() && !s.plan.options.Untried {
		s.Verdict, s.Reason = Untried, s.Harness.Title()+" cannot ask you for what a call lacks"
	}
	os.Remove(s.failureFile())
	return err
}

// carry switches off in Paddock what was off in the harness, and works out what the harness's other settings need.
func (s *Server) carry(ctx context.Context, tools []plugin.ToolState) (err error) {
	move := harness.Move{Entry: s.entry, Via: s.plan.owns[s.File].Name, Prefix: "plugin_" + s.Plugin + "_", Tools: map[string]string{}}
	for _, tool := range tools {
		move.Tools[tool.Own] = tool.Name
	}
	carried, err := s.settings.Carry(move)
	if err != nil {
		return fmt.Errorf("%w, and run `%s`", err, s.again())
	}
	for _, workspace := range s.settings.ShadowedIn(s.Entry) {
		if !slices.ContainsFunc(s.plan.Servers, func(other *Server) bool {
			return other != s && other.Workspace == workspace && other.Plugin == s.Plugin
		}) {
			carried.Denied = append(carried.Denied, harness.Denial{Workspace: workspace})
		}
	}
	for _, denial := range carried.Denied {
		switch {
		case denial.Workspace != "" && !exists(denial.Workspace): // a harness remembers projects that are long gone
		case denial.Tool == "":
			err = errors.Join(err, ops.SetEnabled(ctx, s.plan.state, s.Plugin, project.Find(denial.Workspace), false))
		default:
			_, failure := ops.SetToolEnabled(ctx, s.plan.state, s.Plugin, project.Find(denial.Workspace), denial.Tool, false)
			err = errors.Join(err, failure)
		}
	}
	s.Rules, s.keys, s.Notes = carried.Rules, carried.Keys, append(s.Notes, carried.Notes...)
	if len(s.draft.dropped) > 0 {
		s.Notes = append(s.Notes, "not carried over: "+strings.Join(s.draft.dropped, ", "))
	}
	return err
}

// Manifest returns the plugin that the server is or becomes. It is nil for one that is left from the start.
func (s *Server) Manifest() *manifest.Plugin { return s.manifest }

// Place returns the project that the server is for. The zero value is all.
func (s *Server) Place() project.Place { return project.Find(s.Workspace) }
