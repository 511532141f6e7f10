package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"paddock/manifest/signature"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// The variables through which CI gives a signing key.
const (
	keyVariable      = "PADDOCK_SIGNING_KEY"
	passwordVariable = "PADDOCK_KEY_PASSWORD"
)

// ownKey returns where the signing key is unless the person says otherwise: in the state, which no child reads.
func (a *app) ownKey() (string, error) {
	dir, err := a.stateDir()
	if err == nil {
		err = state.Check(dir)
	}
	return filepath.Join(dir, state.KeyFile), err
}

func (a *app) keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen [FILE]",
		Short: "Create a key to sign packages with",
		Long: `Create a minisign key in FILE, and write its public key to FILE.pub. Without FILE, the key goes in
Paddock's state.

A password is optional. Paddock asks for one at a terminal, or takes it from $` + passwordVariable + `.`,
		Args: takes("[FILE]"),
		RunE: func(command *cobra.Command, args []string) error {
			file, err := a.ownKey()
			if len(args) > 0 {
				file, err = args[0], nil
			}
			if err != nil {
				return err
			}
			return a.keygen(command.Context(), file)
		},
	}
}

func (a *app) keygen(ctx context.Context, file string) error {
	if _, err := os.Lstat(file); err == nil {
		return fmt.Errorf("%s exists, and Paddock never overwrites a key; use that key, or name another file", file)
	}
	password, err := a.newPassword(ctx)
	if err != nil {
		return err
	}
	key, err := signature.NewKey()
	if err != nil {
		return err
	}
	text, err := key.File(password)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(file), 0o700)
	}
	if err == nil {
		err = renameio.WriteFile(file+".pub", key.Public().File(), 0o644, renameio.WithTempDir(filepath.Dir(file)))
	}
	if err == nil { // last and whole, since a key that exists is never replaced
		err = renameio.WriteFile(file, text, 0o600, renameio.WithTempDir(filepath.Dir(file)))
	}
	if err != nil {
		return err
	}
	return a.report(map[string]any{"file": file, "public_key": key.Public()}, func() {
		a.say("Wrote your secret key to %s. Keep a copy, and keep it out of your packages.", file)
		a.say("Publish your public key, which is also in %s.pub:\n  %s", file, key.Public())
	})
}

func (a *app) newPassword(ctx context.Context) (string, error) {
	if password, given := os.LookupEnv(passwordVariable); given || !a.interactive() {
		return password, nil
	}
	password, err := a.askSecret(ctx, "A password for the key (Enter for none): ")
	if err != nil || password == "" {
		return "", err
	}
	if again, err := a.askSecret(ctx, "Repeat the password: "); err != nil {
		return "", err
	} else if again != password {
		return "", errors.New("the passwords differ, so no key was made; try again")
	}
	return password, nil
}

// signingKey reads the key in file, or else in the environment, or else the person's own.
func (a *app) signingKey(ctx context.Context, file string) (key signature.Key, err error) {
	text := []byte(os.Getenv(keyVariable))
	if file != "" || len(text) == 0 {
		own, err := a.ownKey() // without a state there is no such file
		if file == "" && errors.Is(err, store.ErrNewerFormat) {
			return key, err
		}
		if text, err = readKeyFile(cmp.Or(file, own)); file == "" && errors.Is(err, fs.ErrNotExist) {
			return key, fmt.Errorf("there is no signing key; run `paddock keygen`, pass --key FILE, or set $%s", keyVariable)
		} else if err != nil {
			return key, err
		}
	}
	if key, err = signature.ParseKey(text, os.Getenv(passwordVariable)); !errors.Is(err, signature.ErrPassword) {
		return key, err
	}
	if !a.interactive() {
		return key, fmt.Errorf("%w in $%s", err, passwordVariable)
	}
	password, err := a.askSecret(ctx, "The key's password: ")
	if err != nil {
		return key, err
	}
	return signature.ParseKey(text, password)
}

func keyFlag(command *cobra.Command, file *string) *cobra.Command {
	command.Flags().StringVar(file, "key", "", "sign with the key in `FILE` (default $"+keyVariable+", else the one that keygen made)")
	return command
}

func (a *app) signCommand() *cobra.Command {
	var file string
	return keyFlag(&cobra.Command{
		Use:   "sign PACKAGE",
		Short: "Sign a package's archive or folder",
		Long: `Sign a package by adding the file ` + signature.FileName + ` to it. The signature covers every file,
including the manifest.

In CI, put the key in $` + keyVariable + `, and its password in $` + passwordVariable + `.`,
		Args: takes("PACKAGE"),
		RunE: func(command *cobra.Command, args []string) error {
			key, err := a.signingKey(command.Context(), file)
			if err == nil {
				err = signature.Sign(command.Context(), args[0], key)
			}
			if err != nil {
				return err
			}
			return a.report(map[string]any{"signed": args[0], "public_key": key.Public()}, func() { a.say("Signed %s with %s.", args[0], key.Public()) })
		},
	}, &file)
}
