package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"paddock/manifest"
	"paddock/supervisor/ops"
)

// addFlags are the flags of add that need reading.
type addFlags struct {
	allow, env  []string
	url         string
	headers     []string
	idleMinutes int
	yes         bool
}

func (a *app) addCommand() *cobra.Command {
	var addition ops.Addition
	var given addFlags
	command := &cobra.Command{
		Use:   "add NAME [flags] (-- COMMAND [ARG]... | --url URL)",
		Short: "Add an MCP server by its command or URL",
		Long: `Add an MCP server by the command that starts it, or by its URL. Paddock shows what the server would
get, and asks you to approve it.

The server asks for the paths, hosts and database files that its command names, and for each
--allow. It also asks to read the workspace, unless it seems to talk only to a service. In the
command, "." means whichever workspace the server runs in.`,
		Example: "  paddock add files -- mcp-server-filesystem .\n" +
			"  paddock add github --allow net:api.github.com --secret GITHUB_TOKEN -- github-mcp-server stdio\n" +
			"  paddock add linear --url https://mcp.linear.app/mcp",
		Args: func(command *cobra.Command, args []string) error {
			if given.url != "" {
				return takes("NAME")(command, args)
			} else if dash := command.ArgsLenAtDash(); len(args) < 2 || dash != 1 || given.headers != nil {
				return errors.New("write `paddock add NAME -- COMMAND` for a server on this machine, or `paddock add NAME --url URL` for a remote one; --header needs --url")
			}
			return nil
		},
	}
	command.RunE = a.withState(func(ctx context.Context, args []string) (err error) {
		if addition.Name = args[0]; given.url == "" {
			addition.Server.Command, addition.Server.Args = args[1], args[2:]
		}
		if command.Flags().Changed("idle-minutes") {
			addition.Server.IdleMinutes = &given.idleMinutes
		}
		return a.add(ctx, addition, given)
	})
	flags := command.Flags()
	flags.StringVar(&given.url, "url", "", "add the remote server at `URL` instead of a command")
	flags.StringArrayVar(&given.headers, "header", nil, "send a remote server the `HEADER` 'NAME: VALUE'; give NAME alone to be asked for a secret value; repeatable")
	flags.StringArrayVar(&given.allow, "allow", nil, "also ask for the capability `CAP`; repeatable")
	flags.StringArrayVar(&given.env, "env", nil, "set an environment variable, as `KEY=VALUE`; repeatable")
	flags.StringArrayVar(&addition.Secrets, "secret", nil, "ask for a secret and pass it as the variable `KEY`; repeatable")
	flags.BoolVar(&addition.Server.NoWorkspace, "no-workspace", false, "never let the server see the workspace")
	flags.IntVar(&given.idleMinutes, "idle-minutes", 10, "stop the server after `N` idle minutes; 0 for never")
	flags.BoolVar(&addition.Server.SharedHome, "shared-home", false, "give the server one HOME for all workspaces")
	flags.BoolVar(&addition.Server.Dynamic, "dynamic", false, "let its tool definitions change after approval")
	flags.IntVar(&addition.Limits.MemoryMB, "memory-mb", 0, "limit its memory to `N` MiB (default 1024)")
	flags.BoolVar(&addition.NoRecipe, "no-recipe", false, "do not use Paddock's recipe for a well-known server")
	flags.BoolVarP(&given.yes, "yes", "y", false, "approve the server and grant all that it asks for; read secrets from stdin, one on each line")
	return a.scoped(command)
}

func (a *app) add(ctx context.Context, addition ops.Addition, given addFlags) (err error) {
	if err := manifest.CheckName(addition.Name); err != nil {
		return usageError{err}
	}
	if addition.Server.Env, err = pairs("env", given.env); err != nil {
		return err
	}
	if addition.Allow, err = capabilities(given.allow); err != nil {
		return err
	}
	if addition.For, err = a.scope(); err != nil {
		return err
	}
	if given.url != "" {
		return a.addRemote(ctx, addition, given)
	}
	if _, err := addition.Manifest(a.state); errors.Is(err, ops.ErrBadCommand) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	if addition.Values, err = a.readSecrets(ctx, addition, given.yes); err != nil {
		return err
	}
	p, err := ops.Add(ctx, a.state, addition)
	if err != nil {
		return err
	}
	if program := p.Manifest.Servers[0].Command; filepath.Base(addition.Server.Command) == "npx" && filepath.Base(program) != "npx" {
		a.say("Using your installed copy, %s, as npx would. To get a pinned install instead, name a version, as in PACKAGE@latest.", program)
	}
	for key, value := range addition.Values {
		if err := ops.SetSecret(ctx, a.state, p.Name, key, []byte(value), false); err != nil {
			return err
		}
	}
	if err := a.followRecipe(ctx, addition); err != nil {
		return err
	}
	return a.installed(ctx, p, answers{all: given.yes})
}

// followRecipe tells of a server's recipe, and copies the data that it kept unconfined to its HOME here.
func (a *app) followRecipe(ctx context.Context, addition ops.Addition) error {
	recipe := addition.Recipe()
	if recipe == nil {
		return nil
	}
	a.say("Following the recipe for %s.", cmp.Or(recipe.Package, recipe.Program))
	if recipe.Note != "" {
		a.say("  It %s.", recipe.Note)
	}
	at, err := a.here()
	if err != nil {
		return err
	}
	p, err := a.state.Plugin(ctx, addition.Name, at)
	if err != nil {
		return err
	}
	from := ops.FormerData(a.state, addition, "")
	if to, vacant := ops.DataPlace(p, recipe); vacant && from != "" {
		if err := ops.BringData(from, to); err != nil {
			return fmt.Errorf("its data could not be copied: %w", err)
		}
		a.say("Copied its data from %s to %s.", from, to)
	}
	return nil
}

// readSecrets asks for a new server's secrets or, with yes and no terminal, takes one line of stdin for each. They are
// read before it is added, since one may name a host. Those that get no value stay unset.
func (a *app) readSecrets(ctx context.Context, addition ops.Addition, yes bool) (map[string]string, error) {
	values := map[string]string{}
	_, unknown := a.state.Record(ctx, addition.Name)
	for _, key := range addition.Secrets {
		var value string
		if a.interactive() && unknown != nil {
			var err error
			if value, err = a.askSecretOf(ctx, addition.Name, key); err != nil {
				return nil, errNoAnswer
			}
		} else if yes && !a.interactive() {
			value, _ = await(ctx, func() (string, error) { return a.answers.ReadString('\n') })
		}
		if value = strings.TrimSpace(value); value != "" {
			values[key] = value
		}
	}
	return values, nil
}
