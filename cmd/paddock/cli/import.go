package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/supervisor/ops/importer"
	"paddock/supervisor/project"
)

func (a *app) importCommand() *cobra.Command {
	var yes, dryRun, undo bool
	command := &cobra.Command{
		Use:   "import [HARNESS | FILE]",
		Short: "Move a harness's servers into Paddock",
		Long: "Find the MCP servers in your harnesses' configuration, lead through approval, start each one confined,\n" +
			"and replace its entry only once it answers. HARNESS is one of\n" + harnessNames() + ".",
		Example: "  paddock import\n  paddock import codex --yes\n  paddock import --undo",
		Args:    takes("[HARNESS | FILE]"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			target := strings.Join(args, "")
			if undo {
				return a.undo(ctx, target, yes, func(importer.Edit) bool { return true })
			}
			at, err := a.here()
			if err != nil {
				return err
			}
			plan, err := importer.Find(ctx, a.state, target, at.Workspace)
			if err != nil {
				return err
			}
			return a.moveIn(ctx, plan, yes, dryRun || target == "" && !yes && !a.interactive())
		}),
	}
	flags := command.Flags()
	flags.BoolVarP(&yes, "yes", "y", false, "grant what each entry plainly needs, and no network beyond a recipe's hosts")
	flags.BoolVar(&dryRun, "dry-run", false, "only show what would be moved")
	flags.BoolVar(&undo, "undo", false, "put the entries back, and uninstall their plugins but keep their data")
	command.MarkFlagsMutuallyExclusive("dry-run", "undo")
	return a.inWorkspace(command)
}

func (a *app) moveIn(ctx context.Context, plan *importer.Plan, yes, previewOnly bool) (err error) {
	a.preview(plan)
	movable := slices.DeleteFunc(slices.Clone(plan.Servers), func(s *importer.Server) bool { return s.Verdict == importer.Left })
	switch {
	case len(movable) == 0 && len(plan.Unread) > 0: // the error says why
	case len(movable) == 0:
		a.say("\nThere is no server to move.")
	case previewOnly:
		a.say("\nNothing has changed. Import on a terminal, or with --yes, to move %s.", plural(len(movable), "server"))
	default:
		if err := a.goAhead(ctx, yes, "\nMove "+plural(len(movable), "server")+" into Paddock?", errDeclined); err != nil {
			return err
		}
		for _, s := range movable {
			if err = a.moveServer(ctx, s, yes); err != nil {
				break
			}
		}
		err = errors.Join(err, plan.Commit())
		a.summarize(plan)
	}
	a.listUnconfined(plan)
	for _, unread := range plan.Unread {
		err = errors.Join(err, errors.New(unread))
	}
	return errors.Join(err, a.report(plan, func() {}))
}

// moveServer takes one server as far as it goes. Only an error that should end the whole import is returned.
func (a *app) moveServer(ctx context.Context, s *importer.Server, yes bool) error {
	a.say("\n== %s, from %s", s.Entry, s.Path)
	err := s.Install(ctx, !yes)
	if err == nil && !yes {
		err = a.askInputs(ctx, s)
	}
	if err == nil && s.Verdict == importer.Ready {
		err = a.tryServer(ctx, s, yes)
	}
	if err == nil || errors.Is(err, errNoAnswer) || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	a.warn("%s", err)
	return s.Abandon(ctx, err)
}

