package cli

import (
	"context"

	"github.com/spf13/cobra"

	"paddock/capability"
	"paddock/manifest/plain"
)

func (a *app) grantCommand() *cobra.Command {
	return a.onPlugin(a.scoped(&cobra.Command{
		Use:     "grant NAME CAP",
		Short:   "Give a plugin one capability",
		Long:    "Give a plugin one capability. It may be a path or host that the plugin did not ask for;\nsuch a host reaches all its servers.",
		Example: "  paddock grant files fs:read:~/notes\n  paddock grant github net:api.github.com",
		Args:    takes("NAME", "CAP"),
		RunE: a.onGrant(func(ctx context.Context, name, workspace string, c capability.Capability) error {
			p, err := a.state.Grant(ctx, name, workspace, c)
			if err != nil {
				return err
			}
			q := p.Question(c)
			a.say("Granted %s%s: %s.", c, forWorkspace(workspace), sentence(name, q.Sentence))
			for _, detail := range q.Details {
				a.say("  - %s", plain.Line(detail))
			}
			a.remindIfUnserved(ctx, name, workspace)
			return a.resurvey(ctx, name, workspace)
		}),
	}))
}

func (a *app) revokeCommand() *cobra.Command {
	return a.onPlugin(a.scoped(&cobra.Command{
		Use:   "revoke NAME CAP",
		Short: "Take one capability from a plugin, at once",
		Args:  takes("NAME", "CAP"),
		RunE: a.onGrant(func(ctx context.Context, name, workspace string, c capability.Capability) error {
			if err := a.state.Revoke(ctx, name, workspace, c); err != nil {
				return err
			}
			a.say("Revoked %s from %s%s.", c, name, forWorkspace(workspace))
			p, err := a.state.Plugin(ctx, name, workspace)
			if err != nil {
				return err
			}
			if other, covered := p.StillCovers(c); covered {
				a.say("It still has that access through %s.", other)
			}
			return nil
		}),
	}))
}

func (a *app) onGrant(change func(ctx context.Context, name, workspace string, c capability.Capability) error) func(*cobra.Command, []string) error {
	return a.withState(func(ctx context.Context, args []string) error {
		named, err := capabilities(args[1:])
		if err != nil {
			return err
		}
		workspace, err := a.scope()
		if err != nil {
			return err
		}
		if err := change(ctx, args[0], workspace, named[0]); err != nil {
			return err
		}
		return a.reportPlugin(ctx, args[0], workspace)
	})
}

// resurvey records a plugin's offers again after a change, and shows how they differ.
func (a *app) resurvey(ctx context.Context, name, workspace string) error {
	surveys, err := a.state.Resurvey(ctx, name, workspace)
	for _, survey := range surveys {
		if survey.Err != nil {
			a.warn("%s keeps the tools that it had, because its %s %s", name, survey.Child.Name, survey.Err)
		} else if len(survey.Changes) > 0 {
			a.say("What %s offers has changed:", name)
			a.presentChanges(survey.Changes)
		}
		for _, change := range survey.Alarming {
			a.say("%s was %s and raises an alarm, so it is held; `%s` shows it.", plain.Line(change.String()), change.How, a.approveLine(name))
		}
	}
	return err
}
