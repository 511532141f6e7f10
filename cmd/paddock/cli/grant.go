package cli

import (
	"context"

	"github.com/spf13/cobra"

	"paddock/capability"
	"paddock/manifest/plain"
	"paddock/supervisor/ops"
	"paddock/supervisor/project"
)

func (a *app) grantCommand() *cobra.Command {
	return a.onPlugin(a.scoped(&cobra.Command{
		Use:   "grant NAME CAP",
		Short: "Give a plugin a capability",
		Long: `Give a plugin the capability CAP. "paddock capabilities" lists the kinds.

You can grant a path, a host or a program that the plugin did not ask for. All of the plugin's
servers can then use it.`,
		Example: "  paddock grant files fs:read:~/notes\n  paddock grant github net:api.github.com",
		Args:    takes("NAME", "CAP"),
		RunE: a.onGrant(func(ctx context.Context, name string, at project.Place, c capability.Capability) error {
			done, err := a.adjust(ctx, name, ops.Adjustment{For: at, Grant: capability.Set{c}})
			if err != nil {
				return err
			}
			a.presentAdjusted(name, at, done)
			a.remindIfUnserved(ctx, name, at)
			return nil
		}),
	}))
}

func (a *app) revokeCommand() *cobra.Command {
	return a.onPlugin(a.scoped(&cobra.Command{
		Use:   "revoke NAME CAP",
		Short: "Take a capability away from a plugin",
		Long: `Take the capability CAP away from a plugin. Running sessions follow within a second, and Paddock
does not ask you about that capability again.`,
		Example: "  paddock revoke files fs:read:~/notes",
		Args:    takes("NAME", "CAP"),
		RunE: a.onGrant(func(ctx context.Context, name string, at project.Place, c capability.Capability) error {
			done, err := a.adjust(ctx, name, ops.Adjustment{For: at, Revoke: capability.Set{c}})
			if err != nil {
				return err
			}
			a.say("Revoked %s from %s%s.", c, name, forProject(at))
			a.presentAdjusted(name, at, done)
			return nil
		}),
	}))
}

func (a *app) onGrant(change func(ctx context.Context, name string, at project.Place, c capability.Capability) error) func(*cobra.Command, []string) error {
	return a.withState(func(ctx context.Context, args []string) error {
		named, err := capabilities(args[1:])
		if err != nil {
			return err
		}
		at, err := a.scope()
		if err != nil {
			return err
		}
		if err := change(ctx, args[0], at, named[0]); err != nil {
			return err
		}
		return a.reportPlugin(ctx, args[0], at)
	})
}

func (a *app) adjust(ctx context.Context, name string, adjustment ops.Adjustment) (ops.Adjusted, error) {
	adjustment.Here = a.state.Here()
	return ops.Adjust(ctx, a.state, name, adjustment)
}

// presentAdjusted shows what a change granted and led to, and how the plugin's definitions differ after it.
func (a *app) presentAdjusted(name string, at project.Place, done ops.Adjusted) {
	for _, q := range done.Granted {
		a.say("Granted %s%s: %s.", q.Capability, forProject(at), sentence(name, q.Sentence))
		for _, detail := range q.Details {
			a.say("  - %s", plain.Line(detail))
		}
	}
	for _, remark := range done.Remarks {
		a.say("%s", plain.Line(remark))
	}
	for _, listing := range done.Listings {
		if listing.Err != nil {
			a.warn("%s keeps the tools that it had, because its %s could not list them: %s", name, listing.Child.Name, listing.Err)
		} else if len(listing.Changes) > 0 {
			a.say("What %s offers has changed:", name)
			a.presentChanges(listing.Changes)
		}
		for _, change := range listing.Alarming {
			a.say("%s was %s and raises an alarm, so it is held; `%s` shows it.", plain.Line(change.String()), change.How, a.approveLine(name))
		}
	}
}
