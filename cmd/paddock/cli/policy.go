package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/manifest"
	"paddock/manifest/plain"
	"paddock/supervisor/ops"
	"paddock/supervisor/state"
)

func (a *app) policyCommand() *cobra.Command {
	return a.inWorkspace(&cobra.Command{
		Use:   "policy [FILE]",
		Short: "Show this machine's policy, and what it takes from your plugins",
		Long: `Show the rules that an administrator has set in ` + state.PolicyFile + `, and what they take from your
plugins.

Give FILE to check a draft and see what it would take. That does not put the draft in force.`,
		Args: takes("[FILE]"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			at, err := a.here()
			if err != nil {
				return err
			}
			policy := state.Policy()
			if len(args) > 0 {
				policy = state.ReadPolicy(args[0])
			}
			report, err := ops.ExplainPolicy(ctx, a.state, policy, at)
			if err != nil {
				return err
			}
			return errors.Join(a.report(report, func() { a.showPolicy(report) }), policy.Problem)
		}),
	})
}

func (a *app) showPolicy(report ops.PolicyReport) {
	if report.File == "" {
		a.say("This machine has no policy. An administrator sets one in %s.", state.PolicyFile)
		return
	} else if report.Problem != "" {
		a.say("Nothing runs under this policy, since it cannot be read.")
		return
	}
	rules := report.Rules
	rows := slices.Concat(ruleRow("deny", rules.Deny), ruleRow("sources", rules.Sources), ruleRow("publishers", rules.Publishers), ruleRow("hide", rules.Hide))
	if rules.RequireSignatures {
		rows = append(rows, []string{"signatures", "are required"})
	}
	if rules.NoQuestions {
		rows = append(rows, []string{"questions", "are not asked, and grant nothing"})
	}
	for _, key := range manifest.LimitKeys() {
		if ceiling, _ := rules.Limits.Get(key); ceiling != 0 {
			rows = append(rows, []string{key, fmt.Sprint("at most ", ceiling)})
		}
	}
	a.say("%s", plain.Line(report.File))
	a.table("  ", rows)
	if len(report.Effects) == 0 {
		a.say("\nIt takes nothing that your plugins ask for.")
	}
	rows = nil
	for _, effect := range report.Effects {
		rows = append(rows, []string{effect.Name + " " + effect.Why})
	}
	a.section("Your plugins", rows)
}

func ruleRow[T ~string](key string, values []T) [][]string {
	if values == nil {
		return nil
	} else if len(values) == 0 {
		return [][]string{{key, "none"}}
	}
	var words []string
	for _, value := range values {
		words = append(words, string(value))
	}
	return [][]string{{key, strings.Join(words, ", ")}}
}
