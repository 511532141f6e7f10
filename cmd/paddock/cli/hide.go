package cli

import (
	"context"

	"github.com/spf13/cobra"

	"paddock/manifest/plain"
	"paddock/supervisor/ops"
	"paddock/supervisor/project"
)

func (a *app) hideCommand() *cobra.Command {
	var remove bool
	command := a.scoped(&cobra.Command{
		Use:   "hide [PATTERN...]",
		Short: "Hide more of your files from every plugin",
		Long: `Hide the files and folders that match PATTERN from every plugin. Files such as .env and private keys
are hidden already. Without PATTERN, list your patterns.

A pattern without a slash matches a name at any depth. A pattern with a slash starts from the top of
the project.`,
		Example: "  paddock hide '*.sqlite'\n  paddock hide config/secrets.yml --workspace .\n  paddock hide --remove '*.sqlite'",
		RunE: a.withState(func(ctx context.Context, patterns []string) error {
			at, err := a.scope()
			switch {
			case err != nil:
			case remove && len(patterns) == 0:
				err = usagef("--remove needs a PATTERN; `paddock hide` lists them")
			case remove:
				err = ops.Unhide(ctx, a.state, at, patterns)
			case len(patterns) > 0:
				err = ops.Hide(ctx, a.state, at, patterns)
			}
			if err != nil {
				return err
			}
			return a.listHidings(ctx, at)
		}),
	})
	command.Flags().BoolVar(&remove, "remove", false, "stop hiding what the patterns match")
	return command
}

// A hiding is one pattern as --json gives it.
type hiding struct {
	Pattern string `json:"pattern"`
	Project string `json:"project,omitempty"`
}

func (a *app) listHidings(ctx context.Context, at project.Place) error {
	all, err := ops.Hidings(ctx, a.state, at)
	if err != nil {
		return err
	}
	listed := make([]hiding, len(all))
	for i, h := range all {
		listed[i] = hiding{h.Pattern, h.Scope.String()}
	}
	return a.report(listed, func() {
		if len(listed) == 0 {
			a.say("You have added no patterns. Files such as .env and private keys are always hidden.")
			return
		}
		a.say("Hidden from every plugin, in addition to files such as .env and private keys:")
		for _, h := range listed {
			where := "everywhere"
			if h.Project != "" {
				where = "in " + h.Project
			}
			a.say("  %s  %s", plain.Line(h.Pattern), plain.Line(where))
		}
	})
}
