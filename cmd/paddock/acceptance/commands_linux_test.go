package acceptance

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"paddock/cmd/paddock/cli"
)

var writeCommands = flag.Bool("write-commands", false, "write docs/commands.md from the commands' help")

// Not parallel: making a tree of commands sets one of cobra's globals.
func TestManualsCommandsAreTheirHelp(t *testing.T) {
	var page strings.Builder
	root := cli.Commands()
	fmt.Fprintf(&page, "# Commands\n\nThis page is generated from what each command prints with `--help`. The exit status is 0 for done, 1 for failed and 2 for wrong usage.\n"+
		"A command asks questions only at a terminal. Without one it fails, and names the flag that answers. Every command takes these flags:\n\n```text\n%s```\n",
		root.PersistentFlags().FlagUsages())
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n## %s\n", strings.TrimSuffix(group.Title, ":"))
		for _, top := range root.Commands() {
			for _, command := range everyCommand(top) {
				if top.GroupID == group.ID && !command.Hidden {
					page.WriteString(helpOf(command))
				}
			}
		}
	}
	if *writeCommands {
		check(t, os.WriteFile(checkout+"docs/commands.md", []byte(page.String()), 0o644))
	} else if manual(t)["docs/commands.md"] != page.String() {
		t.Error("docs/commands.md differs from the help; run `just commands`")
	}
}

func helpOf(command *cobra.Command) string {
	command.DisableFlagsInUseLine = true
	parts := []string{command.UseLine()}
	for _, part := range []string{command.Long, command.LocalFlags().FlagUsages(), command.Example} {
		if part != "" {
			parts = append(parts, strings.TrimRight(part, "\n"))
		}
	}
	return fmt.Sprintf("\n### %s\n\n%s.\n\n```text\n%s\n```\n", command.CommandPath(), command.Short, strings.Join(parts, "\n\n"))
}
