package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"paddock/manifest/bounded"
	"paddock/supervisor/ops"
	"paddock/supervisor/ops/export"
	"paddock/supervisor/state"
)

func (a *app) exportCommand() *cobra.Command {
	return a.inWorkspace(&cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the approved plugins to a file, for another machine",
		Long: `Write the plugins that are approved in this workspace to FILE, or to stdout. A teammate gets the
same plugins by running "paddock apply" on that file.

The file has each plugin's source, hash, dependency locks, grants, tool definitions and settings,
and your profiles. It has the names of secrets, but not their values.`,
		Example: "  paddock export paddock.json",
		Args:    takes("[FILE]"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			at, err := a.here()
			if err != nil {
				return err
			}
			file, err := export.Export(ctx, a.state, at)
			if err != nil {
				return err
			}
			if len(args) == 0 || args[0] == "-" {
				_, err := fmt.Fprint(a.stdout, escapeInvisible(string(file)))
				return err
			}
			if !export.MayReplace(args[0]) {
				return fmt.Errorf("%s is not an export, and would be overwritten; name another file, or remove it first", args[0])
			}
			if err := renameio.WriteFile(args[0], []byte(escapeInvisible(string(file))), 0o644); err != nil {
				return fmt.Errorf("%s cannot be written: %w", args[0], err)
			}
			return a.report(map[string]string{"file": args[0]}, func() { a.say("Wrote %s.", args[0]) })
		}),
	})
}

type applyFlags struct {
	check, prune, yes      bool
	secretEnv, secretFiles []string
}

func (a *app) applyCommand() *cobra.Command {
	var given applyFlags
	command := &cobra.Command{
		Use:   "apply FILE",
		Short: "Install and approve the plugins in an exported file",
		Long: `Install and approve the plugins in a file that "paddock export" wrote. Paddock shows what would
change, and asks. It also asks for each secret.

A plugin is approved only if its code and tool definitions match the file.`,
		Example: "  paddock apply paddock.json --yes --secret-env github.GITHUB_TOKEN=CI_TOKEN\n  paddock apply paddock.json --check",
		Args:    takes("FILE"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			at, err := a.here()
			if err != nil {
				return err
			}
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			set, err := export.Read(a.state, file, at, a.workspace != "")
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return a.apply(ctx, set, given)
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&given.check, "check", false, "change nothing, and exit 1 on any difference")
	flags.BoolVar(&given.prune, "prune", false, "also uninstall what the file does not list, keeping its data")
	flags.BoolVarP(&given.yes, "yes", "y", false, "grant and approve what the file says without asking")
	flags.StringArrayVar(&given.secretEnv, "secret-env", nil, "take a secret from a variable, as `PLUGIN.KEY=VAR`; repeatable")
	flags.StringArrayVar(&given.secretFiles, "secret-file", nil, "take a secret from a file, as `PLUGIN.KEY=PATH`; repeatable")
	flags.StringVar(&a.workspace, "workspace", "", "apply the file only to the project that `DIR` is in")
	return command
}

func (a *app) apply(ctx context.Context, set *export.Set, given applyFlags) error {
	secrets, err := a.secretSource(ctx, given)
	if err != nil {
		return err
	}
	differences, err := set.Compare(ctx)
	if err != nil {
		return err
	}
	due := slices.DeleteFunc(slices.Clone(differences), func(d export.Difference) bool { return d.Extra && !given.prune })
	if !given.check && len(due) > 0 {
		a.section("To change", differenceRows(due))
		if err := a.goAhead(ctx, given.yes, "Apply that?", errDeclined); err != nil {
			return err
		}
		failure := set.Apply(ctx, due, secrets)
		if differences, err = set.Compare(ctx); err != nil || failure != nil {
			return errors.Join(failure, err)
		}
	}
	err = a.report(differences, func() {
		if a.section("Differences", differenceRows(differences)); len(differences) == 0 {
			a.say("This machine matches the file.")
		}
	})
	if err == nil && slices.ContainsFunc(differences, func(d export.Difference) bool { return given.check || !d.Extra }) {
		return errReported
	}
	return err
}

// secretSource takes each secret from where the flags say, or else asks for it.
func (a *app) secretSource(ctx context.Context, given applyFlags) (export.SecretSource, error) {
	variables, err := pairs("secret-env", given.secretEnv)
	if err != nil {
		return nil, err
	}
	files, err := pairs("secret-file", given.secretFiles)
	return func(plugin, key string, isFile bool) ([]byte, error) {
		switch file, variable := files[plugin+"."+key], variables[plugin+"."+key]; {
		case file != "" && isFile:
			return bounded.ReadFile(file, ops.MaxSecret)
		case file != "":
			content, err := bounded.ReadFile(file, ops.MaxSecret)
			if err != nil {
				return nil, err
			}
			return readSecretText(bytes.NewReader(content))
		case variable != "" || !a.interactive():
			return []byte(os.Getenv(variable)), nil
		case isFile:
			file, err := a.askLine(ctx, fmt.Sprintf("%s needs the secret %s; the path of its file: ", plugin, key))
			if file == "" {
				return nil, err
			}
			return bounded.ReadFile(state.AbsoluteFrom(".", file), ops.MaxSecret)
		}
		typed, err := a.askSecretOf(ctx, plugin, key)
		return []byte(typed), err
	}, err
}

func differenceRows(differences []export.Difference) (rows [][]string) {
	for _, d := range differences {
		if d.Extra {
			d.What += "; --prune removes it"
		}
		rows = append(rows, []string{cmp.Or(d.Plugin, "profile "+d.Profile), d.What})
	}
	return rows
}
