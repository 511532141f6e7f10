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
	"paddock/supervisor/project"
)

func (a *app) secretCommand() *cobra.Command {
	var file string
	var unset bool
	command := &cobra.Command{
		Use:   "secret NAME KEY",
		Short: "Give a plugin a secret, from the terminal or stdin",
		Long: "Give a plugin a secret. It is typed unseen or read from stdin, never taken from an argument.\n" +
			"A server that you added gets it as the variable KEY.",
		Example: "  paddock secret github GITHUB_TOKEN\n  gh auth token | paddock secret github GITHUB_TOKEN\n" +
			"  paddock secret drive GOOGLE_APPLICATION_CREDENTIALS --file key.json",
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 2 || len(args) == 2 && strings.Contains(args[1], "=") {
				return errors.New("a secret cannot be an argument, which other programs can read; give only NAME and KEY, then type it or pipe it in")
			}
			return takes("NAME", "KEY")(command, args)
		},
		RunE: a.withState(func(ctx context.Context, args []string) error {
			name, key := args[0], args[1]
			if !unset {
				return a.setSecret(ctx, name, key, file)
			}
			if err := ops.UnsetSecret(ctx, a.state, name, key); err != nil {
				return err
			}
			a.say("Deleted the secret %s of %s.", key, name)
			return a.configured(ctx, name)
		}),
	}
	command.Flags().StringVar(&file, "file", "", "keep a private copy of the file at `PATH`; the setting is the copy's path")
	command.Flags().BoolVar(&unset, "unset", false, "delete the secret")
	command.MarkFlagsMutuallyExclusive("file", "unset")
	return a.onPlugin(command)
}

func (a *app) setSecret(ctx context.Context, name, key, file string) error {
	if _, err := a.state.Newest(ctx, name, project.Place{}); err != nil {
		return err
	}
	value, err := a.readSecret(ctx, key, file)
	if errors.Is(err, bounded.ErrTooLarge) {
		return fmt.Errorf("the secret %s is larger than %d MiB; grant the plugin its path instead", key, ops.MaxSecret>>20)
	} else if err != nil {
		return err
	}
	if err := ops.SetSecret(ctx, a.state, name, key, value, file != ""); err != nil {
		return err
	}
	a.say("Stored the secret %s of %s.", key, name)
	return a.configured(ctx, name)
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
