package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/mcpbridge"
	"paddock/supervisor/ops"
	"paddock/supervisor/session"
	"paddock/supervisor/store"
)

func (a *app) eventsCommand() *cobra.Command {
	command := a.listEventsCommand("events", "List the latest events, and what handles them", "")
	command.Example = "  paddock events alerts\n  paddock events failed\n  paddock events replay 41\n  paddock events run"
	command.AddCommand(
		a.listEventsCommand("list", "List the latest events, and what handles them", ""),
		a.listEventsCommand("failed", "List the events that could not be handled, and why", store.EventFailed),
		a.replayCommand(), a.runEventsCommand())
	return command
}

func (a *app) listEventsCommand(name, short, state string) *cobra.Command {
	filter := store.EventFilter{State: state}
	command := &cobra.Command{
		Use:   name + " [NAME]",
		Short: short,
		Args:  takes("[NAME]"),
		RunE: a.withState(func(ctx context.Context, args []string) (err error) {
			if filter.Plugin = strings.Join(args, ""); filter.Limit < 0 {
				return usagef("--limit cannot be negative; pass 0 for all")
			}
			if filter.Workspace, err = a.namedWorkspace(); err != nil {
				return err
			}
			return a.listEvents(ctx, filter)
		}),
	}
	command.Flags().IntVarP(&filter.Limit, "limit", "n", 20, "the last `N` events; 0 for all")
	return a.onPlugin(a.scoped(command))
}

func (a *app) listEvents(ctx context.Context, filter store.EventFilter) error {
	events, err := ops.Events(ctx, a.state, filter)
	if err != nil {
		return err
	}
	queues, err := ops.EventQueues(ctx, a.state, filter)
	if err != nil {
		return err
	}
	slices.Reverse(events)
	return a.report(map[string]any{"queues": queues, "events": events}, func() {
		for _, queue := range queues {
			a.showQueue(queue)
		}
		switch {
		case len(events) > 0:
			a.showEvents(events, filter.State == store.EventFailed)
		case filter.State == store.EventFailed:
			a.say("No event has failed.")
		default:
			a.say("There have been no events. They are handled while `paddock serve`, `ui` or `events run` runs.")
		}
	})
}

func (a *app) showQueue(q store.QueueStatus) {
	handler := "nothing handles them now"
	if q.PID != 0 {
		handler = fmt.Sprintf("handled by process %d", q.PID)
	}
	where := " in " + q.Workspace
	if q.Workspace == "" {
		where = ", with no workspace"
	}
	a.say("%s%s: %d waiting, %d failed; %s", q.Plugin, where, q.Waiting, q.Failed, handler)
	for _, part := range slices.Sorted(maps.Keys(q.Problems)) {
		a.say("%s", indented("  ", part+": "+q.Problems[part]))
	}
}

func (a *app) showEvents(events []store.Event, wholeProblems bool) {
	var rows [][]string
	for _, e := range events {
		row := []string{strconv.FormatInt(e.ID, 10), e.Time.Local().Format(time.DateTime), e.Plugin, e.Kind, gist(e.Subject), e.State}
		switch {
		case wholeProblems:
			a.table("", [][]string{row})
			a.say("%s", indented("  | ", e.Problem))
		case e.Handler == "":
			rows = append(rows, append(row, gist(string(e.Data))))
		default:
			rows = append(rows, append(row, gist(e.Problem)))
		}
	}
	a.table("", rows)
}

func (a *app) replayCommand() *cobra.Command {
	var filter store.EventFilter
	var all, resend bool
	command := &cobra.Command{
		Use:   "replay [ID]",
		Short: "Try failed events again",
		Long: `Give a failed event five new attempts. Changes that its handler has already made through the host
API are not made again.`,
		Args: takes("[ID]"),
		RunE: a.withState(func(ctx context.Context, args []string) (err error) {
			filter.ID, _ = strconv.ParseInt(strings.Join(args, ""), 10, 64) // zero is refused next
			if all == (len(args) > 0) || !all && filter.ID < 1 {
				return usagef("give an event's number from `paddock events failed`, or --all")
			}
			if filter.Workspace, err = a.namedWorkspace(); err != nil {
				return err
			}
			count, err := ops.Replay(ctx, a.state, filter, resend)
			if err != nil {
				return err
			}
			return a.report(map[string]int{"replayed": count}, func() { a.say("%s will be tried again.", plural(count, "event")) })
		}),
	}
	command.Flags().BoolVar(&all, "all", false, "replay every failed event")
	command.Flags().StringVar(&filter.Plugin, "plugin", "", "only the events of the plugin `NAME`")
	command.Flags().BoolVar(&resend, "resend", false, "also repeat the calls whose outcome is unknown")
	return a.scoped(command)
}

func (a *app) runEventsCommand() *cobra.Command {
	options := session.Options{Events: true, MaxToolName: mcpbridge.DefaultMaxToolName}
	command := &cobra.Command{
		Use:   "run",
		Short: "Handle a workspace's events without a harness, until interrupted",
		Args:  takes(),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			if _, unfit := a.state.ImpliedWorkspace(); unfit != nil && a.workspace == "" {
				return unfit
			}
			// The session reports a profile that is missing.
			if profile, err := a.state.Profile(ctx, options.Profile); err == nil && profile.ReadOnly {
				return fmt.Errorf("the profile %s is read-only, and so handles no events; choose another", profile.Name)
			}
			return a.inSession(&options, func(ctx context.Context, _ *session.Session, _ []string) error {
				a.warn("handling events until stopped; `paddock events` shows them")
				<-ctx.Done()
				return nil
			})(ctx, args)
		}),
	}
	command.Flags().StringVar(&options.Profile, "profile", "", "only for the plugins that are wholly in the profile `NAME`")
	return a.inWorkspace(command)
}

// namedWorkspace returns the workspace of the flag, or nothing. Each workspace has its own events.
func (a *app) namedWorkspace() (string, error) {
	at, err := a.scope()
	return at.Workspace, err
}
