package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

func (a *app) auditCommand() *cobra.Command {
	var filter store.Filter
	var since, until string
	command := &cobra.Command{
		Use:   "audit [NAME]",
		Short: "List calls, refusals, approvals and changes of grants",
		Long: `List the calls, refusals, approvals and changes of grants of one plugin, or of all plugins. A call's
arguments are never recorded.`,
		Example: "  paddock audit github --since 2h\n  paddock audit --kind change --outcome granted",
		Args:    takes("[NAME]"),
		RunE: a.withState(func(ctx context.Context, args []string) (err error) {
			if len(args) > 0 {
				filter.Plugin = args[0]
			}
			if filter.Limit < 0 {
				return usagef("--limit cannot be negative; pass 0 for all")
			}
			if filter.Since, err = moment("since", since, back); err != nil {
				return err
			}
			if filter.Until, err = moment("until", until, back); err != nil {
				return err
			}
			if filter.Place, err = a.scope(); err != nil {
				return err
			}
			return a.audit(ctx, filter)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&filter.Kind, "kind", "", "only entries of one `KIND`: call, refusal or change")
	flags.StringVar(&filter.Outcome, "outcome", "", "only entries with the outcome `WORD`, such as failed, approved, granted or revoked")
	flags.StringVar(&filter.Subject, "subject", "", "only entries whose tool, capability, path or host contains `TEXT`")
	flags.StringVar(&since, "since", "", "only entries since `WHEN`, such as 90m, 2h, 7d, 2027-01-31 or 2027-01-31T09:00:00Z")
	flags.StringVar(&until, "until", "", "only entries up to `WHEN`")
	flags.IntVarP(&filter.Limit, "limit", "n", 100, "the last `N` entries; 0 for all")
	return a.onPlugin(a.scoped(command))
}

func (a *app) audit(ctx context.Context, filter store.Filter) error {
	entries, err := ops.Audit(ctx, a.state, filter)
	if err != nil {
		return err
	}
	slices.Reverse(entries)
	return a.report(entries, func() {
		if len(entries) == 0 {
			a.say("Nothing of that kind is recorded.")
			return
		}
		rows := [][]string{{"TIME", "KIND", "PLUGIN", "OUTCOME", "COUNT", "SUBJECT", "WORKSPACE", "WHO"}}
		for _, e := range entries {
			rows = append(rows, []string{
				e.Time.Format(time.DateTime), e.Kind, cmp.Or(e.Plugin, "-"), e.Outcome,
				strconv.FormatInt(e.Count, 10), cmp.Or(e.Subject, "-"), cmp.Or(e.Workspace, "all"), cmp.Or(e.Who, "-"),
			})
		}
		if a.table("", rows); len(entries) == filter.Limit {
			a.warn("these are the last %d; --limit 0 shows all", filter.Limit)
		}
	})
}
