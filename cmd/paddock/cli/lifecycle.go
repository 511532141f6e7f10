package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"paddock/supervisor/ops"
	"paddock/supervisor/store"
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
			workspace, err := a.scope()
			if err != nil {
				return err
			}
			for _, tool := range tools {
				if err := a.state.SetToolEnabled(ctx, name, workspace, tool, on); err != nil {
					return err
				}
				a.say("%s the tool %s of %s%s.", done, tool, name, forWorkspace(workspace))
				if others := a.state.Namesakes(ctx, name, workspace, tool); len(others) > 0 {
					a.say("  Another child's tool of that name stays as it is: %s.", strings.Join(others, ", "))
				}
			}
			if len(tools) == 0 {
				if err := a.state.SetEnabled(ctx, name, workspace, on); err != nil {
					return err
				}
				a.say("%s %s%s.", done, name, forWorkspace(workspace))
			}
			if on {
				a.remindIfUnserved(ctx, name, workspace)
			}
			return a.reportPlugin(ctx, name, workspace)
		}),
	}
	command.Flags().StringArrayVar(&tools, "tool", nil, "only the tool `NAME`; repeatable")
	return a.onPlugin(a.scoped(command))
}

// remindIfUnserved follows a change that cannot show yet with the step that is left.
func (a *app) remindIfUnserved(ctx context.Context, name, workspace string) {
	if workspace == store.Everywhere {
		workspace, _ = a.here() // it fails only for the flag, which was not given
	}
	switch p, err := a.state.Plugin(ctx, name, workspace); {
	case err != nil: // the change is made, and this is only advice
	case !p.Approved:
		a.say("It is not served until you approve it: %s", a.approveLine(name))
	case !p.Enabled && workspace == store.Everywhere:
		a.say("It is not served until you enable it: paddock enable %s", name)
	case !p.Enabled:
		a.say("It is not served in this workspace until you enable it: %s", ops.ShellLine("paddock", "enable", name, "--workspace", workspace))
	}
}

func (a *app) restartCommand() *cobra.Command {
	return a.onPlugin(&cobra.Command{
		Use:   "restart NAME",
		Short: "Stop a plugin's children in every session, and clear a cut-off",
		Args:  takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			if err := a.state.Restart(ctx, args[0]); err != nil {
				return err
			}
			a.say("Every session stops %s now, and starts it afresh at its next call.", args[0])
			return a.reportPlugin(ctx, args[0], store.Everywhere)
		}),
	})
}

func (a *app) uninstallCommand() *cobra.Command {
	var keepData, yes bool
	command := &cobra.Command{
		Use:   "uninstall NAME",
		Short: "Remove a plugin with its data and secrets",
		Args:  takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			return a.uninstall(ctx, args[0], keepData, yes)
		}),
	}
	command.Flags().BoolVar(&keepData, "keep-data", false, "keep its data for a later install from the same source")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return a.onPlugin(command)
}

func (a *app) uninstall(ctx context.Context, name string, keepData, yes bool) error {
	p, err := a.state.Plugin(ctx, name, store.Everywhere)
	if err != nil {
		return err
	}
	has := p.Belongings()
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
	if err := a.state.Uninstall(ctx, name, keepData); err != nil {
		return err
	}
	return a.report(map[string]any{"uninstalled": name, "kept_data": keepData, "belongings": has}, func() { a.say("Uninstalled %s.", name) })
}
