package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"paddock/manifest"
	"paddock/manifest/signature"
	"paddock/supervisor/ops"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
)

func (a *app) trustCommand() *cobra.Command {
	var name, plugin, remove string
	command := &cobra.Command{
		Use:   "trust [KEY]",
		Short: "Trust a publisher's key, or list the trusted ones",
		Long: `Trust a publisher's public key, so that Paddock shows the publisher's name on the packages that it
signed. This grants nothing. KEY is the key itself, or a file that holds it. Without KEY, list the
publishers that you trust.

Paddock refuses an update that is signed with another key than before. Use --for to accept a
plugin's new key.`,
		Example: "  paddock trust acme.pub --name acme\n  paddock trust RWQf6LRC... --for notes\n  paddock trust --remove acme",
		Args:    takes("[KEY]"),
		RunE: a.withState(func(ctx context.Context, args []string) (err error) {
			switch {
			case len(args) > 0 && remove != "" || len(args) == 0 && name+plugin != "":
				return usagef("give KEY with --name or --for, and no KEY with --remove")
			case remove != "":
				err = ops.Distrust(ctx, a.state, remove)
			case len(args) > 0:
				return a.trust(ctx, args[0], name, plugin)
			}
			if err != nil {
				return err
			}
			return a.listPublishers()
		}),
	}
	command.Flags().StringVar(&name, "name", "", "call the publisher `NAME`")
	command.Flags().StringVar(&plugin, "for", "", "accept KEY as the new key of the plugin `NAME`")
	command.Flags().StringVar(&remove, "remove", "", "stop trusting the publisher `NAME`")
	command.MarkFlagsMutuallyExclusive("name", "for", "remove")
	return command
}

func (a *app) trust(ctx context.Context, keyOrFile, name, plugin string) error {
	key, err := publicKey(keyOrFile)
	if err != nil {
		return err
	}
	if plugin != "" {
		if err := ops.Repin(ctx, a.state, plugin, key); err != nil {
			return err
		}
		a.say("Updates of %s must now be signed by %s.", plugin, key)
		return a.reportPlugin(ctx, plugin, project.Place{})
	}
	publisher := source.Publisher{Name: cmp.Or(name, manifest.NormalName("key-"+string(key[:12]))), Key: key}
	if err := ops.Trust(ctx, a.state, publisher); err != nil {
		return err
	}
	return a.report(publisher, func() { a.say("You now trust %s as %s.", key, publisher.Name) })
}

func publicKey(keyOrFile string) (signature.PublicKey, error) {
	switch text, err := readKeyFile(keyOrFile); {
	case err == nil:
		return signature.ParsePublicKey(string(text))
	case strings.Contains(keyOrFile, ".") || strings.HasPrefix(keyOrFile, "/"): // no key is like that
		return "", fmt.Errorf("%w; name the file of a public key, or give the key itself", err)
	}
	return signature.ParsePublicKey(keyOrFile)
}

func (a *app) listPublishers() error {
	publishers, err := a.state.Keyring().List()
	if err != nil {
		return err
	}
	return a.report(publishers, func() {
		rows := [][]string{{"NAME", "KEY"}}
		for _, p := range publishers {
			rows = append(rows, []string{p.Name, string(p.Key)})
		}
		if len(publishers) == 0 {
			rows = [][]string{{"You trust no publisher. Add one with `paddock trust KEY --name NAME`."}}
		}
		a.table("", rows)
	})
}
