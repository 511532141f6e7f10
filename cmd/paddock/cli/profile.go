package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/supervisor/nilmap"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/store"
)

func (a *app) profileCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "profile",
		Short: "Manage profiles, which are named sets of plugins and tools",
		Long: `A profile is a named set of plugins and tools. Use one to give a harness only what it needs. A
MEMBER is a whole plugin, written PLUGIN, or one tool, written PLUGIN:TOOL.

A read-only profile offers only the tools that are marked read-only. Its plugins lose their grants
to write, but keep their hosts.`,
		Example: "  paddock profile set review --read-only\n  paddock profile set docs context7 files:read_text_file\n  paddock serve --profile docs",
		Args:    takes(),
		RunE:    a.withState(a.listProfiles),
	}
	var readOnly bool
	set := &cobra.Command{
		Use: "set NAME [MEMBER]...", Short: "Create or replace a profile; without members, it holds every plugin", Args: cobra.MinimumNArgs(1),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			return a.extendProfile(ctx, plugin.Profile{Name: args[0], ReadOnly: readOnly, Everything: len(args) == 1}, args[1:])
		}),
	}
	set.Flags().BoolVar(&readOnly, "read-only", false, "offer only read-only tools, and drop the grants to write")
	command.AddCommand(
		&cobra.Command{Use: "list", Short: "List the profiles", Args: takes(), RunE: command.RunE},
		&cobra.Command{Use: "show NAME", Short: "Show one profile", Args: takes("NAME"), RunE: a.withState(a.showProfile)},
		set,
		&cobra.Command{Use: "add NAME MEMBER...", Short: "Add plugins or tools to a profile", Args: cobra.MinimumNArgs(2), RunE: a.withState(a.addToProfile)},
		&cobra.Command{Use: "remove NAME MEMBER...", Short: "Remove plugins or tools from a profile", Args: cobra.MinimumNArgs(2), RunE: a.withState(a.removeFromProfile)},
		&cobra.Command{Use: "delete NAME", Short: "Delete a profile, and revoke its tokens", Args: takes("NAME"), RunE: a.withState(a.deleteProfile)},
	)
	return command
}

func (a *app) listProfiles(ctx context.Context, _ []string) error {
	profiles, err := ops.Profiles(ctx, a.state)
	if err != nil {
		return err
	}
	return a.report(profiles, func() {
		var rows [][]string
		for _, profile := range profiles {
			rows = append(rows, []string{profile.Name, profile.Members()})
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
	return a.report(profile, func() { a.say("Profile %s holds %s.", profile.Name, profile.Members()) })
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

func (a *app) extendProfile(ctx context.Context, profile plugin.Profile, members []string) error {
	for _, member := range members {
		name, tool, one := strings.Cut(member, ":")
		if tools, held := profile.Plugins[name]; !one {
			nilmap.Set(&profile.Plugins, name, nil)
		} else if !held || len(tools) > 0 {
			nilmap.Set(&profile.Plugins, name, append(tools, tool))
		}
	}
	if err := ops.SetProfile(ctx, a.state, profile); err != nil {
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
		name, tool, one := strings.Cut(member, ":")
		tools, held := profile.Plugins[name]
		if !held || one && !slices.Contains(tools, tool) {
			return fmt.Errorf("profile %s does not list %s; it holds %s", profile.Name, member, profile.Members())
		}
		profile.Plugins[name] = slices.DeleteFunc(tools, func(held string) bool { return !one || held == tool })
		if len(profile.Plugins[name]) == 0 {
			delete(profile.Plugins, name)
		}
	}
	return a.extendProfile(ctx, profile, nil)
}

func (a *app) deleteProfile(ctx context.Context, args []string) error {
	if err := ops.DeleteProfile(ctx, a.state, args[0]); err != nil {
		return err
	}
	return a.report(map[string]string{"deleted": args[0]}, func() { a.say("Deleted profile %s.", args[0]) })
}
