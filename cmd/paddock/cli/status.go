package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"paddock/supervisor"
	"paddock/supervisor/logbook"
	"paddock/supervisor/store"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show what runs now, in every serve",
		Args:  takes(),
		RunE: a.withState(func(ctx context.Context, _ []string) error {
			sessions, err := a.state.Sessions(ctx)
			if err != nil {
				return err
			}
			terminals, err := a.state.Terminals(ctx)
			if err != nil {
				a.warn("the plugins' terminals cannot be listed: %v", err)
			}
			facts := map[string]any{"sessions": sessions, "terminals": append([]store.Terminal{}, terminals...)}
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
			})
		}),
	}
}

func (a *app) showSession(s store.Report) {
	a.say("%s in %s (process %d, started %s)",
		oneLine(cmp.Or(s.Harness, "paddock")), cmp.Or(s.Workspace, "an empty workspace"), s.PID, humanize.Time(s.Started))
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
		if c.Stopped != "" {
			remarks = append(remarks, fmt.Sprintf("  a run of %s.%s %s", c.Plugin, c.Child, oneLine(c.Stopped)))
		}
		if len(c.Held) > 0 {
			remarks = append(remarks, fmt.Sprintf("  %s.%s has definitions that are held until `paddock approve %[1]s`: %[3]s",
				c.Plugin, c.Child, oneLine(strings.Join(c.Held, ", "))))
		}
	}
	if len(s.Children) > 0 {
		a.table("  ", rows)
	}
	for _, remark := range remarks {
		a.say("%s", remark)
	}
}

func (a *app) logsCommand() *cobra.Command {
	var options logbook.ReadOptions
	command := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print a plugin's log: its stderr, calls, crashes and refusals",
		Args:  takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			if _, err := a.state.Newest(ctx, args[0]); err != nil {
				return err
			}
			var out io.Writer = a.stdout
			if a.json {
				out = &jsonLines{encoder: json.NewEncoder(a.stdout)}
			}
			return logbook.Read(ctx, a.state.LogPath(args[0]), out, options)
		}),
	}
	command.Flags().BoolVarP(&options.Follow, "follow", "f", false, "keep printing as it grows")
	command.Flags().IntVarP(&options.Lines, "lines", "n", 0, "only the last `N` lines")
	return a.onPlugin(command)
}

// jsonLines turns a log into one JSON object a line, which can be followed as an array could not.
type jsonLines struct {
	encoder *json.Encoder
	partial []byte
}

func (j *jsonLines) Write(text []byte) (int, error) {
	j.partial = append(j.partial, text...)
	for {
		line, rest, whole := bytes.Cut(j.partial, []byte("\n"))
		if !whole {
			return len(text), nil
		}
		if err := j.encoder.Encode(logbook.Parse(string(line))); err != nil {
			return 0, err
		}
		j.partial = rest
	}
}
