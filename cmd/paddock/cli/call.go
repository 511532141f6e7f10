package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/manifest/bounded"
	"paddock/manifest/plain"
	"paddock/mcpbridge"
	"paddock/mcpbridge/wire"
	"paddock/supervisor/peer"
	"paddock/supervisor/session"
)

func (a *app) toolsCommand() *cobra.Command {
	var options session.Options
	return a.sessionFlags(&cobra.Command{
		Use:   "tools",
		Short: "List the tools that an agent sees",
		Args:  takes(),
		RunE: a.withState(a.inSession(&options, func(ctx context.Context, s *session.Session, _ []string) error {
			definitions, rows := []json.RawMessage{}, [][]string{}
			for _, tool := range s.Tools(ctx) {
				_, description, _ := mcpbridge.Describe(tool.Definition)
				definitions, rows = append(definitions, tool.Definition), append(rows, []string{tool.Name, gist(description)})
			}
			return a.report(definitions, func() {
				a.table("", rows)
				if why := s.Missing(); why != "" {
					a.warn("%s", why)
				} else if len(rows) == 0 {
					a.warn("no tools are served here; `paddock list` shows what is installed and approved")
				}
			})
		})),
	}, &options)
}

func (a *app) callCommand() *cobra.Command {
	var options session.Options
	return a.sessionFlags(&cobra.Command{
		Use:   "call TOOL [JSON]",
		Short: "Call a tool as an agent would",
		Long: `Call a tool as an agent would, and print its result. "paddock tools" lists the names.

Give the tool's arguments as a JSON object, or give - to read them from stdin. The exit status is 1
if the tool fails.`,
		Example: `  paddock call plugin_files_read_text_file '{"path": "README.md"}'`,
		Args:    takes("TOOL", "[JSON]"),
		PreRun: func(_ *cobra.Command, args []string) {
			if options.Tool = args[0]; a.interactive() && !slices.Contains(args, "-") {
				options.Terminal = terminalDialog{&a.console}
			}
		},
		RunE: a.withState(a.inSession(&options, func(ctx context.Context, s *session.Session, args []string) error {
			arguments, err := a.callArguments(ctx, args[1:])
			if err != nil {
				return err
			}
			raw, err := s.Call(ctx, args[0], arguments)
			if err != nil {
				return fmt.Errorf("%w; `paddock tools` lists the tools, and with --json their arguments", err)
			}
			result := peer.ReadResult(raw)
			if err := a.report(raw, func() { a.printResult(result) }); err != nil || !result.Failed {
				return err
			}
			return errReported
		})),
	}, &options)
}

func (a *app) callArguments(ctx context.Context, args []string) (arguments json.RawMessage, err error) {
	if len(args) == 0 {
		return json.RawMessage("{}"), nil
	}
	if arguments = []byte(args[0]); args[0] == "-" {
		if arguments, err = await(ctx, func() ([]byte, error) { return bounded.Read(a.stdin, wire.MaxMessage) }); err != nil {
			return nil, fmt.Errorf("the arguments cannot be read: %w; send less, or give the tool a file's path", err)
		}
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &members); err != nil || members == nil {
		return nil, usagef(`the arguments are not a JSON object; write them as in '{"key": "value"}'`)
	}
	return arguments, nil
}

// printResult gives a pipe the text as it is, and a terminal only what it can show.
func (a *app) printResult(result peer.Result) {
	text := result.Text
	if text == "" {
		text = string(result.Structured)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if isTerminal(a.stdout) {
		text = plain.Text(strings.ReplaceAll(text, "\r\n", "\n"))
	}
	a.print(a.stdout, text)
}