// askInputs asks for each value that the server lacks. An empty answer leaves it for later.
func (a *app) askInputs(ctx context.Context, s *importer.Server) error {
	for _, input := range slices.Clone(s.Needs) {
		ask, prompt := a.askLine, fmt.Sprintf("%s needs %s (Enter to skip): ", s.Plugin, input.Key)
		if input.Secret {
			ask = a.askSecret
		}
		value, err := ask(ctx, prompt)
		if err != nil {
			return errNoAnswer
		} else if value == "" {
			return nil
		}
		if err := s.Give(ctx, input.Key, value); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) tryServer(ctx context.Context, s *importer.Server, yes bool) error {
	p, err := a.state.Plugin(ctx, s.Plugin, s.Place())
	if err != nil {
		return err
	}
	if p.Approved {
		a.say("That is %s, which is approved already. Checking that it answers.", s.Plugin)
	} else {
		err = a.approveStep(ctx, s.Plugin, s.Place(), answers{all: yes})
	}
	// What kept it from starting may be mended on the spot.
	for err != nil && !yes && !errors.Is(err, errNoAnswer) {
		if granted, failure := a.offerGrants(ctx, s.Plugin, s.Place()); failure != nil || granted == 0 {
			return cmp.Or(failure, err)
		}
		err = a.approveStep(ctx, s.Plugin, s.Place(), answers{})
	}
	if err != nil {
		return err
	}
	if from, to := s.FormerData(ctx); from != "" {
		if err := a.bringData(ctx, from, to, yes); err != nil {
			return err
		}
	}
	return s.Confirm(ctx, !p.Approved)
}

// approveStep is approval as part of a larger command, which has the one report.
func (a *app) approveStep(ctx context.Context, name string, at project.Place, given answers) error {
	step := *a
	step.stdout, step.json = a.prose(), false
	return step.approve(ctx, name, at, given)
}

func (a *app) preview(plan *importer.Plan) {
	var rows [][]string
	for i, s := range plan.Servers {
		switch s.Verdict {
		case importer.Left:
			rows = append(rows, []string{s.Entry, "is left: " + s.Reason})
		default:
			rows = append(rows, []string{s.Entry, "becomes " + s.Plugin + ": " + s.Runs})
		}
		if len(s.Secrets) > 0 && s.Verdict != importer.Left {
			rows = append(rows, []string{"", "takes as secrets: " + strings.Join(s.Secrets, ", ")})
		}
		for _, input := range s.Needs {
			rows = append(rows, []string{"", "needs a value for " + input.Key})
		}
		if i+1 == len(plan.Servers) || plan.Servers[i+1].File != s.File {
			a.section(fmt.Sprintf("%s, %s: %s", s.Harness.Title(), s.Layer, s.Path), rows)
			rows = nil
		}
	}
}

func (a *app) summarize(plan *importer.Plan) {
	var verdicts, rules [][]string
	for _, s := range plan.Servers {
		switch s.Verdict {
		case importer.Works:
			verdicts = append(verdicts, []string{s.Entry, "works, confined, as " + s.Plugin + forProject(s.Place())})
		case importer.NeedsInput:
			for _, input := range s.Needs {
				verdicts = append(verdicts, []string{s.Entry, fmt.Sprintf("needs %s: run `%s`, then import again", input.Key, input.Command)})
			}
		case importer.Left:
			verdicts = append(verdicts, []string{s.Entry, "is left: " + s.Reason})
		}
		for _, note := range s.Notes {
			verdicts = append(verdicts, []string{"", note})
		}
		for _, rule := range s.Rules {
			rules = append(rules, []string{rule.Path, rule.Key, rule.Text})
		}
	}
	a.section("Result", verdicts)
	a.section("These rules now cover the tools' new names too. A hook's script may have the old ones.", rules)
	a.tellEdits(plan.Edits, "paddock import --undo")
}

func (a *app) tellEdits(edits []importer.Edit, undo string) {
	var rows [][]string
	for _, e := range edits {
		rows = append(rows, []string{e.Path, "backup: " + e.Backup})
	}
	a.section("Changed; restart the harness. `"+undo+"` reverses it.", rows)
}

func (a *app) listUnconfined(plan *importer.Plan) {
	var rows [][]string
	for _, s := range plan.Servers {
		if why, _, _ := strings.Cut(cmp.Or(s.Reason, "it has not been moved yet"), " The end of its "); s.Unconfined {
			rows = append(rows, []string{s.Entry, s.Harness.Title(), why})
		}
	}
	a.section("Still outside the sandbox", rows)
	for _, note := range plan.Notes {
		a.say("%s", note)
	}
}
