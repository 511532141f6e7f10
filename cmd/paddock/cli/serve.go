package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"paddock/mcpbridge"
	"paddock/supervisor"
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
		Long: `Serve the approved plugins' tools over MCP, on stdin and stdout. Your harness runs this command, so
you do not have to. To set that up, use "paddock connect".`,
		Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			// A harness that has gone is then a failed write. Ignoring the signal would pass on to children.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			if a.interactive() {
				a.warn("serve is meant to be started by a harness, and is now waiting for MCP messages; see `paddock connect --help`, or try `paddock tools`")
			} else {
				supervisor.LeaveJob()
			}
			supervisor.TrimMemorySoon()
			served := make(chan error, 1)
			go func() {
				served <- a.withState(a.inSession(&options, func(ctx context.Context, s *session.Session, _ []string) error {
					return s.Serve(ctx, a.stdin, a.stdout)
				}))(command, nil)
			}()
			// Meanwhile another CPU opens the store.
			store.WarmUp()
			mcpbridge.WarmUp()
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

func (a *app) sessionFlags(command *cobra.Command, options *session.Options) *cobra.Command {
	command.Flags().StringVar(&options.Only, "only", "", "only the plugin `NAME`, under its own tool names")
	command.Flags().StringVar(&options.Profile, "profile", "", "only the plugins and tools in the profile `NAME`")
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
