package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// Install makes the server's plugin, unless it has one, and gives it the settings that are known. With withHosts it
// also asks for the hosts that the entry names. Afterwards the verdict says whether it needs more input.
func (s *Server) Install(ctx context.Context, withHosts bool) error {
	st, addition := s.plan.state, s.draft.Addition
	p, err := st.Newest(ctx, s.Plugin, project.Place{})
	if errors.Is(err, store.ErrNotInstalled) {
		if withHosts {
			addition.Allow = addition.Allow.With(s.draft.mentioned...)
		}
		addition.Imported = s.draft.digest()
		p, err = ops.Add(ctx, st, addition)
		s.created = err == nil
	}
	if err != nil {
		return err
	}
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

// Abandon leaves a server that was tried. A plugin that was made just for it goes, unless a grant may yet mend it.
func (s *Server) Abandon(ctx context.Context, why error) error {
	s.Leave(why)
	d, err := ops.Describe(ctx, s.plan.state, s.Plugin, s.Place())
	if err != nil || !s.created {
		return nil // it was never installed, or is not ours to remove
	}
	for _, refusal := range d.Refusals {
		if refusal.Grant != "" && !d.Approved {
			s.Notes = append(s.Notes, fmt.Sprintf("It was refused %s %s. To allow that, run `%s` and import again.", refusal.Act, refusal.Target, refusal.Grant))
		}
	}
	if len(s.Notes) > 0 {
		return nil
	}
	return ops.Uninstall(ctx, s.plan.state, s.Plugin, true)
}

// FormerData returns the file that holds what the server stored while unconfined, and where that now belongs. Both
// are empty if there is nothing to bring.
func (s *Server) FormerData(ctx context.Context) (from, to string) {
	p, err := s.plan.state.Plugin(ctx, s.Plugin, s.Place())
	if from = ops.FormerData(s.plan.state, s.draft.Addition, s.draft.storedAt); err == nil && from != "" {
		if to, vacant := ops.DataPlace(p, s.draft.Recipe()); vacant {
			return from, to
		}
	}
	return "", ""
}

// Confirm follows approval. It carries over what the harness had switched off, and fails unless the server is served.
// One that was approved before this import is started once more, to see that it still answers.
func (s *Server) Confirm(ctx context.Context, justApproved bool) error {
	p, err := s.plan.state.Plugin(ctx, s.Plugin, s.Place())
	if err != nil {
		return err
	}
	if off := p.Children[0].Off; off != "" {
		return fmt.Errorf("%s %s", s.Plugin, off)
	} else if !p.Enabled {
		return fmt.Errorf("%s is disabled in Paddock; run `paddock enable %[1]s` and import again", s.Plugin)
	}
	answered := slices.ContainsFunc(s.plan.Servers, func(other *Server) bool {
		return other.Verdict == Works && other.Plugin == s.Plugin && other.Workspace == s.Workspace
	})
	if !justApproved && !answered {
		// Declining at the last step leaves the approval as it is.
		errAnswered := errors.New("it has answered")
		err := ops.Approve(ctx, s.plan.state, ops.Request{Name: s.Plugin, For: s.Place(), Here: s.plan.state.Here()}, func(step ops.Step) error {
			if trial, ok := step.(*ops.Trial); ok {
				return cmp.Or(trial.Failure, errAnswered)
			}
			return nil
		})
		if !errors.Is(err, errAnswered) {
			return err
		}
	}
	d, err := ops.Describe(ctx, s.plan.state, s.Plugin, s.Place())
	if err == nil {
		err = s.carry(ctx, d.Tools)
	}
	if err != nil {
		return err
	}
	s.advise(p)
	s.Verdict = Works
	return nil
}

// carry switches off in Paddock what was off in the harness, and works out what the harness's other settings need.
func (s *Server) carry(ctx context.Context, tools []plugin.ToolState) (err error) {
	move := harness.Move{Entry: s.entry, Via: s.plan.owns[s.File].Name, Prefix: "plugin_" + s.Plugin + "_", Tools: map[string]string{}}
	for _, tool := range tools {
		move.Tools[tool.Own] = tool.Name
	}
	carried := s.settings.Carry(move)
	for _, rule := range carried.Rules {
		if rule.File.Layer == harness.Machine {
			return fmt.Errorf("%s in %s guards its tools by names that would change; ask this machine's administrator", rule.Text, rule.Path)
		}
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
	if len(s.draft.proxies) > 0 {
		s.Notes = append(s.Notes, "not carried over: "+strings.Join(s.draft.proxies, ", ")+"; Paddock goes through your own proxy for it")
	}
	return err
}

// advise says what the server could do before and cannot now, as far as that is known.
func (s *Server) advise(p *plugin.Plugin) {
	recipe := s.draft.Recipe()
	if recipe != nil && recipe.Note != "" {
		s.Notes = append(s.Notes, "It "+recipe.Note+".")
	}
	for _, c := range s.draft.mentioned.Without(p.Grants...) {
		s.Notes = append(s.Notes, fmt.Sprintf("Its entry names a host that it cannot reach until you run `%s`.", plugin.ShellLine("paddock", "grant", s.Plugin, string(c))))
	}
	if recipe == nil && len(p.Grants.Hosts()) == 0 && !p.Grants.Has(capability.NetAny) {
		s.Notes = append(s.Notes, fmt.Sprintf("It has no network, and writes only in its own HOME. If a call is refused, `paddock show %s` offers the grant.", s.Plugin))
	}
}

// Place returns the project that the server is for. The zero value is all.
func (s *Server) Place() project.Place { return project.Find(s.Workspace) }
