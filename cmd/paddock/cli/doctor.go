package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"paddock/sandbox"
	"paddock/supervisor/backend/desktop"
	"paddock/supervisor/ops/importer"
	"paddock/supervisor/state"
)

func (a *app) doctorCommand() *cobra.Command {
	var forget bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check that the sandbox works on this machine",
		Long: `Try each of the sandbox's protections on this machine, and check that the installed packages are
undamaged. Also list the servers that your harnesses still run outside Paddock, and save this
terminal's proxy and certificate variables for your harnesses.`,
		Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			report := examination{Report: sandbox.Examine(command.Context()), Missing: desktop.Missing()}
			if policy := state.Policy(); policy.File != "" {
				report.Checks = append(report.Checks, checkOf("this machine's policy can be read", policy.Problem, false))
			}
			report.Checks = append(report.Checks, a.checkPackages(command.Context())...)
			if a.state != nil {
				if forget {
					if err := a.state.ForgetNetwork(); err != nil {
						return err
					}
				}
				a.syncNetwork(command)
				report.Proxies = a.state.SavedProxies()
			}
			report.Checks = append(report.Checks, a.checkFolders(command.Context())...)
			harnesses, outside := a.checkHarnesses()
			report.Checks, report.Outside = append(report.Checks, harnesses), outside
			if err := a.report(report, func() { a.showExamination(report) }); err != nil || report.Safe() {
				return err
			}
			return errReported
		},
	}
	command.Flags().BoolVar(&forget, "forget-network", false, "replace the saved proxy and certificate variables with this terminal's")
	return command
}

// checkFolders tries the folder that doctor is run in, unless that is too wide to be a workspace, and the state.
func (a *app) checkFolders(ctx context.Context) (checks []sandbox.Check) {
	if sandbox.Available() != nil {
		return nil
	}
	if workspace, err := state.NamedWorkspace("."); err == nil && !state.HoldsHome(workspace) {
		checks = append(checks, sandbox.ExamineFolder(ctx, "this workspace", workspace))
	}
	if a.state != nil {
		checks = append(checks, sandbox.ExamineFolder(ctx, "Paddock's state", a.state.Dir))
	}
	return checks
}

// checkPackages leaves a machine that has no state without one.
func (a *app) checkPackages(ctx context.Context) []sandbox.Check {
	dir, err := a.stateDir()
	if _, missing := os.Stat(dir); err != nil || os.IsNotExist(missing) {
		return nil
	}
	var damage, gone error
	if damage = a.open(ctx); damage == nil {
		defer a.state.Close()
		damage, gone = a.state.CheckPackages(ctx), a.state.CheckAllPrograms(ctx)
	}
	return []sandbox.Check{
		checkOf("every installed package still has its hash", damage, false),
		checkOf("every approved program is still there", gone, true),
	}
}

func checkOf(promise string, problem error, optional bool) sandbox.Check {
	check := sandbox.Check{Promise: promise, Holds: problem == nil, Optional: optional}
	if problem != nil {
		check.Detail = problem.Error()
	}
	return check
}

// An examination is what doctor finds.
type examination struct {
	sandbox.Report
	Missing []desktop.Helper `json:"missing_programs"`
	Proxies []string         `json:"saved_proxies,omitempty"`
	Outside []importer.Kept  `json:"servers_outside,omitempty"`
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
	if len(report.Proxies) > 0 {
		a.say("When a harness passes no proxy, Paddock uses %s. If you no longer use that, run `paddock doctor --forget-network`.", strings.Join(report.Proxies, " and "))
	}
}

func (a *app) showMissing(helpers []desktop.Helper) {
	if len(helpers) > 0 {
		a.say("Programs that some host calls need, and that are not installed:")
	}
	for _, helper := range helpers {
		a.say("  no    %s, for %s; install the package %s", helper.Program, helper.For, helper.Package)
	}
}
