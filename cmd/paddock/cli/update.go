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
	var latest bool
	command := &cobra.Command{
		Use:   "update [NAME [SOURCE]]",
		Short: "Update a plugin, after showing what changed",
		Long: `Fetch a plugin again, from its own source or from SOURCE. Paddock shows how its code, capabilities
and tool definitions have changed, and asks. Agents keep the approved version until you approve the
new one.

Without NAME, review each of the updates that "paddock outdated" lists.`,
		Args: takes("[NAME]", "[SOURCE]"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			switch {
			case len(args) > 0 && latest:
				return usagef("--latest applies to all plugins; to update one, give its new version as the SOURCE")
			case len(args) > 0:
				return a.fetchUpdate(ctx, args[0], strings.Join(args[1:], ""), options, given)
			case given.all || options.SHA256 != "":
				return usagef("--all and --sha256 need a plugin's NAME; to review every update, leave them out")
			}
			return a.updateOutdated(ctx, given, latest)
		}),
	}
	flags := command.Flags()
	flags.BoolVarP(&given.yes, "yes", "y", false, "approve the update, unless it needs a new capability or raises a new alarm")
	flags.BoolVar(&given.all, "all", false, "approve the update, and grant all that it asks for")
	flags.BoolVar(&latest, "latest", false, "without NAME, also update servers whose command names a version")
	flags.BoolVar(&given.wholeDiff, "diff", false, "show every changed line")
	flags.StringVar(&options.SHA256, "sha256", "", "refuse the file unless its SHA-256 is `HEX`")
	return a.onPlugin(a.scoped(command))
}

func (a *app) fetchUpdate(ctx context.Context, name, from string, options ops.InstallOptions, given answers) error {
	candidate, err := a.fetching(func(progress source.Progress) (*ops.Candidate, error) {
		options.Progress = progress
		return ops.Update(ctx, a.state, name, from, options)
	})
	if err != nil {
		return err
	}
	p, err := a.commit(ctx, candidate, given.unattended())
	if err != nil {
		return err
	}
	return a.reviewUpdate(ctx, p.Name, given)
}

// reviewUpdate has the version that waits approved, or shows it where nobody can answer.
func (a *app) reviewUpdate(ctx context.Context, name string, given answers) error {
	at, err := a.scope()
	if err != nil {
		return err
	}
	switch record, err := a.state.Record(ctx, name); {
	case err != nil:
		return err
	case record.Pending == nil:
		a.say("%s is up to date.", name)
		return a.reportPlugin(ctx, name, at)
	case given.unattended() || a.interactive():
		return a.approve(ctx, name, at, given)
	}
	if err := a.presentUpdate(ctx, name, given.wholeDiff); err != nil {
		return err
	}
	a.say("\nThe update does not run until you approve it, which also shows its changed tools: %s", a.approveLine(name))
	return a.reportPlugin(ctx, name, at)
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
		Short: "Return a plugin to its previous version",
		Long: `Return a plugin to the version that you approved before. If an update is waiting for approval, only
drop that update. The plugin's data and settings are not rolled back.`,
		Args: takes("NAME"),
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
