package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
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

// A Renamed is a harness's rule that names a tool by its old name, with what it should say now.
type Renamed struct {
	harness.Rule
	Replacement string `json:"replacement"`
}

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
		err = s.restrict(ctx, d.Tools)
	}
	if err != nil {
		return err
	}
	s.rename(d.Tools)
	s.advise(p)
	s.Verdict = Works
	return nil
}

// restrict switches off in Paddock what was off in the harness, so that no rule lapses before it is rewritten.
func (s *Server) restrict(ctx context.Context, tools []plugin.ToolState) (err error) {
	st := s.plan.state
	for _, tool := range tools {
		if slices.Contains(s.entry.DisabledTools, tool.Own) || s.entry.OnlyTools != nil && !slices.Contains(s.entry.OnlyTools, tool.Own) {
			_, failure := ops.SetToolEnabled(ctx, st, s.Plugin, s.Place(), tool.Own, false)
			err = errors.Join(err, failure)
		}
		for _, rule := range s.rules {
			if where, holds := s.reach(rule); holds && rule.Denies && rule.Tool != harness.AllTools && names(rule, tool) {
				_, failure := ops.SetToolEnabled(ctx, st, s.Plugin, project.Find(where), tool.Own, false)
				err = errors.Join(err, failure)
			}
		}
	}
	for _, rule := range s.rules {
		if where, holds := s.reach(rule); holds && rule.Denies && rule.Tool == harness.AllTools {
			err = errors.Join(err, ops.SetEnabled(ctx, st, s.Plugin, project.Find(where), false))
		}
	}
	// A later layer's entry of the same name takes this one's place in its workspace.
	for _, other := range s.plan.Servers[slices.Index(s.plan.Servers, s)+1:] {
		if other.Harness == s.Harness && other.Entry == s.Entry && other.Layer != s.Layer && other.Plugin != s.Plugin {
			err = errors.Join(err, ops.SetEnabled(ctx, st, s.Plugin, project.Find(other.Workspace), false))
		}
	}
	return err
}

// reach returns the workspace in which a rule bears on the server, if there is one.
func (s *Server) reach(rule harness.Rule) (workspace string, holds bool) {
	if rule.Workspace == "" {
		return s.Workspace, true
	}
	return rule.Workspace, s.Workspace == "" || s.Workspace == rule.Workspace
}

func names(rule harness.Rule, tool plugin.ToolState) bool {
	matched, _ := path.Match(rule.Tool, strings.ReplaceAll(tool.Own, ".", "_")) // as a harness spells it
	return matched || rule.Tool == tool.Own
}

func (s *Server) rename(tools []plugin.ToolState) {
	for _, rule := range s.rules {
		// A switch for the whole server has become Paddock's own.
		if _, holds := s.reach(rule); holds && (!rule.Denies || rule.Tool != harness.AllTools) {
			for _, replacement := range s.replacements(rule, tools) {
				s.Rules = append(s.Rules, Renamed{rule, replacement})
			}
		}
	}
}

// replacements returns what a rule should say now: one pattern if the harness takes that, or else each tool.
func (s *Server) replacements(rule harness.Rule, tools []plugin.ToolState) (texts []string) {
	for _, tool := range tools {
		if names(rule, tool) {
			texts = append(texts, rule.For(tool.Name))
		}
	}
	if len(texts) == 0 && rule.AnyServer || len(texts) > 0 && (!strings.Contains(rule.Tool, "*") || !s.Harness.TakesPatterns()) {
		return slices.Compact(texts)
	}
	pattern := "plugin_" + s.Plugin + "_" + rule.Tool
	if strings.Contains(rule.Text, ".*") {
		pattern = strings.ReplaceAll(pattern, "*", ".*")
	}
	return []string{rule.For(pattern)}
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
