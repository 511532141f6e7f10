package cli

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"paddock/manifest"
	"paddock/manifest/scaffold"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
)

func (a *app) initCommand() *cobra.Command {
	var language, name string
	command := &cobra.Command{
		Use:   "init DIR [-- COMMAND...]",
		Short: "Start a new plugin, or wrap your MCP server as one",
		Long: `If DIR is new, create a small plugin there that already passes its tests.

If DIR holds an MCP server in Node, Python or Go, write a plugin.toml that builds and starts it. The
manifest asks for the hosts and secrets that the server's code names. Give COMMAND if Paddock cannot
tell how the server starts.`,
		Example: "  paddock init words --lang python\n  paddock init .\n  paddock init . -- node dist/cli.js --stdio",
		Args: func(command *cobra.Command, args []string) error {
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			return takes("DIR")(command, args)
		},
		RunE: func(_ *cobra.Command, args []string) error {
			dir, start := args[0], args[1:]
			switch {
			case language != "" && len(start) > 0:
				return usagef("--lang starts a new plugin, and a command wraps an existing server; give only one")
			case language == "" && (len(start) > 0 || scaffold.IsProject(dir)):
				return a.wrap(dir, name, start)
			}
			name = cmp.Or(name, nameOfFolder(dir))
			files, err := scaffold.Write(dir, name, cmp.Or(language, "shell"))
			if err != nil {
				return err
			}
			return a.reportMade(dir, name, files, nil)
		},
	}
	command.Flags().StringVar(&language, "lang", "", "write the plugin in `LANGUAGE`: "+strings.Join(scaffold.Languages(), ", ")+" (default shell)")
	command.Flags().StringVar(&name, "name", "", "name the plugin `NAME` (default the project's, or the folder's)")
	return command
}

func nameOfFolder(dir string) string {
	return manifest.NormalName(filepath.Base(state.AbsoluteFrom("", dir)))
}

func (a *app) wrap(dir, name string, start []string) error {
	p, err := scaffold.ReadProject(dir)
	if err != nil {
		return err
	}
	if p.Name = cmp.Or(name, p.Name, nameOfFolder(dir)); len(start) > 0 {
		p.Command = start
	}
	files, err := scaffold.Wrap(dir, p)
	if err != nil {
		return err
	}
	return a.reportMade(dir, p.Name, files, [][]string{
		{"build", cmp.Or(p.Setup, "none")},
		{"start", strings.ReplaceAll(strings.Join(p.Command, " "), "${plugin}/", "")},
		{"hosts", cmp.Or(strings.Join(p.Hosts, " "), "none found in its code")},
		{"secrets", cmp.Or(strings.Join(p.Secrets, " "), "none found in its code")},
	})
}

func (a *app) reportMade(dir, name string, files []string, found [][]string) error {
	return a.report(map[string]any{"name": name, "dir": state.AbsoluteFrom("", dir), "files": files}, func() {
		a.say("Made the plugin %s in %s: %s.", name, dir, strings.Join(files, ", "))
		a.table("  ", found)
		a.say("Try it: %s", plugin.ShellLine("paddock", "test", dir))
	})
}

func (a *app) generateCommand() *cobra.Command {
	var language string
	command := &cobra.Command{
		Use:     "generate [DIR]",
		Short:   "Write or update a plugin's client for the host API",
		Example: "  paddock generate\n  paddock generate words --lang typescript",
		Args:    takes("[DIR]"),
		RunE: func(_ *cobra.Command, args []string) error {
			files, err := scaffold.WriteClients(cmp.Or(strings.Join(args, ""), "."), language)
			if err != nil {
				return err
			}
			return a.report(map[string]any{"files": files}, func() { a.say("Wrote %s.", strings.Join(files, ", ")) })
		},
	}
	command.Flags().StringVar(&language, "lang", "", "write the client for `LANGUAGE`: "+strings.Join(scaffold.Languages(), ", "))
	return command
}
