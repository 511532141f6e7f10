package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"paddock/mcpbridge"
	"paddock/mcpbridge/wire"
	"paddock/supervisor/logbook"
	"paddock/supervisor/session"
	"paddock/supervisor/store"
)

// exitDeadline keeps serve's exit after a signal within the 400 ms that a
// harness allows, even if the store is busy. The sandbox ends what is left.
const exitDeadline = 330 * time.Millisecond

func (a *app) serveCommand() *cobra.Command {
	options := session.Options{Events: true}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the approved plugins' tools to a harness, on stdio",
		Args:  takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			// A harness that has gone is then a failed write. Ignoring the signal would pass on to children.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			if a.interactive() {
				a.warn("serve is for a harness to launch, and now waits for MCP messages; see `paddock connect --help`, or try `paddock tools`")
			}
			served := make(chan error, 1)
			go func() {
				growStack(-1)
				served <- a.withState(a.inSession(&options, func(ctx context.Context, s *session.Session, _ []string) error {
					return s.Serve(ctx, a.stdin, a.stdout)
				}))(command, nil)
			}()
			// Meanwhile another CPU opens the store.
			store.Rehearse()
			mcpbridge.Rehearse()
			select {
			case err := <-served:
				if ctx.Err() == nil {
					return err
				}
			case <-ctx.Done():
				select {
				case <-served:
				case <-time.After(exitDeadline):
				}
			}
			return nil
		},
	}
	return a.sessionFlags(command, &options)
}

// growStack gives a new goroutine at once the stack that SQLite needs. Doubling it step by step
// from deep calls takes a twentieth of serve's start. The index only keeps room from being optimised away.
//
//go:noinline
func growStack(index int) byte {
	if index < 0 {
		return 0
	}
	var room [48 << 10]byte
	return room[index]
}

func (a *app) sessionFlags(command *cobra.Command, options *session.Options) *cobra.Command {
	command.Flags().StringVar(&options.Only, "only", "", "only the plugin `NAME`, under its own tool names")
	command.Flags().StringVar(&options.Profile, "profile", "", "only what the profile `NAME` holds")
	command.Flags().IntVar(&options.MaxToolName, "max-tool-name", mcpbridge.DefaultMaxToolName, "cut tool names to `N` characters")
	return a.inWorkspace(command)
}

// inSession opens a session around a command's body.
func (a *app) inSession(options *session.Options, run func(context.Context, *session.Session, []string) error) action {
	return func(ctx context.Context, args []string) error {
		if options.MaxToolName < mcpbridge.MinToolName {
			return usagef("--max-tool-name cannot be less than %d", mcpbridge.MinToolName)
		}
		options.Version, options.Workspace = version(), a.workspace
		options.Log = func(text string) { a.warn("%s", text) }
		s, err := session.Open(ctx, a.state, *options)
		if err != nil {
			return err
		}
		defer s.Close()
		return run(ctx, s, args)
	}
}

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
				if a.table("", rows); len(rows) == 0 {
					a.warn("no tools are served here; `paddock list` shows what is installed and approved")
				}
			})
		})),
	}, &options)
}

func (a *app) callCommand() *cobra.Command {
	var options session.Options
	return a.sessionFlags(&cobra.Command{
		Use:     "call TOOL [JSON]",
		Short:   "Call a tool as an agent would",
		Long:    "Call a tool as an agent would. The arguments are a JSON object, or - to read one from stdin.\nThe exit status is 1 if the tool fails.",
		Example: `  paddock call plugin_files_read_text_file '{"path": "README.md"}'`,
		Args:    takes("TOOL", "[JSON]"),
		PreRun:  func(_ *cobra.Command, args []string) { options.Tool = args[0] },
		RunE: a.withState(a.inSession(&options, func(ctx context.Context, s *session.Session, args []string) error {
			arguments, err := a.callArguments(ctx, args[1:])
			if err != nil {
				return err
			}
			raw, err := s.Call(ctx, args[0], arguments)
			if err != nil {
				return fmt.Errorf("%w; `paddock tools` lists the tools, and with --json their arguments", err)
			}
			result := session.ReadResult(raw)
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
		if arguments, err = await(ctx, func() ([]byte, error) { return readAtMost(a.stdin, wire.MaxMessage) }); err != nil {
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
func (a *app) printResult(result session.Result) {
	text := result.Text
	if text == "" {
		text = string(result.Structured)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if isTerminal(a.stdout) {
		text = logbook.Plain(strings.ReplaceAll(text, "\r\n", "\n"))
	}
	a.print(a.stdout, text)
}
