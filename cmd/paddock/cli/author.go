package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"paddock/manifest"
	"paddock/manifest/archive"
	"paddock/manifest/signature"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
)

func (a *app) packCommand() *cobra.Command {
	var file string
	var exclude []string
	command := &cobra.Command{
		Use:   "pack [DIR]",
		Short: "Pack a plugin's folder into a ZIP file",
		Long: `Pack a plugin's folder into a ZIP file. The same files always give the same bytes. Paddock leaves
out .git, but does not read .gitignore.`,
		Args: takes("[DIR]"),
		RunE: func(command *cobra.Command, args []string) error {
			return a.pack(command.Context(), cmp.Or(strings.Join(args, ""), "."), file, exclude)
		},
	}
	command.Flags().StringVarP(&file, "output", "o", "", "write the archive to `FILE`, which may be a folder (default NAME-VERSION.zip)")
	command.Flags().StringArrayVar(&exclude, "exclude", nil, "leave out the files and folders that match `PATTERN`, at any depth; repeatable")
	return command
}

func (a *app) pack(ctx context.Context, dir, file string, exclude []string) error {
	m, err := manifest.Load(dir)
	if err != nil {
		return err
	}
	if info, err := os.Stat(file); file == "" || strings.HasSuffix(file, "/") || err == nil && info.IsDir() {
		file = filepath.Join(file, strings.TrimSuffix(m.Name+"-"+m.Version, "-")+".zip")
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	// Earlier packs lie at the top, or beside this one.
	for _, folder := range []string{dir, filepath.Dir(file)} {
		if within, err := filepath.Rel(state.AbsoluteFrom("", dir), state.AbsoluteFrom("", folder)); err == nil {
			exclude = append(exclude, "./"+within+"/"+m.Name+"{,-[0-9]*}.zip")
		}
	}
	hash, err := archive.Pack(ctx, dir, file, exclude...)
	if err != nil {
		return err
	}
	if _, err := signature.Verify(ctx, file); err != nil {
		a.warn("%s cannot be installed until you run `%s`, because the folder's signature is out of date", file, plugin.ShellLine("paddock", "sign", file))
	}
	digest, _, err := archive.Digest(file)
	if err != nil {
		return err
	}
	facts := map[string]string{"file": file, "hash": hash, "sha256": digest}
	return a.report(facts, func() { a.say("Packed %s, with the SHA-256 %s.", file, digest) })
}
