// Package cli is Paddock's command line: flags, prompts and printing. What the
// commands do is in the ops and session packages.
//
// Start with [Main]. Each file holds a few related commands; what they share is in
// flags.go, console.go (printing) and prompt.go (asking).
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"paddock/manifest/plain"
	"paddock/supervisor/ops"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// The exit statuses.
const (
	exitDone = iota
	exitFailed
	exitUsage
)

// errReported ends a command that has already said why it failed.
var errReported = errors.New("reported")

// A usageError is a command line that makes no sense.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An app is what all commands share.
type app struct {
	console
	home      string
	workspace string // the flag, for the commands that take it
	state     *state.State
}

// Main runs the command in os.Args and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(store.WithActor(context.Background(), store.CommandLine), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	a := &app{console: newConsole(os.Stdin, os.Stdout, os.Stderr)}
	root, running := a.root(os.Args[1:]), false
	// Whatever fails before a command begins to run is a fault of the command line.
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
		running = err == nil
		return err
	}
	command, err := root.ExecuteContextC(ctx)
	if err == nil && a.lost != nil {
		err = fmt.Errorf("the command was carried out, but its output was lost: %w", a.lost)
	}
	var status exitStatus
	switch {
	case errors.As(err, &status):
		return int(status)
	case err == nil:
		return exitDone
	case errors.Is(err, errReported):
		return exitFailed
	case !running || errors.As(err, new(usageError)):
		fmt.Fprintf(a.stderr, "paddock: %s\nRun `%s --help` for usage.\n", plain.Text(strings.TrimSpace(err.Error())), command.CommandPath())
		return exitUsage
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	fmt.Fprintf(a.stderr, "paddock: %s\n", plain.Text(err.Error()))
	return exitFailed
}

// Commands returns the whole tree of commands, to document and not to run.
func Commands() *cobra.Command {
	root := new(app).root(nil)
	root.InitDefaultCompletionCmd()
	return root
}

// root returns the commands that args may need.
func (a *app) root(args []string) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "paddock",
		Short: "Run MCP servers and plugins in a sandbox, behind one MCP server",
		Long: `Paddock runs your MCP servers and plugins in a sandbox, with only what you have approved. Your
harness (Claude Code, Codex or another) launches Paddock, and gets all their tools through it.`,
		Example:       "  paddock import\n  paddock add files -- mcp-server-filesystem .\n  paddock connect claude-code",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.home, "home", "", "keep state in `DIR` (default $PADDOCK_HOME, else $XDG_DATA_HOME/paddock)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Use tools", a.serveCommand(), a.toolsCommand(), a.callCommand())
	if found, _, _ := root.Find(args); found != root { // a harness is waiting for serve
		return root
	}
	group("Move in and share", a.importCommand(), a.connectCommand(), a.exportCommand(), a.applyCommand())
	group("Install and approve", a.addCommand(), a.installCommand(), a.approveCommand(), a.grantCommand(), a.revokeCommand(), a.hideCommand(),
		a.searchCommand(), a.catalogCommand(), a.trustCommand())
	group("Inspect", a.listCommand(), a.showCommand(), a.statusCommand(), a.logsCommand(), a.graphCommand(), a.eventsCommand(), a.agentsCommand(), a.auditCommand(), a.policyCommand())
	group("Manage", a.configCommand(), a.secretCommand(), a.loginCommand(), a.logoutCommand(), a.switchCommand(true), a.switchCommand(false), a.profileCommand(),
		a.restartCommand(), a.outdatedCommand(), a.updateCommand(), a.rollbackCommand(), a.uninstallCommand(), a.dataCommand())
	group("Page and API", a.uiCommand(), a.tokenCommand())
	group("Write plugins", a.initCommand(), a.generateCommand(), a.testCommand(), a.execCommand(), a.scanCommand(), a.packCommand(), a.keygenCommand(), a.signCommand())
	group("Reference", a.capabilitiesCommand(), a.apiCommand(), a.doctorCommand(), a.versionCommand())
	return root
}

// An action is the body of a command that works on the state.
type action func(ctx context.Context, args []string) error

// withState opens the state around an action.
func (a *app) withState(run action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := a.open(command.Context()); err != nil {
			return err
		}
		defer a.state.Close()
		a.syncNetwork(command)
		if command.Name() != "serve" { // what is not approved is nothing to it
			if err := ops.Discover(command.Context(), a.state); err != nil {
				a.warn("%v", err)
			}
		}
		return run(command.Context(), args)
	}
}

// syncNetwork carries the person's proxy and certificates from the commands that they type to a harness's session.
// Commands that only look are left out, since agents and scripts run them with other environments.
func (a *app) syncNetwork(command *cobra.Command) {
	var err error
	switch command.Name() {
	case "serve":
		err = a.state.RecallNetwork()
	case "import", "connect", "apply", "add", "install", "approve", "grant", "secret", "update", "doctor":
		err = a.state.RememberNetwork()
	}
	if err != nil {
		a.warn("%v", err)
	}
}

func (a *app) open(ctx context.Context) error {
	dir, err := a.stateDir()
	if err == nil {
		a.state, err = state.Open(ctx, dir)
	}
	return err
}

func (a *app) stateDir() (string, error) { return state.Dir(a.home) }
