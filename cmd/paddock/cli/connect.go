package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/manifest/harness"
	"paddock/supervisor/ops/importer"
)

func harnessNames() string {
	var names []string
	for _, h := range harness.All() {
		names = append(names, string(h))
	}
	return strings.Join(names, ", ")
}

func (a *app) connectCommand() *cobra.Command {
	var profile string
	var undo bool
	command := &cobra.Command{
		Use:   "connect HARNESS",
		Short: "Add Paddock to a harness's configuration",
		Long: `Add Paddock to a harness's user configuration, so that the harness gets the tools of every plugin
that you approve. Restart the harness afterwards. HARNESS is one of:

  ` + harnessNames() + `.`,
		Example: "  paddock connect claude-code\n  paddock connect codex --undo",
		Args:    takes("HARNESS"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			h, err := harness.Named(args[0])
			if err != nil {
				return usageError{err}
			}
			if undo {
				return a.undo(ctx, string(h), true, nil, func(e importer.Edit) bool { return e.Connected })
			}
			var flags []string
			if profile != "" {
				if _, err := a.state.Profile(ctx, profile); err != nil {
					return err
				}
				flags = []string{"--profile", profile}
			}
			file, edits, err := importer.Connect(a.state, h, flags)
			if err != nil {
				return err
			}
			return a.report(map[string]any{"file": file, "edits": edits}, func() {
				a.say("%s is connected, in %s.", h.Title(), file.Path)
				a.presentEdits(edits, "paddock connect "+string(h)+" --undo")
			})
		}),
	}
	command.Flags().StringVar(&profile, "profile", "", "give the harness only the profile `NAME`")
	command.Flags().BoolVar(&undo, "undo", false, "remove Paddock from the harness's configuration")
	command.Flags().BoolP("yes", "y", false, "accepted for scripts; connect asks nothing")
	return command
}

func (a *app) undo(ctx context.Context, target string, yes bool, waiting []importer.Kept, wanted func(importer.Edit) bool) error {
	edits, err := importer.Edits(a.state, target)
	if err != nil {
		return err
	}
	edits = slices.DeleteFunc(edits, func(e importer.Edit) bool { return !wanted(e) })
	var rows [][]string
	for _, e := range edits {
		what := "Paddock's entry goes back to what it was"
		if len(e.Moved) > 0 {
			what = "gets back " + strings.Join(slices.Sorted(maps.Keys(e.Moved)), ", ")
		} else if len(e.Added) > 0 {
			what = "loses the rules for the tools' new names"
		}
		rows = append(rows, []string{e.Path, what})
	}
	for _, k := range waiting {
		rows = append(rows, []string{k.Path, "still has " + k.Entry + ", whose plugin is uninstalled"})
	}
	a.section("To undo", rows)
	if err := a.goAhead(ctx, yes || len(rows) == 0, "Undo that?", errDeclined); err != nil {
		return err
	}
	uninstalled, err := importer.Undo(ctx, a.state, edits, waiting)
	if err != nil {
		return err
	}
	return a.report(map[string]any{"undone": edits, "uninstalled": append([]string{}, uninstalled...)}, func() {
		a.say("Undid %s.", plural(len(edits), "edit"))
		if len(uninstalled) > 0 {
			a.say("Uninstalled %s. Their data is kept in %s, for a later import.", strings.Join(uninstalled, ", "), a.state.Dir)
		}
	})
}
