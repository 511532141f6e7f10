// Package plugintest is the test that a plugin's CI runs: throw-away state, the real
// sandbox, and the manifest's own tests. It is safe on a stranger's plugin.
//
// Start with [Run].
package plugintest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"paddock/capability"
	"paddock/manifest/tree"
	"paddock/supervisor/ops"
	"paddock/supervisor/session"
	"paddock/supervisor/store"
)

// Options say what the plugin under test is given.
type Options struct {
	Version   string
	Workspace string // instead of a copy of the package's testdata
	// Allow grants what could reach beyond the test: network, outside paths, the person's desktop and agents.
	Allow    capability.Set
	Settings map[string]string
	Secrets  map[string]string
	// RealState is the person's own state folder, whose catalogs and trusted keys count. The plugin must not see it either.
	RealState string
}

// A test is one run of [Run].
type test struct {
	Options
	report *Report
	state  *ops.State
	plugin *ops.Plugin

	mu       sync.Mutex
	refusals []store.Refusal // in the order that they happened
}

// Run tests the plugin at source. An error means that it could not be tested
// at all; what it did wrong is in the report.
func Run(ctx context.Context, source string, options Options) (*Report, error) {
	dir, err := os.MkdirTemp("", "paddock-test-")
	if err != nil {
		return nil, err
	}
	defer tree.Remove(dir) //nolint:errcheck // it is in the system's temporary folder
	t := &test{Options: options, report: &Report{Plugin: filepath.Base(source), Checks: []Check{}}}
	if t.state, err = ops.Open(ctx, filepath.Join(dir, "state"), session.Survey); err != nil {
		return nil, err
	}
	defer t.state.Close()
	t.state.Real, t.state.Throwaway = options.RealState, true

	if t.check("install", func() error { return t.install(ctx, source) }) && t.build(ctx) && t.start(ctx) {
		if err := t.callTools(ctx, filepath.Join(dir, "workspace")); err != nil {
			return nil, err
		}
	}
	if t.plugin != nil {
		t.checkAccess()
	}
	return t.report, ctx.Err()
}

// check runs one step, and reports whether it passed.
func (t *test) check(name string, step func() error) bool {
	began := time.Now()
	err := step()
	check := Check{Name: name, Result: Passed, Seconds: time.Since(began).Seconds()}
	if err != nil {
		check.Result, check.Detail = Failed, err.Error()
	}
	if errors.As(err, new(skip)) {
		check.Result = Skipped
	}
	if t.plugin != nil {
		check.Detail = t.state.Log(t.plugin.Name).Mask(check.Detail)
	}
	t.report.Checks = append(t.report.Checks, check)
	return err == nil
}

func (t *test) install(ctx context.Context, source string) (err error) {
	if t.plugin, err = t.state.Install(ctx, source, ops.InstallOptions{Settings: t.Settings}); err != nil {
		return err
	}
	t.report.Plugin, t.report.Version = t.plugin.Name, t.plugin.Manifest.Version
	for key, value := range t.Secrets {
		if err := t.state.SetSecret(ctx, t.plugin.Name, key, []byte(value), false); err != nil {
			return err
		}
	}
	configured, err := t.state.Newest(ctx, t.plugin.Name)
	if err != nil {
		return err
	}
	var missing error
	for _, setting := range configured.MissingSettings() {
		missing = errors.Join(missing, fmt.Errorf("the required setting %s has no value; pass --set %[1]s=VALUE, or --secret-env %[1]s=VAR for a secret", setting.Key))
	}
	return missing
}

// build reaches the person's package registries, and other hosts only if they are allowed.
func (t *test) build(ctx context.Context) bool {
	build, err := t.state.PlanBuild(ctx, t.plugin.Name)
	if build == nil && err == nil {
		return true
	}
	return t.check("build", func() error {
		if err != nil {
			return err
		}
		for _, host := range build.Beyond {
			if !t.Allow.Has(capability.Net(host)) && !t.Allow.CoversHost(host) {
				return fmt.Errorf("its build reaches more than your package registries; pass --allow net:%s", host)
			}
		}
		_, err := build.Run(ctx, ops.BuildOptions{})
		return err
	})
}

// start approves the plugin, which starts each child once, and checks what they offer.
func (t *test) start(ctx context.Context) bool {
	review, err := t.state.Review(ctx, t.plugin.Name, store.Everywhere)
	var trial *ops.Trial
	if err == nil {
		trial, err = review.Try(ctx, t.granted())
	}
	if trial == nil {
		return t.check("start", func() error { return err })
	}
	t.plugin = trial.Plugin
	for _, survey := range trial.Surveys {
		t.refusals = append(t.refusals, survey.Refusals...)
		title := t.plugin.Title(survey.Child.Name)
		if t.check("start "+title, func() error { return t.excuse(survey.Err, survey.Child, survey.Refusals) }) {
			t.check(fmt.Sprintf("definitions of %s (%d)", title, len(survey.Changes)), func() error { return checkDefinitions(survey) })
		}
	}
	if len(trial.Surveys) == 0 {
		t.check("start", func() error {
			return skip("nothing of it can be started, since it offers no tools; does it ask for agents:tools?")
		})
	}
	if err := trial.Accept(ctx); err != nil {
		return t.check("approve", func() error { return err })
	}
	return true
}

func checkDefinitions(survey ops.Survey) (err error) {
	for _, problem := range survey.Offer.Problems() {
		if problem.Withheld {
			err = errors.Join(err, errors.New(problem.String()))
		}
	}
	for _, alarm := range survey.Findings().Alarms() {
		err = errors.Join(err, errors.New(alarm.String()))
	}
	return err
}

// granted returns what the plugin asks for that stays within the test, and what the person allowed.
func (t *test) granted() capability.Set {
	contained := capability.Set{
		capability.AgentsTools, capability.ReadWorkspace, capability.WriteData, capability.GraphRead, capability.GraphWrite,
	}
	if t.Workspace == "" {
		contained = append(contained, capability.WriteWorkspace) // it is a copy
	}
	safe := slices.DeleteFunc(slices.Clone(t.plugin.Manifest.Allow), func(c capability.Capability) bool {
		_, isProgram := c.Program()
		return !isProgram && !contained.Has(c)
	})
	return safe.With(t.Allow...)
}

// callTools runs the manifest's tests. copyTo is where a workspace may be made.
func (t *test) callTools(ctx context.Context, copyTo string) error {
	if len(t.plugin.Manifest.Tests) == 0 {
		return nil
	}
	workspace := t.Workspace
	if workspace == "" {
		if err := t.copyTestdata(copyTo); err != nil {
			return fmt.Errorf("cannot copy its testdata: %w", err)
		}
		workspace = copyTo
	}
	s, err := session.Open(ctx, t.state, session.Options{Version: t.Version, Workspace: workspace, Log: func(string) {}, Refused: t.refused})
	if err != nil {
		return err
	}
	defer s.Close()
	for i, declared := range t.plugin.Manifest.Tests {
		var output string
		t.check(testName(i, declared), func() (err error) {
			output, err = t.call(ctx, s, declared)
			return err
		})
		t.report.Checks[len(t.report.Checks)-1].Output = clip(t.state.Log(t.plugin.Name).Mask(output), quoteLimit)
	}
	return nil
}

func (t *test) copyTestdata(to string) error {
	testdata := filepath.Join(t.plugin.Dir, "testdata")
	if info, err := os.Stat(testdata); t.plugin.Dir == "" || err != nil || !info.IsDir() {
		return os.Mkdir(to, 0o700)
	}
	return os.CopyFS(to, os.DirFS(testdata))
}
