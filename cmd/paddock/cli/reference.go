package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"paddock/capability"
	"paddock/sandbox"
	"paddock/supervisor/backend/desktop"
)

func (a *app) capabilitiesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "capabilities",
		Short: "List what a plugin can be allowed to do",
		Args:  takes(),
		RunE: func(*cobra.Command, []string) error {
			return a.report(capability.Table(), func() {
				for _, row := range capability.Table() {
					a.say("%s (API %s)\n  %s.\n  Allows %s.", row.Syntax, row.API, sentence("A plugin", row.Sentence), row.Allows)
				}
			})
		},
	}
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Try each promise of the sandbox on this machine, and hash the installed packages",
		Args:  takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			report := examination{sandbox.Examine(command.Context()), desktop.Missing()}
			report.Checks = append(report.Checks, a.checkPackages(command.Context())...)
			if err := a.report(report, func() { a.showExamination(report) }); err != nil || report.Safe() {
				return err
			}
			return errReported
		},
	}
}

// checkPackages leaves a machine that has no state without one.
func (a *app) checkPackages(ctx context.Context) []sandbox.Check {
	dir, err := a.stateDir()
	if _, missing := os.Stat(dir); err != nil || os.IsNotExist(missing) {
		return nil
	}
	var damage error
	if damage = a.open(ctx); damage == nil {
		defer a.state.Close()
		damage = a.state.CheckPackages(ctx)
	}
	check := sandbox.Check{Promise: "every installed package still has its hash", Holds: damage == nil}
	if damage != nil {
		check.Detail = damage.Error()
	}
	return []sandbox.Check{check}
}

// An examination is what doctor finds.
type examination struct {
	sandbox.Report
	Missing []desktop.Helper `json:"missing_programs"`
}

func (a *app) showExamination(report examination) {
	a.say("Linux %s, Landlock ABI %d", report.Kernel, report.Landlock)
	for _, check := range report.Checks {
		mark := "FAIL"
		if check.Holds {
			mark = "ok  "
		} else if check.Optional {
			mark = "no  "
		}
		a.say("  %s  %s", mark, check.Promise)
		for _, text := range []string{check.Detail, check.Remedy} {
			if text != "" && !check.Holds {
				a.say("%s", indented("        ", text))
			}
		}
	}
	a.showMissing(report.Missing)
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print Paddock's version",
		Args:  takes(),
		RunE: func(*cobra.Command, []string) error {
			facts := map[string]string{"version": version(), "go": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH}
			return a.report(facts, func() { a.say("paddock %s (%s, %s)", facts["version"], facts["go"], facts["platform"]) })
		},
	}
}

// release is set through the linker by .ci/dist.
var release string

// version is the release's, or else the one that the go command stamped on the build, if it did.
func version() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "0.1.0-dev"
}
