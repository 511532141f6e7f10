package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"paddock/supervisor/pluginlog"
	"paddock/supervisor/project"
)

func (a *app) logsCommand() *cobra.Command {
	var options pluginlog.ReadOptions
	command := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print a plugin's log: its stderr, calls, crashes and refusals",
		Args:  takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			if _, err := a.state.Newest(ctx, args[0], project.Place{}); err != nil {
				return err
			}
			var out io.Writer = a.stdout
			if a.json {
				out = &jsonLines{encoder: json.NewEncoder(a.stdout)}
			}
			return pluginlog.Read(ctx, a.state.LogPath(args[0]), out, options)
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
		if err := j.encoder.Encode(pluginlog.Parse(string(line))); err != nil {
			return 0, err
		}
		j.partial = rest
	}
}
