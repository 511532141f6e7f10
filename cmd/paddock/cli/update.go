package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/manifest/plain"
	"paddock/manifest/tree"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
)

// How much of an update's code is shown unless all of it is asked for.
const (
	filesShown = 30
	linesShown = 120
)

func (a *app) updateCommand() *cobra.Command {
	var given answers
	var options ops.InstallOptions
	command := &cobra.Command{
		Use:   "update NAME [SOURCE]",
		Short: "Fetch a plugin again, and show what changed",
		Long: "Fetch a plugin again, from where it came or from SOURCE, and show how its code, capabilities and tool\n" +
			"definitions differ. The approved version is served until you approve the new one.",
		Args: takes("NAME", "[SOURCE]"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			candidate, err := a.fetching(func(progress source.Progress) (*ops.Candidate, error) {
				options.Progress = progress
				return ops.Update(ctx, a.state, args[0], strings.Join(args[1:], ""), options)
			})
			if err != nil {
				return err
			}
			return a.update(ctx, candidate, given)
		}),
	}
	flags := command.Flags()
	flags.BoolVarP(&given.yes, "yes", "y", false, "approve it too, unless it needs a new capability or raises a new alarm")
	flags.BoolVar(&given.all, "all", false, "approve it too, granting all that it asks for")
	flags.BoolVar(&given.wholeDiff, "diff", false, "show every changed line")
	flags.StringVar(&options.SHA256, "sha256", "", "refuse the file unless its SHA-256 is `HEX`")
	return a.onPlugin(a.scoped(command))
}

func (a *app) update(ctx context.Context, candidate *ops.Candidate, given answers) error {
	p, err := a.commit(ctx, candidate, given.unattended())
	if err != nil {
		return err
	}
	at, err := a.scope()
	switch {
	case err != nil:
		return err
	case p.Record.Pending == nil:
		a.say("%s is up to date.", p.Name)
		return a.reportPlugin(ctx, p.Name, at)
	case given.unattended() || a.interactive():
		return a.approve(ctx, p.Name, at, given)
	}
	if err := a.presentUpdate(ctx, p.Name, given.wholeDiff); err != nil {
		return err
	}
	a.say("\nNothing of it runs until you approve it, which also compares its tools: %s", a.approveLine(p.Name))
	return a.reportPlugin(ctx, p.Name, at)
}

// presentUpdate shows how the version that waits differs from the one that is served, if there are both.
func (a *app) presentUpdate(ctx context.Context, name string, whole bool) error {
	changes, err := ops.Compare(ctx, a.state, name)
	if changes == nil || err != nil {
		return err
	}
	a.say("\nChanges since %s, which is served until you approve:", versionLabel(changes.From))
	for _, caution := range changes.Cautions() {
		a.say("  %s", plain.Line(caution))
	}
	if before, after := versionLabel(changes.From), versionLabel(changes.To); changes.To.IsAdded() && before != after {
		a.say("  now runs %s", after)
	}
	for _, c := range changes.Asks {
		a.say("  now asks for %s", c)
	}
	for _, c := range changes.Drops {
		a.say("  no longer asks for %s", c)
	}
	if before, after := changes.From.Build, changes.To.Build; before != nil && changes.Installed > 0 {
		a.say("  %s changed in what is installed for it", plural(changes.Installed, "file"))
		if !slices.Equal(before.Packages, after.Packages) {
			a.say("    - %s\n    + %s", plain.Line(strings.Join(before.Packages, " ")), plain.Line(strings.Join(after.Packages, " ")))
		}
	}
	if !a.presentFiles(changes, whole) {
		a.say("  (there is more: %s --diff)", a.approveLine(name))
	}
	return nil
}

// presentFiles reports whether it has shown everything.
func (a *app) presentFiles(changes *ops.Changes, whole bool) bool {
	lines, complete := linesShown, true
	for i, file := range changes.Files {
		if i == filesShown && !whole {
			return false
		}
		a.say("  %s %s", file.How, plain.Line(file.Path))
		switch patch := changes.Patch(file.Path); {
		case patch == "" || file.How == tree.Removed:
		case whole || strings.Count(patch, "\n") <= lines && len(patch) <= 200*linesShown:
			lines -= strings.Count(patch, "\n")
			a.say("%s", indented("    ", patch))
		default:
			complete = false
		}
	}
	return complete
}

func (a *app) rollbackCommand() *cobra.Command {
	return a.onPlugin(&cobra.Command{
		Use:   "rollback NAME",
		Short: "Return to the version that was approved before",
		Long:  "Drop an update that waits for approval or, if none does, serve the version that was approved before.\nIts data is left as it is.",
		Args:  takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			left, served, err := ops.Rollback(ctx, a.state, args[0])
			if err != nil {
				return err
			}
			a.say("Rolled %s back from %s to %s.", args[0], versionLabel(left), versionLabel(served))
			if p, err := a.state.Plugin(ctx, args[0], a.state.Here()); err == nil && !left.SeesWorkspace() && p.SeesWorkspace() {
				a.say("That version reads the workspace.")
			}
			return a.reportPlugin(ctx, args[0], project.Place{})
		}),
	})
}

func versionLabel(v *plugin.Version) string {
	if v.Manifest.Version != "" && v.Hash != "" {
		return v.Manifest.Version + " (" + shortHash(v.Hash) + ")"
	}
	if v.IsAdded() && v.Hash == "" {
		return "`" + plugin.ShellLine(v.Manifest.Servers[0].CommandLine()...) + "`"
	}
	return cmp.Or(v.Manifest.Version, shortHash(v.Hash), "the version of "+v.InstalledAt.Format("2 Jan 15:04"))
}
