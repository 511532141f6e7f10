package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"paddock/manifest"
	"paddock/manifest/plain"
	"paddock/manifest/scan"
	"paddock/manifest/tree"
	"paddock/supervisor/ops"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
)

// findingsShown is how many notes an install shows. It shows every alarm.
const findingsShown = 5

func (a *app) scanCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "scan SOURCE",
		Short: "Scan a package for signs of trouble",
		Long: `Scan a package or an installed plugin, without running any of it. The scan looks for install
scripts, obfuscated or downloaded code, embedded keys, undeclared access and hidden instructions.
The exit status is 1 if it raises an alarm.`,
		Args: takes("SOURCE"),
		RunE: func(command *cobra.Command, args []string) error {
			findings, err := a.scan(command.Context(), args[0])
			if err != nil {
				return err
			}
			err = a.report(append(scan.Findings{}, findings...), func() {
				a.presentFindings(findings, len(findings))
				a.say("%s", tally(findings))
			})
			if err == nil && len(findings.Alarms()) > 0 {
				return errReported
			}
			return err
		},
	}
}

func (a *app) scan(ctx context.Context, from string) (scan.Findings, error) {
	info, statErr := os.Stat(from)
	if statErr == nil && info.IsDir() {
		declared, err := manifest.Load(from)
		if err != nil && !errors.Is(err, manifest.ErrNoManifest) {
			return nil, err
		}
		shipped, err := tree.Shipped(ctx, from, nil)
		if err != nil {
			return nil, err
		}
		return scan.Files(ctx, shipped, declared)
	}
	if err := a.open(ctx); err != nil {
		return nil, err
	}
	defer a.state.Close()
	if p, err := a.state.Newest(ctx, from, project.Place{}); err == nil && statErr != nil {
		return ops.Scan(ctx, p)
	}
	candidate, err := a.fetching(func(progress source.Progress) (*ops.Candidate, error) {
		return ops.Fetch(ctx, a.state, from, ops.InstallOptions{Progress: progress})
	})
	if err != nil {
		return nil, err
	}
	defer candidate.Close()
	if candidate.Version.Hash == "" || candidate.Version.Manifest.Format == manifest.Registry {
		return nil, fmt.Errorf("%s has no code until it is built; install it, and `paddock approve` builds and scans it", from)
	}
	return candidate.Scan(ctx)
}

// presentFindings shows every alarm, and some of the notes.
func (a *app) presentFindings(findings scan.Findings, notes int) {
	for _, finding := range findings {
		if finding.Level != scan.Alarm {
			if notes--; notes < 0 {
				continue
			}
		}
		a.say("    %s", plain.Line(finding.String()))
	}
	if notes < 0 {
		a.say("    and %s, which `paddock scan` lists", plural(-notes, "more note"))
	}
}

func tally(findings scan.Findings) string {
	if len(findings) == 0 {
		return "nothing found"
	}
	alarms := len(findings.Alarms())
	return plural(alarms, "alarm") + ", " + plural(len(findings)-alarms, "note")
}
