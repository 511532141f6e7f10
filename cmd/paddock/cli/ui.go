package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"paddock/cmd/paddock/web"
	"paddock/mcpbridge"
	"paddock/supervisor/session"
	"paddock/supervisor/state"
)

const usualPort = "7464"

func (a *app) uiCommand() *cobra.Command {
	var listen string
	var noOpen bool
	command := &cobra.Command{
		Use:   "ui",
		Short: "Manage your plugins in a browser",
		Long: `Open the Plugins page in your browser, and serve it until you interrupt this command. The same
address serves the HTTP API, and MCP over HTTP at /mcp. Only this machine can connect.

Paddock prints a link that signs in one browser. Press Enter for another link.`,
		Args: takes(),
		RunE: a.withState(func(ctx context.Context, _ []string) error {
			server, err := a.openPage(ctx, listen)
			if err != nil {
				return err
			}
			// The person at the page cannot see where this was started, so their relative paths start in what they do see.
			if err := os.Chdir(cmp.Or(server.Workspace(), state.UserHome(), "/")); err != nil {
				a.warn("%v", err)
			}
			if err := a.printLink(server); err != nil {
				a.warn("%v", err)
			}
			if a.interactive() {
				a.say("Press Enter for another link, or Ctrl-C to stop.")
				go a.printLinksOnEnter(server)
			}
			if a.interactive() && !noOpen && os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" {
				defer a.openBrowser(server.Link())()
			}
			return server.Serve(ctx)
		}),
	}
	command.Flags().StringVar(&listen, "listen", "", "listen at `ADDR`, which is PORT or a loopback HOST:PORT (default "+usualPort+", else any free port)")
	command.Flags().BoolVar(&noOpen, "no-open", false, "do not open a browser")
	return a.inWorkspace(command)
}

func (a *app) openPage(ctx context.Context, listen string) (*web.Server, error) {
	if listen == "" {
		server, err := a.openPage(ctx, usualPort)
		if !errors.Is(err, syscall.EADDRINUSE) {
			return server, err
		}
		a.warn("port %s is in use, so the page uses another", usualPort)
		listen = "0"
	}
	address, err := web.ParseAddress(listen)
	if err != nil {
		return nil, usageError{err}
	}
	server, err := web.Open(ctx, a.state, address, session.Options{
		Version: version(), Workspace: a.workspace, MaxToolName: mcpbridge.DefaultMaxToolName,
		Log: func(text string) { a.warn("%s", text) },
	})
	if errors.Is(err, syscall.EADDRINUSE) {
		err = fmt.Errorf("%w; choose another port with --listen", err)
	}
	return server, err
}

func (a *app) printLink(server *web.Server) error {
	link := server.Link()
	return a.report(map[string]string{"url": server.URL(), "link": link}, func() {
		a.say("Sign in to the Plugins page with this link. It works once, within ten minutes:\n\n  %s\n", link)
	})
}

func (a *app) printLinksOnEnter(server *web.Server) {
	// In the background, reading the terminal would stop the process.
	if group, err := unix.IoctlGetInt(int(a.stdin.Fd()), unix.TIOCGPGRP); err != nil || group != unix.Getpgrp() {
		return
	}
	for {
		if _, err := a.answers.ReadString('\n'); err != nil || a.printLink(server) != nil {
			return
		}
	}
}

// openBrowser passes the link in a private file, since other users can read a command line.
// If it fails, the person still has the link that was printed.
func (a *app) openBrowser(link string) (cleanUp func()) {
	work, err := a.state.NewWorkFolder()
	if err != nil {
		return func() {}
	}
	file := filepath.Join(work.Dir, "sign-in.html")
	if os.WriteFile(file, fmt.Appendf(nil, `<meta http-equiv="refresh" content="0; url=%s">`, link), 0o600) == nil {
		open(file)
	}
	return work.Release
}

// open hands a file or a web address to the desktop. If that fails, the person still has the link that was printed.
func open(target string) {
	opener := exec.Command("xdg-open", target)
	opener.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // the browser outlives a Ctrl-C here
	go opener.Run()                                         //nolint:errcheck // see above
}
