package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/capability/host"
)

func (a *app) apiCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "api [METHOD]",
		Short:   "List the host API, or show a method's parameters and result",
		Example: "  paddock api\n  paddock api fs.read\n  paddock api --json    # with JSON Schemas",
		Args:    takes("[METHOD]"),
		RunE: func(_ *cobra.Command, args []string) error {
			entries, err := host.Reference()
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return a.report(entries, func() { a.listMethods(entries) })
			}
			i := slices.IndexFunc(entries, func(entry host.Documented) bool { return entry.Name == args[0] })
			if i < 0 {
				return fmt.Errorf("there is no method %q; `paddock api` lists them", args[0])
			}
			return a.report(entries[i], func() { a.showMethod(entries[i]) })
		},
	}
}

func (a *app) listMethods(entries []host.Documented) {
	rows := [][]string{{"METHOD", "NEEDS", "API", ""}}
	for _, entry := range entries {
		first, _, _ := strings.Cut(entry.Summary, ". ")
		rows = append(rows, []string{entry.Name, cmp.Or(entry.Capability, "-"), entry.API, gist(strings.TrimSuffix(first, "."))})
	}
	a.table("", rows)
}

func (a *app) showMethod(entry host.Documented) {
	a.say("%s (API %s) needs %s.\n%s", entry.Name, entry.API, cmp.Or(entry.Capability, "no capability"), entry.Summary)
	show := func(title string, fields []host.Field) {
		var rows [][]string
		for _, field := range fields {
			rows = append(rows, []string{field.Name, field.Type, field.Description})
		}
		a.section(title+":", rows)
	}
	show("Parameters (? may be left out)", host.Fields(entry.Params))
	show("Result", host.Fields(entry.Result))
}
