package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"paddock/supervisor/backend/agents"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
)

func (a *app) agentsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "agents",
		Short: "List the agents that are connected to this workspace",
		Args:  takes(),
		RunE: a.withState(func(ctx context.Context, _ []string) error {
			at, err := a.here()
			if err != nil {
				return err
			}
			connected, err := ops.Agents(ctx, a.state, at.Workspace)
			if err != nil {
				return err
			}
			return a.report(connected, func() {
				if len(connected) == 0 {
					a.say("No agent is connected to this workspace; `paddock status` shows all workspaces.")
					return
				}
				rows := [][]string{{"ID", "AGENT", "CONNECTED", "CALLS", "CALLING"}}
				for _, agent := range connected {
					rows = append(rows, []string{
						agent.ID, agent.Name + " " + agent.Version, humanize.Time(agent.Connected), fmt.Sprint(agent.Calls), strings.Join(agent.Calling, ", "),
					})
				}
				a.table("", rows)
			})
		}),
	}
	command.AddCommand(a.agentHarnessCommand())
	return a.inWorkspace(command)
}

func (a *app) agentHarnessCommand() *cobra.Command {
	var unset bool
	command := &cobra.Command{
		Use:   "harness [-- COMMAND [ARG]...]",
		Short: "Show or set the harness that plugins with agents:start may start",
		Long: `Show or set the command that starts an agent for plugins that have agents:start.

The plugin's prompt becomes the command's last argument. To put it elsewhere, write
` + agents.PromptWord + ` in an argument. That argument is left out when there is no prompt.`,
		Example: "  paddock agents harness claude\n  paddock agents harness -- gemini --prompt-interactive=" + agents.PromptWord,
		RunE: a.withState(func(ctx context.Context, args []string) error {
			if unset && len(args) > 0 {
				return usagef("--unset takes no command")
			}
			if unset || len(args) > 0 {
				if err := ops.SetAgentCommand(ctx, a.state, args); err != nil {
					return err
				}
			}
			words, err := ops.AgentCommand(ctx, a.state)
			if err != nil {
				return err
			}
			return a.report(append([]string{}, words...), func() {
				if len(words) == 0 {
					a.say("Plugins cannot start a harness until you name one, as in `paddock agents harness claude`.")
				} else {
					a.say("Plugins with agents:start run: %s", plugin.ShellLine(words...))
				}
			})
		}),
	}
	command.Flags().BoolVar(&unset, "unset", false, "do not let plugins start any harness")
	return command
}
