package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"paddock/manifest/plain"
	"paddock/supervisor/ops"
	"paddock/supervisor/remote"
)

func (a *app) loginCommand() *cobra.Command {
	var options remote.LoginOptions
	var withSecret, noOpen bool
	command := &cobra.Command{
		Use:   "login NAME",
		Short: "Sign in to a remote server",
		Long: `Sign in to a remote server in your browser. The sign-in works for all your harnesses.

If this machine has no browser, open the link on another machine. The browser ends at a page that
cannot load. Paste that page's address into the terminal.

Paddock remembers a client that you name with --client-id.`,
		Example: "  paddock login linear\n  paddock login slack --client-id 123.456 --client-secret --redirect http://localhost:8976/callback\n" +
			"  echo \"$CLIENT_SECRET\" | paddock login reports --client-id ci --client-credentials",
		Args: takes("NAME"),
		RunE: a.withSignIn(func(ctx context.Context, in *ops.SignIn) error {
			client := &options.Client
			if withSecret = withSecret || client.Unattended; client.ID == "" && (withSecret || client.Redirect != "") {
				return usagef("name the client with --client-id")
			} else if withSecret {
				secret, err := a.readSecret(ctx, "The client's secret", "")
				if err != nil {
					return err
				}
				client.Secret = strings.TrimSpace(string(secret))
			}
			options.Scopes = strings.Fields(strings.Join(options.Scopes, " "))
			if err := a.login(ctx, in, options, !noOpen); err != nil {
				return err
			}
			at, err := a.here()
			if err != nil {
				return err
			}
			p, err := a.state.Newest(ctx, in.Plugin, at)
			if err == nil && (!p.Approved || p.Record.Pending != nil) {
				a.say("Now approve it: %s", a.approveLine(p.Name))
			}
			return cmp.Or(err, a.reportPlugin(ctx, in.Plugin, at))
		}),
	}
	flags := command.Flags()
	flags.StringVar(&options.Client.ID, "client-id", "", "use the client `ID` that you registered with the server's provider")
	flags.BoolVar(&withSecret, "client-secret", false, "ask for that client's secret, or read it from stdin")
	flags.StringVar(&options.Client.Redirect, "redirect", "", "the callback `URL` that the client was registered with, on localhost")
	flags.BoolVar(&options.Client.Unattended, "client-credentials", false, "sign in as that client itself, with its secret and no browser")
	flags.StringSliceVar(&options.Scopes, "scope", nil, "ask for `SCOPE` instead of those that the server names; repeatable")
	flags.BoolVar(&noOpen, "no-open", false, "do not open a browser")
	return a.onPlugin(a.inWorkspace(command))
}

func (a *app) logoutCommand() *cobra.Command {
	return a.onPlugin(a.inWorkspace(&cobra.Command{
		Use:   "logout NAME",
		Short: "Forget the sign-in to a remote server",
		Args:  takes("NAME"),
		RunE: a.withSignIn(func(ctx context.Context, in *ops.SignIn) error {
			was, err := in.Logout(ctx)
			if err != nil {
				return err
			}
			return a.report(map[string]bool{"signed_out": was}, func() {
				if was {
					a.say("Signed out of %s. Its provider may list Paddock until you remove it there.", in.URL.Host)
				} else {
					a.say("%s was not signed in.", in.Name)
				}
			})
		}),
	}))
}

func (a *app) withSignIn(run func(context.Context, *ops.SignIn) error) func(*cobra.Command, []string) error {
	return a.withState(func(ctx context.Context, args []string) error {
		at, err := a.here()
		if err != nil {
			return err
		}
		in, err := ops.SignInTo(ctx, a.state, args[0], at)
		if err != nil {
			return err
		}
		return run(ctx, in)
	})
}

// login shows the link, and waits for the browser to come back or for its address to be pasted.
func (a *app) login(ctx context.Context, in *ops.SignIn, options remote.LoginOptions, mayOpen bool) error {
	ctx, stop := context.WithCancel(ctx)
	var reading sync.WaitGroup
	defer reading.Wait()
	defer stop()
	pasted := make(chan string, 1)
	options.Pasted, options.Show = pasted, func(address string) {
		fmt.Fprintf(a.stderr, "\nSign in to %s with this link:\n\n  %s\n\n", in.URL.Host, plain.Text(address))
		if a.interactive() {
			fmt.Fprintln(a.stderr, "If the browser is on another machine, it ends at a page that cannot load. Paste that page's address here.")
		}
		if mayOpen && a.interactive() && os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" {
			open(address)
		}
		reading.Go(func() { a.awaitPaste(ctx, pasted) })
	}
	if err := in.Login(ctx, options); err != nil {
		return err
	}
	a.say("Signed in to %s.", in.URL.Host)
	return nil
}

// awaitPaste reads only a line that is there already, so that no read is left to take the person's next answer.
func (a *app) awaitPaste(ctx context.Context, pasted chan<- string) {
	for ctx.Err() == nil {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(a.stdin.Fd()), Events: unix.POLLIN}}, 50); ready > 0 || a.answers.Buffered() > 0 {
			line, err := await(ctx, func() (string, error) { return a.answers.ReadString('\n') })
			if strings.TrimSpace(line) != "" {
				pasted <- line
				return
			} else if err != nil {
				return
			}
		}
	}
}

// signInIfNeeded lets a person at a terminal sign in during an approval.
func (a *app) signInIfNeeded(ctx context.Context, trial *ops.Trial) error {
	if !a.interactive() {
		return nil
	}
	return trial.SignIn(ctx, func(in *ops.SignIn) error { return a.login(ctx, in, remote.LoginOptions{}, true) })
}

func (a *app) addRemote(ctx context.Context, addition ops.Addition, given addFlags) error {
	p, asked, err := ops.AddRemote(ctx, a.state, addition, given.url, given.headers)
	if errors.Is(err, ops.ErrBadCommand) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	for _, key := range asked {
		if !given.yes || a.interactive() { // the approval asks for it
			break
		}
		line, _ := await(ctx, func() (string, error) { return a.answers.ReadString('\n') })
		if value := strings.TrimSpace(line); value != "" {
			if err := ops.SetSecret(ctx, a.state, p.Name, key, []byte(value), false); err != nil {
				return err
			}
		}
	}
	return a.installed(ctx, p, answers{all: given.yes})
}
