package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

// switchCommand returns enable or disable.
func (a *app) switchCommand(on bool) *cobra.Command {
	verb, done, short := "disable", "Disabled", "Stop serving a plugin, or some of its tools"
	if on {
		verb, done, short = "enable", "Enabled", "Serve a plugin again, or some of its tools"
	}
	var tools []string
	command := &cobra.Command{
		Use:   verb + " NAME",
		Short: short,
		Args:  takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			name := args[0]
			at, err := a.scope()
			if err != nil {
				return err
			}
			for _, tool := range tools {
				found, err := ops.SetToolEnabled(ctx, a.state, name, at, tool, on)
				if err != nil {
					return err
				}
				a.say("%s the tool %s of %s%s.", done, tool, name, forProject(at))
				for _, other := range found.Namesakes {
					a.say("  Another child's tool of that name stays as it is: %s.", other.Name)
				}
			}
			if len(tools) == 0 {
				if err := ops.SetEnabled(ctx, a.state, name, at, on); err != nil {
					return err
				}
				a.say("%s %s%s.", done, name, forProject(at))
			}
			if on {
				a.remindIfUnserved(ctx, name, at)
			}
			return a.reportPlugin(ctx, name, at)
		}),
	}
	command.Flags().StringArrayVar(&tools, "tool", nil, "only the tool `NAME`; repeatable")
	return a.onPlugin(a.scoped(command))
}

// remindIfUnserved follows a change that cannot show yet with the step that is left.
func (a *app) remindIfUnserved(ctx context.Context, name string, at project.Place) {
	if at.Workspace == "" {
		at = a.state.Here()
	}
	switch p, err := a.state.Plugin(ctx, name, at); {
	case err != nil: // the change is made, and this is only advice
	case !p.Approved:
		a.say("It is not served until you approve it: %s", a.approveLine(name))
	case !p.Enabled && at.Workspace == "":
		a.say("It is not served until you enable it: paddock enable %s", name)
	case !p.Enabled:
		a.say("It is not served in this workspace until you enable it: %s", plugin.ShellLine("paddock", "enable", name, "--workspace", at.Workspace))
	}
}

func (a *app) restartCommand() *cobra.Command {
	return a.onPlugin(&cobra.Command{
		Use:   "restart NAME",
		Short: "Restart a plugin in every session",
		Long: `Stop a plugin in every session. Its next call starts it again. This also switches it back on if it
was switched off for crashing too often.`,
		Args: takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			if err := ops.Restart(ctx, a.state, args[0]); err != nil {
				return err
			}
			a.say("Every session stops %s now, and starts it again at its next call.", args[0])
			return a.reportPlugin(ctx, args[0], project.Place{})
		}),
	})
}

func (a *app) uninstallCommand() *cobra.Command {
	var keepData, yes bool
	command := &cobra.Command{
		Use:        "uninstall NAME",
		SuggestFor: []string{"remove", "rm", "delete"},
		Short:      "Remove a plugin, with its data and secrets",
		Args:       takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			return a.uninstall(ctx, args[0], keepData, yes)
		}),
	}
	command.Flags().BoolVar(&keepData, "keep-data", false, "keep its data for a later install from the same source")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return a.onPlugin(command)
}

func (a *app) uninstall(ctx context.Context, name string, keepData, yes bool) error {
	p, err := a.state.Plugin(ctx, name, project.Place{})
	if err != nil {
		return err
	}
	has := ops.BelongingsOf(a.state, p.Record)
	data := fmt.Sprintf("%s, %s, in %s", plural(has.DataFiles, "file"), humanize.IBytes(uint64(has.DataBytes)), has.DataDir)
	a.say("Uninstalling %s deletes its grants, settings and log.", name)
	if len(has.Secrets) > 0 {
		a.say("It deletes its secrets: %s.", strings.Join(has.Secrets, ", "))
	}
	if has.DataFiles > 0 && keepData {
		a.say("It keeps its data: %s.", data)
	} else if has.DataFiles > 0 {
		a.say("It deletes its data, unless you pass --keep-data: %s.", data)
	}
	if p.Version.Linked {
		a.say("It leaves %s as it is.", p.Dir)
	}
	if err := a.goAhead(ctx, yes, "Uninstall "+name+"?", fmt.Errorf("%s was not uninstalled", name)); err != nil {
		return err
	}
	if err := ops.Uninstall(ctx, a.state, name, keepData); err != nil {
		return err
	}
	return a.report(map[string]any{"uninstalled": name, "kept_data": keepData, "belongings": has}, func() { a.say("Uninstalled %s.", name) })
}
