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
		Short: "Install an MCP server that you already use",
		Long: "Install an existing MCP server as a plugin, with no manifest to write. It asks to offer tools, to run\n" +
			"COMMAND, to read the paths among its arguments, and for each --allow. \".\" means each workspace.",
		Example: "  paddock add files -- mcp-server-filesystem .\n" +
			"  paddock add github --allow net:api.github.com --secret GITHUB_TOKEN -- github-mcp-server stdio\n" +
			"  paddock add linear --url https://mcp.linear.app/mcp",
		Args: func(command *cobra.Command, args []string) error {
			if given.url != "" {
				return takes("NAME")(command, args)
			} else if dash := command.ArgsLenAtDash(); len(args) < 2 || dash != 1 || given.headers != nil {
				return errors.New("add needs NAME, then --, then the server's command; or NAME and --url, with any --header")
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
	flags.StringArrayVar(&given.headers, "header", nil, "send it the `HEADER` 'NAME: VALUE', or only NAME to be asked for a secret value; repeatable")
	flags.StringArrayVar(&given.allow, "allow", nil, "also ask for the capability `CAP`; repeatable")
	flags.StringArrayVar(&given.env, "env", nil, "set an environment variable, as `KEY=VALUE`; repeatable")
	flags.StringArrayVar(&addition.Secrets, "secret", nil, "ask for a secret and pass it as the variable `KEY`; repeatable")
	flags.BoolVar(&addition.Server.NoWorkspace, "no-workspace", false, "keep the workspace from it altogether")
	flags.IntVar(&given.idleMinutes, "idle-minutes", 10, "stop it after `N` idle minutes; 0 for one that holds state")
	flags.BoolVar(&addition.Server.SharedHome, "shared-home", false, "give it one HOME for all workspaces")
	flags.BoolVar(&addition.Server.Dynamic, "dynamic", false, "let its tool definitions change after approval")
	flags.IntVar(&addition.Limits.MemoryMB, "memory-mb", 0, "cap its memory at `N` MiB (default 1024)")
	flags.BoolVar(&addition.NoRecipe, "no-recipe", false, "do not add what a well-known server is known to need")
	flags.BoolVarP(&given.yes, "yes", "y", false, "approve it too, granting all that it asks for; secrets are read from stdin, one a line")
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
	p, err := ops.Add(ctx, a.state, addition)
	if errors.Is(err, ops.ErrBadCommand) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	if program := p.Manifest.Servers[0].Command; filepath.Base(addition.Server.Command) == "npx" && filepath.Base(program) != "npx" {
		a.say("Using your installed copy, %s, as npx would. For a pinned one, name a version, as in PACKAGE@latest.", program)
	}
	if given.yes && !a.interactive() {
		if err := a.readSecrets(ctx, p.Name, addition.Secrets); err != nil {
			return err
		}
	}
	if err := a.offerFormerData(ctx, addition, given.yes); err != nil {
		return err
	}
	return a.installed(ctx, p, answers{all: given.yes})
}

// offerFormerData tells of a server's recipe, and offers to copy the data that it kept unconfined to its HOME here.
func (a *app) offerFormerData(ctx context.Context, addition ops.Addition, yes bool) error {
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
		return a.bringData(ctx, from, to, yes)
	}
	return nil
}

func (a *app) bringData(ctx context.Context, from, to string, yes bool) (err error) {
	if !yes && a.interactive() {
		if yes, err = a.confirm(ctx, "Bring its existing data from "+from+"?", "--yes"); err != nil {
			return err
		}
	}
	if !yes {
		a.say("It starts empty. Its existing data stays in %s, and would belong in %s.", from, to)
		return nil
	}
	if err := ops.BringData(from, to); err != nil {
		return fmt.Errorf("its data could not be copied: %w", err)
	}
	a.say("Copied its data from %s to %s.", from, to)
	return nil
}

// readSecrets takes one line of stdin for each key. Those that it lacks stay unset.
func (a *app) readSecrets(ctx context.Context, name string, keys []string) error {
	for _, key := range keys {
		line, _ := await(ctx, func() (string, error) { return a.answers.ReadString('\n') })
		if value := strings.TrimSpace(line); value != "" {
			if err := ops.SetSecret(ctx, a.state, name, key, []byte(value), false); err != nil {
				return err
			}
		}
	}
	return nil
}
