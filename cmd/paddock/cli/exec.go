package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"paddock/sandbox"
	"paddock/supervisor/ops"
	"paddock/supervisor/state"
)

// An exitStatus ends Paddock as another program ended.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func (a *app) execCommand() *cobra.Command {
	var child string
	command := &cobra.Command{
		Use:   "exec NAME -- COMMAND [ARG]...",
		Short: "Run a command in a plugin's sandbox, to debug it",
		Long: `Run a command in a plugin's sandbox, with the plugin's files, network, HOME and environment,
including its secrets. Paddock reports on stderr whatever the sandbox refuses. The exit status is
the command's.`,
		Example: "  paddock exec notes -- sh\n  paddock exec notes --child github -- env",
		Args: func(command *cobra.Command, args []string) error {
			if len(args) < 2 || command.ArgsLenAtDash() != 1 {
				return errors.New("exec needs NAME, then --, then a command")
			}
			return nil
		},
		RunE: a.withState(func(ctx context.Context, args []string) error { return a.exec(ctx, args[0], child, args[1:]) }),
	}
	command.Flags().StringVar(&child, "child", "", "use the sandbox of the server, run tool or main called `NAME` (default the first)")
	return a.onPlugin(a.inWorkspace(command))
}

func (a *app) exec(ctx context.Context, name, childName string, args []string) error {
	at, err := a.here()
	if err != nil {
		return err
	}
	p, err := a.state.Plugin(ctx, name, at)
	if err != nil {
		return err
	}
	child, err := ops.FindChild(p, childName)
	if err != nil {
		return err
	}
	var told sync.Map
	exit, err := ops.Exec(ctx, a.state, p, child, sandbox.Command{
		Args: args, Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr,
		Refused: func(refusal sandbox.Refusal) {
			if _, again := told.LoadOrStore(refusal, true); !again {
				a.warn("refused %s", state.Advice(p, a.state.Explain(p, child, refusal)))
			}
		},
	})
	switch {
	case err != nil || exit.Code == 0:
		return err
	case exit.Code < 0:
		return fmt.Errorf("%s was %s", args[0], exit)
	}
	return exitStatus(exit.Code)
}
