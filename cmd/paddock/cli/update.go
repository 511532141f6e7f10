package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

func (a *app) updateCommand() *cobra.Command {
	var given answers
	command := &cobra.Command{
		Use:   "update NAME",
		Short: "Fetch a plugin again, and show what changed",
		Long:  "Fetch a plugin again from where it came. The approved version is served until you approve the new one.",
		Args:  takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			p, err := a.state.Newest(ctx, args[0])
			if err != nil {
				return err
			}
			if p, err = a.state.Install(ctx, p.Version.Source, ops.InstallOptions{Name: p.Name, Link: p.Version.Linked}); err != nil {
				return err
			}
			return a.installed(ctx, p, given)
		}),
	}
	command.Flags().BoolVarP(&given.yes, "yes", "y", false, "approve it too, unless it needs a new capability")
	command.Flags().BoolVar(&given.all, "all", false, "approve it too, granting all that it asks for")
	return a.onPlugin(command)
}

func (a *app) rollbackCommand() *cobra.Command {
	return a.onPlugin(&cobra.Command{
		Use:   "rollback NAME",
		Short: "Return to the version that was approved before",
		Long:  "Drop an update that waits for approval or, if none does, serve the version that was approved before.\nIts data is left as it is.",
		Args:  takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			left, served, err := a.state.Rollback(ctx, args[0])
			if err != nil {
				return err
			}
			a.say("Rolled %s back from %s to %s.", args[0], versionLabel(left), versionLabel(served))
			return a.reportPlugin(ctx, args[0], store.Everywhere)
		}),
	})
}

func versionLabel(v *store.Version) string {
	if v.Manifest.Version != "" && v.Hash != "" {
		return v.Manifest.Version + " (" + shortHash(v.Hash) + ")"
	}
	return cmp.Or(v.Manifest.Version, shortHash(v.Hash), "the command of "+v.InstalledAt.Format("2 Jan 15:04"))
}
