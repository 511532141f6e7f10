package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"paddock/manifest/bounded"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

func (a *app) secretCommand() *cobra.Command {
	var file string
	var unset bool
	var change plugin.SecretChange
	command := &cobra.Command{
		Use:   "secret NAME KEY",
		Short: "Give a plugin a token or password",
		Long: `Store a secret for a plugin. Type the value when asked, or pipe it in. A server from "add" or
"import" gets the secret as the environment variable KEY.

With --host, the server never sees the secret. It gets a stand-in, and Paddock fills in the real
value in requests to that host. --held undoes this. With either flag, give no value to keep the one
that is stored.`,
		Example: "  paddock secret github GITHUB_TOKEN\n  gh auth token | paddock secret github GITHUB_TOKEN --host api.github.com\n" +
			"  paddock secret drive GOOGLE_APPLICATION_CREDENTIALS --file key.json",
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 2 || len(args) == 2 && strings.Contains(args[1], "=") {
				return errors.New("a secret cannot be an argument, because other programs could read it; give only NAME and KEY, then type it or pipe it in")
			}
			return takes("NAME", "KEY")(command, args)
		},
		RunE: a.withState(func(ctx context.Context, args []string) error {
			name, key := args[0], args[1]
			if !unset {
				return a.setSecret(ctx, name, key, file, change)
			}
			done, err := a.adjust(ctx, name, ops.Adjustment{Secrets: map[string]*plugin.SecretChange{key: nil}})
			if err != nil {
				return err
			}
			a.say("Deleted the secret %s of %s.", key, name)
			a.presentAdjusted(name, project.Place{}, done)
			return a.reportPlugin(ctx, name, project.Place{})
		}),
	}
	command.Flags().StringVar(&file, "file", "", "store a private copy of the file at `PATH`, and give the plugin the copy's path")
	command.Flags().BoolVar(&unset, "unset", false, "delete the secret")
	command.Flags().StringArrayVar(&change.Hosts, "host", nil, "bind the secret to `HOST`, and grant that host; repeatable")
	command.Flags().BoolVar(&change.Held, "held", false, "unbind the secret, so that the server holds the real value")
	command.MarkFlagsMutuallyExclusive("file", "unset", "host")
	command.MarkFlagsMutuallyExclusive("held", "unset", "host")
	return a.onPlugin(command)
}

func (a *app) setSecret(ctx context.Context, name, key, file string, change plugin.SecretChange) error {
	before, err := a.state.Newest(ctx, name, project.Place{})
	if err != nil {
		return err
	}
	_, stored := before.SecretValues[key]
	if stored && a.interactive() && file == "" && (change.Held || len(change.Hosts) > 0) {
		a.say("Press Enter to keep the value that is stored.")
	}
	value, err := a.readSecret(ctx, key, file)
	if errors.Is(err, bounded.ErrTooLarge) {
		return fmt.Errorf("the secret %s is larger than %d MiB; grant the plugin its path instead", key, ops.MaxSecret>>20)
	} else if err != nil {
		return err
	}
	change.Value, change.File = string(value), file != ""
	done, err := a.adjust(ctx, name, ops.Adjustment{Secrets: map[string]*plugin.SecretChange{key: &change}})
	if err != nil {
		return err
	}
	after, err := a.state.Newest(ctx, name, project.Place{})
	if err != nil {
		return err
	}
	a.say("Stored the secret %s of %s.", key, name)
	a.say("  %s", after.Custody(key))
	a.presentAdjusted(name, project.Place{}, done)
	return a.reportPlugin(ctx, name, project.Place{})
}

func (a *app) readSecret(ctx context.Context, key, file string) ([]byte, error) {
	switch {
	case file != "":
		return bounded.ReadFile(file, ops.MaxSecret)
	case a.interactive():
		typed, err := a.askSecret(ctx, key+" (not shown as you type): ")
		return []byte(typed), err
	}
	return await(ctx, func() ([]byte, error) { return readSecretText(a.answers) })
}

// readSecretText leaves out what an editor or a shell puts around a value.
func readSecretText(from io.Reader) ([]byte, error) {
	text, err := bounded.Read(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), ops.MaxSecret)
	return bytes.TrimRight(text, "\r\n"), err
}
