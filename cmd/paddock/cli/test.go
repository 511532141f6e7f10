package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"paddock/manifest/plain"
	"paddock/supervisor/session/plugintest"
	"paddock/supervisor/state"
)

type testFlags struct {
	allow, settings, secrets  []string
	junit                     string
	learn, update, allowSkips bool
}

func (a *app) testCommand() *cobra.Command {
	var given testFlags
	command := &cobra.Command{
		Use:   "test SOURCE",
		Short: "Run a plugin's tests in the sandbox",
		Long: `Start a plugin in the real sandbox, check its tool definitions, and run the [[tests]] in its
manifest. Your own plugins and settings are not touched. The exit status is 1 if a check fails or is
skipped.

It is safe to test a stranger's plugin. The workspace is a copy of the plugin's testdata/. The
plugin gets no network, no outside path, and nothing that reaches your desktop or agents, unless you
pass --allow. A test that needs one of these is skipped.

A host that has answers in [[tests.http]] needs no --allow, and is never contacted.`,
		Example: "  paddock test .\n  paddock test . --update",
		Args:    takes("SOURCE"),
		RunE:    func(command *cobra.Command, args []string) error { return a.test(command.Context(), args[0], given) },
	}
	flags := command.Flags()
	flags.StringVar(&a.workspace, "workspace", "", "run the tests in `DIR`, not in a copy of testdata/")
	flags.StringArrayVar(&given.allow, "allow", nil, "grant the capability `CAP`; repeatable")
	flags.StringArrayVar(&given.settings, "set", nil, "give a setting, as `KEY=VALUE`; repeatable")
	flags.StringArrayVar(&given.secrets, "secret-env", nil, "give a secret from the environment, as `KEY=VAR`; repeatable")
	flags.StringVar(&given.junit, "junit", "", "also write the report to `FILE` as JUnit XML")
	flags.BoolVar(&given.learn, "learn", false, "print the [allow] lines that the tests need, without granting them")
	flags.BoolVar(&given.update, "update", false, "write the tool definitions to "+plugintest.DefinitionsFile+", which later runs must match")
	flags.BoolVar(&given.allowSkips, "allow-skips", false, "succeed even if a test is skipped")
	return command
}

func (a *app) test(ctx context.Context, source string, given testFlags) error {
	options, err := a.testOptions(given)
	if err != nil {
		return err
	}
	report, err := plugintest.Run(ctx, source, options)
	if err != nil {
		return err
	}
	if err := a.report(report, func() { a.showTestReport(report, given) }); err != nil {
		return err
	}
	if given.junit != "" {
		var document bytes.Buffer
		if err := report.WriteJUnit(&document); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(given.junit), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(given.junit, document.Bytes(), 0o666); err != nil {
			return err
		}
	}
	if report.Count(plugintest.Failed) > 0 || report.Count(plugintest.Skipped) > 0 && !given.allowSkips {
		return errReported
	}
	return nil
}

func (a *app) testOptions(given testFlags) (options plugintest.Options, err error) {
	options.Version, options.Update = version(), given.update
	options.RealState, _ = a.stateDir() // without one there is nothing to hide
	if err := state.Check(options.RealState); err != nil {
		return options, err // its catalogs would be read, and their dates saved
	}
	if options.Allow, err = capabilities(given.allow); err != nil {
		return options, err
	}
	if options.Settings, err = pairs("set", given.settings); err != nil {
		return options, err
	}
	if options.Secrets, err = pairs("secret-env", given.secrets); err != nil {
		return options, err
	}
	for key, variable := range options.Secrets {
		if options.Secrets[key] = os.Getenv(variable); options.Secrets[key] == "" {
			return options, fmt.Errorf("the variable that --secret-env names for %s is not set; export it", key)
		}
	}
	if a.workspace != "" {
		options.Workspace, err = state.NamedWorkspace(a.workspace)
	}
	return options, err
}

func (a *app) showTestReport(report *plugintest.Report, given testFlags) {
	marks := map[plugintest.Result]string{plugintest.Passed: "ok  ", plugintest.Failed: "FAIL", plugintest.Skipped: "skip"}
	a.say("%s", strings.TrimSpace(report.Plugin+" "+report.Version))
	for _, check := range report.Checks {
		a.say("  %s  %s", marks[check.Result], plain.Line(check.Name))
		if check.Detail != "" {
			a.say("%s", indented("        ", check.Detail))
		} else if check.Output != "" {
			a.say("        → %s", gist(check.Output))
		}
	}
	a.say("%d passed, %d failed, %d skipped", report.Count(plugintest.Passed), report.Count(plugintest.Failed), report.Count(plugintest.Skipped))
	if report.Count(plugintest.Skipped) > 0 && report.Count(plugintest.Failed) == 0 && !given.allowSkips {
		a.say("A skip fails the run, because part of the plugin was not tried. Give the test what it needs, or pass --allow-skips.")
	}
	switch lines := report.AllowLines(); {
	case given.learn && len(lines) > 0:
		a.say("\n# What the tests needed, along with what the manifest already asks for. Nothing was granted.\n[allow]\n%s", strings.Join(lines, "\n"))
	case given.learn && report.Count(plugintest.Failed) > 0:
		a.say("\n# Nothing was refused that [allow] could add. Mend what failed, and run --learn again.")
	case given.learn:
		a.say("\n# The tests needed nothing that [allow] could add.")
	case len(lines) > 0:
		a.say("Run it again with --learn to see the [allow] lines that it needs.")
	}
}
