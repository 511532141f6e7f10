package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"paddock/supervisor/nilmap"
	"paddock/supervisor/ops"
)

func (a *app) outdatedCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "outdated",
		Short: "List the plugins that have newer versions",
		Long: `List the plugins that have newer versions. This changes nothing. To review the updates, run "paddock
update".`,
		Args: takes(),
		RunE: a.withState(func(ctx context.Context, _ []string) error {
			all, err := ops.Outdated(ctx, a.state)
			if err != nil {
				return err
			}
			return cmp.Or(a.report(all, func() { a.showOutdated(all) }), a.warnOfLookups(all))
		}),
	}
}

func (a *app) showOutdated(all []ops.Freshness) {
	rows, unchecked, current := [][]string{{"NAME", "PACKAGE", "INSTALLED", "NEWEST", "NOTE"}}, [][]string{}, 0
	for _, f := range all {
		for _, n := range f.Newer {
			note := ""
			if n.Pinned {
				note = "pinned; update it with --latest"
			} else if n.Waiting {
				note = "waits for approval"
			}
			rows = append(rows, []string{f.Name, cmp.Or(n.Package, "-"), n.Installed, n.Newest, note})
		}
		if f.Unchecked != "" {
			unchecked = append(unchecked, []string{f.Name + " " + f.Unchecked})
		} else if f.Problem == "" && len(f.Newer) == 0 {
			current++
		}
	}
	if len(rows) > 1 {
		a.table("", rows)
		a.say("\n`paddock update` reviews them, one by one.")
	}
	a.say("Up to date: %s.", plural(current, "plugin"))
	a.section("Not checked", unchecked)
}

// warnOfLookups names the plugins that could not be looked up, and fails if there are any.
func (a *app) warnOfLookups(all []ops.Freshness) (err error) {
	for _, f := range all {
		if f.Problem != "" {
			a.warn("%s could not be checked: %s", f.Name, f.Problem)
			err = errReported
		}
	}
	return err
}

// updateOutdated updates each plugin that has a newer version. One that fails or is declined does not stop the others.
func (a *app) updateOutdated(ctx context.Context, given answers, latest bool) error {
	all, err := ops.Outdated(ctx, a.state)
	if err != nil {
		return err
	}
	failed, found := a.warnOfLookups(all), false
	for _, f := range all {
		var options ops.InstallOptions
		due := slices.DeleteFunc(f.Newer, func(n ops.Newer) bool {
			if n.Pinned && latest {
				nilmap.Set(&options.Pins, n.Package, n.Newest)
			} else if n.Pinned {
				a.say("%s stays at its pinned %s %s; `paddock update --latest` moves it to %s.", f.Name, n.Package, n.Installed, n.Newest)
			}
			return n.Pinned && !latest
		})
		if len(due) == 0 {
			continue
		}
		a.say("\nUpdating %s", f.Name)
		if found = true; due[0].Waiting {
			err = a.reviewUpdate(ctx, f.Name, given)
		} else {
			err = a.fetchUpdate(ctx, f.Name, "", options, given)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			if failed = errReported; !errors.Is(err, errReported) {
				a.warn("%v", err)
			}
		}
	}
	if !found {
		a.say("There is nothing to update.")
	}
	return failed
}
