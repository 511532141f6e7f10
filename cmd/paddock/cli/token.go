package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

func (a *app) tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Create and revoke tokens for the HTTP API",
		Long: `A token lets a program use the HTTP API and /mcp while "paddock ui" runs. Each token has a scope:

  read    can look, and changes nothing
  call    can also call tools
  admin   can do everything, including installing and approving code`,
		Example: "  paddock token create ci --scope read --expires 30d\n  paddock token create editor --scope call --profile docs",
		Args:    takes(),
		RunE:    a.withState(a.listTokens),
	}
	command.AddCommand(
		a.createTokenCommand(),
		&cobra.Command{Use: "list", Short: "List the tokens", Args: takes(), RunE: command.RunE},
		&cobra.Command{
			Use: "revoke NAME", Short: "Revoke a token, and end its sessions", Args: takes("NAME"),
			RunE: a.withState(func(ctx context.Context, args []string) error {
				if err := ops.RevokeToken(ctx, a.state, args[0]); err != nil {
					return err
				}
				return a.report(map[string]string{"revoked": args[0]}, func() { a.say("Revoked the token %s.", args[0]) })
			}),
		})
	return command
}

func (a *app) createTokenCommand() *cobra.Command {
	var token store.Token
	var expires string
	command := &cobra.Command{
		Use: "create NAME --scope read|call|admin", Short: "Create a token, and print it once", Args: takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) (err error) {
			if !slices.Contains(ops.Scopes(), token.Scope) {
				return usagef("token create needs --scope with one of %s", strings.Join(ops.Scopes(), ", "))
			}
			if token.Expires, err = moment("expires", expires, ahead); err != nil {
				return err
			}
			token.Name = args[0]
			text, err := ops.CreateToken(ctx, a.state, token)
			if err != nil {
				return err
			}
			return a.report(map[string]string{"name": token.Name, "scope": token.Scope, "token": text}, func() {
				fmt.Fprintln(a.stdout, text)
				if isTerminal(a.stdout) {
					a.say("Copy the token now. Paddock cannot show it again.")
				}
			})
		}),
	}
	flags := command.Flags()
	flags.StringVar(&token.Scope, "scope", "", "the token's `SCOPE`: read, call or admin")
	flags.StringVar(&token.Profile, "profile", "", "let it list and call only the tools of the profile `NAME`")
	flags.StringVar(&expires, "expires", "", "let the token expire at `WHEN`, such as 2h, 30d or 2027-01-31 (default never)")
	return command
}

func (a *app) listTokens(ctx context.Context, _ []string) error {
	tokens, err := ops.Tokens(ctx, a.state)
	if err != nil {
		return err
	}
	return a.report(tokens, func() {
		if len(tokens) == 0 {
			a.say("There are no tokens; `paddock token create` makes one.")
			return
		}
		rows := [][]string{{"NAME", "SCOPE", "PROFILE", "MADE", "EXPIRES"}}
		for _, token := range tokens {
			expires := token.Expires.Local().Format(time.DateTime)
			if token.Expires.IsZero() {
				expires = "never"
			} else if token.Expires.Before(time.Now()) {
				expires = "expired"
			}
			rows = append(rows, []string{token.Name, token.Scope, cmp.Or(token.Profile, "-"), humanize.Time(token.Created), expires})
		}
		a.table("", rows)
	})
}
