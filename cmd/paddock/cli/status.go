package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"paddock/manifest/plain"
	"paddock/supervisor"
	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the running sessions, and the requests that wait",
		Args:  takes(),
		RunE: a.withState(func(ctx context.Context, _ []string) error {
			sessions, err := a.state.Sessions(ctx)
			if err != nil {
				return err
			}
			terminals, err := ops.Terminals(ctx, a.state)
			if err != nil {
				a.warn("the plugins' terminals cannot be listed: %v", err)
			}
			requests, err := ops.Requests(ctx, a.state, "")
			if err != nil {
				return err
			}
			facts := map[string]any{"sessions": sessions, "requests": requests, "terminals": append([]store.Terminal{}, terminals...)}
			return a.report(facts, func() {
				if len(sessions) == 0 {
					a.say("No `paddock serve` is running.")
				}
				for i, session := range sessions {
					if i > 0 {
						a.say("")
					}
					a.showSession(session)
				}
				a.showTerminals(terminals)
				a.showRequests(requests)
			})
		}),
	}
}

func (a *app) showSession(s store.Report) {
	a.say("%s in %s (process %d, started %s)",
		plain.Line(cmp.Or(s.Harness, "paddock")), cmp.Or(s.Workspace, "an empty workspace"), s.PID, humanize.Time(s.Started))
	if s.Token != "" {
		a.say("  opened with the token %s", s.Token)
	}
	if s.Profile != "" {
		a.say("  serves the profile %s", s.Profile)
	}
	if s.Notice != "" {
		a.say("  %s", s.Notice)
	}
	rows := [][]string{{"PLUGIN", "CHILD", "STATE", "PID", "MEMORY", "CALLS", "FAILED", "CRASHES"}}
	var remarks []string
	for _, c := range s.Children {
		pid, memory := "-", "-"
		if c.PID != 0 {
			pid, memory = strconv.Itoa(c.PID), fmt.Sprintf("%d/%d MiB", c.MemoryMB, c.LimitMB)
		}
		rows = append(rows, []string{c.Plugin, c.Child, c.State, pid, memory, fmt.Sprint(c.Calls), fmt.Sprint(c.Failures), fmt.Sprint(c.Crashes)})
		if c.Reason != "" && c.PID == 0 {
			remarks = append(remarks, fmt.Sprintf("  %s.%s %s", c.Plugin, c.Child, strings.ReplaceAll(c.Reason, "\n", "\n    | ")))
		}
		if c.State == string(supervisor.CutOff) {
			remarks = append(remarks, fmt.Sprintf("  `paddock restart %s` switches it on again", c.Plugin))
		}
		for _, pid := range c.Draining {
			remarks = append(remarks, fmt.Sprintf("  %s.%s is still finishing a call in process %d, with its old code or settings; `paddock restart %[1]s` ends that", c.Plugin, c.Child, pid))
		}
		if c.Stopped != "" {
			remarks = append(remarks, fmt.Sprintf("  a run of %s.%s %s", c.Plugin, c.Child, plain.Line(c.Stopped)))
		}
		if len(c.Held) > 0 {
			remarks = append(remarks, fmt.Sprintf("  %s.%s has definitions that are held until `paddock approve %[1]s`: %[3]s",
				c.Plugin, c.Child, plain.Line(strings.Join(c.Held, ", "))))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Granted)) {
		for _, c := range s.Granted[name] {
			remarks = append(remarks, fmt.Sprintf("  %s was allowed %s in this session", name, c))
		}
	}
	if len(s.Children) > 0 {
		a.table("  ", rows)
	}
	for _, remark := range remarks {
		a.say("%s", remark)
	}
}

func (a *app) showTerminals(terminals []store.Terminal) {
	if len(terminals) == 0 {
		return
	}
	rows := [][]string{{"PLUGIN", "TITLE", "TMUX PANE", "WORKSPACE", "OPENED"}}
	for _, t := range terminals {
		rows = append(rows, []string{t.Plugin, t.Title, t.Pane, t.Workspace, humanize.Time(t.Opened)})
	}
	a.section("Terminals that plugins have open, outside the sandbox:", rows)
}
