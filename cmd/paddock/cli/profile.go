package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

func (a *app) profileCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "profile",
		Short: "Name sets of plugins and tools, for serve --profile",
		Long: "A profile is a named set of plugins and tools. A MEMBER is PLUGIN or PLUGIN:TOOL. A read-only profile offers\n" +
			"only tools marked read-only, and runs its plugins without their grants to write; their hosts stay.",
		Example: "  paddock profile set review --read-only\n  paddock profile set docs context7 files:read_text_file\n  paddock serve --profile docs",
		Args:    takes(),
		RunE:    a.withState(a.listProfiles),
	}
	var readOnly bool
	set := &cobra.Command{
		Use: "set NAME [MEMBER]...", Short: "Make or replace a profile; with no member it holds every plugin", Args: cobra.MinimumNArgs(1),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			return a.extendProfile(ctx, store.Profile{Name: args[0], ReadOnly: readOnly, Everything: len(args) == 1}, args[1:])
		}),
	}
	set.Flags().BoolVar(&readOnly, "read-only", false, "offer only read-only tools, and drop the grants to write")
	command.AddCommand(
		&cobra.Command{Use: "list", Short: "List the profiles", Args: takes(), RunE: command.RunE},
		&cobra.Command{Use: "show NAME", Short: "Show one profile", Args: takes("NAME"), RunE: a.withState(a.showProfile)},
		set,
		&cobra.Command{Use: "add NAME MEMBER...", Short: "Add to a profile", Args: cobra.MinimumNArgs(2), RunE: a.withState(a.addToProfile)},
		&cobra.Command{Use: "remove NAME MEMBER...", Short: "Take out of a profile", Args: cobra.MinimumNArgs(2), RunE: a.withState(a.removeFromProfile)},
		&cobra.Command{Use: "delete NAME", Short: "Delete a profile", Args: takes("NAME"), RunE: a.withState(a.deleteProfile)},
	)
	return command
}

func (a *app) listProfiles(ctx context.Context, _ []string) error {
	profiles, err := a.state.Profiles(ctx)
	if err != nil {
		return err
	}
	return a.report(profiles, func() {
		var rows [][]string
		for _, profile := range profiles {
			rows = append(rows, []string{profile.Name, ops.Members(profile)})
		}
		if a.table("", rows); len(rows) == 0 {
			a.say("There is no profile. Make one with `paddock profile set`.")
		}
	})
}

func (a *app) showProfile(ctx context.Context, args []string) error {
	profile, err := a.state.Profile(ctx, args[0])
	if err != nil {
		return err
	}
	return a.report(profile, func() { a.say("Profile %s holds %s.", profile.Name, ops.Members(profile)) })
}

func (a *app) addToProfile(ctx context.Context, args []string) error {
	profile, err := a.state.Profile(ctx, args[0])
	if err != nil && !errors.Is(err, store.ErrNoProfile) {
		return err
	}
	if profile.Name = args[0]; profile.Everything {
		return fmt.Errorf("profile %s holds every plugin already; `paddock profile set` names its members instead", profile.Name)
	}
	return a.extendProfile(ctx, profile, args[1:])
}

func (a *app) extendProfile(ctx context.Context, profile store.Profile, members []string) error {
	for _, member := range members {
		plugin, tool, one := strings.Cut(member, ":")
		if tools, held := profile.Plugins[plugin]; !one {
			store.Set(&profile.Plugins, plugin, nil)
		} else if !held || len(tools) > 0 {
			store.Set(&profile.Plugins, plugin, append(tools, tool))
		}
	}
	if err := a.state.SetProfile(ctx, profile); err != nil {
		return err
	}
	return a.showProfile(ctx, []string{profile.Name})
}

func (a *app) removeFromProfile(ctx context.Context, args []string) error {
	profile, err := a.state.Profile(ctx, args[0])
	if err != nil {
		return err
	}
	for _, member := range args[1:] {
		plugin, tool, one := strings.Cut(member, ":")
		tools, held := profile.Plugins[plugin]
		if !held || one && !slices.Contains(tools, tool) {
			return fmt.Errorf("profile %s does not list %s; it holds %s", profile.Name, member, ops.Members(profile))
		}
		profile.Plugins[plugin] = slices.DeleteFunc(tools, func(name string) bool { return !one || name == tool })
		if len(profile.Plugins[plugin]) == 0 {
			delete(profile.Plugins, plugin)
		}
	}
	return a.extendProfile(ctx, profile, nil)
}

func (a *app) deleteProfile(ctx context.Context, args []string) error {
	if err := a.state.DeleteProfile(ctx, args[0]); err != nil {
		return err
	}
	return a.report(map[string]string{"deleted": args[0]}, func() { a.say("Deleted profile %s.", args[0]) })
}
