package cli

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"paddock/supervisor/ops"
)

func (a *app) dataCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "data", Short: "List or delete the data that uninstalled plugins have left", Args: takes(),
		RunE: a.withState(a.listKept),
	}
	var yes bool
	remove := &cobra.Command{
		Use: "delete NAME", Short: "Delete kept data, by its plugin's name or its id", Args: takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			if err := a.goAhead(ctx, yes, "Delete the kept data of "+args[0]+"?", errDeclined); err != nil {
				return err
			} else if err := ops.DeleteKept(ctx, a.state, args[0]); err != nil {
				return err
			}
			return a.report(map[string]string{"deleted": args[0]}, func() { a.say("Deleted the kept data of %s.", args[0]) })
		}),
	}
	remove.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	command.AddCommand(remove)
	return command
}

func (a *app) listKept(ctx context.Context, _ []string) error {
	kept, err := ops.Kept(ctx, a.state)
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "SIZE", "RETURNS TO AN INSTALL FROM", "ID"}}
	for _, k := range kept {
		rows = append(rows, []string{k.Name, humanize.IBytes(uint64(k.DataBytes)), k.Origin, k.ID})
	}
	if len(kept) == 0 {
		rows = [][]string{{"No data is kept."}}
	}
	return a.report(kept, func() { a.table("", rows) })
}
