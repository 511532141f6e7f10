// Package plugintest is the test that a plugin's CI runs: throw-away state, the real
// sandbox, and the manifest's own tests. It is safe on a stranger's plugin.
//
// Start with [Run].
package plugintest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/tree"
	"paddock/supervisor/definitions"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/session"
	"paddock/supervisor/state"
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
	// Update writes the definitions to the source's [DefinitionsFile], and does not compare them with it.
	Update bool
	// RealState is the person's own state folder, whose catalogs and trusted keys count. The plugin must not see it either.
	RealState string
}

// A test is one run of [Run].
type test struct {
	Options
	source   string
	report   *Report
	state    *state.State
	plugin   *plugin.Plugin
	canned   canned
	mocked   capability.Set // the hosts that canned answers for
	started  bool           // something of the plugin has run
	uncalled []string       // the tools that no test has called so far

	mu       sync.Mutex
	refusals []store.Refusal // in the order that they happened
}

// Run tests the plugin at source. An error means that it could not be tested
// at all; what it did wrong is in the report.
func Run(ctx context.Context, source string, options Options) (*Report, error) {
	if options.Update {
		if err := checkUpdatable(source); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp("", "paddock-test-")
	if err != nil {
		return nil, err
	}
	defer tree.Remove(dir) //nolint:errcheck // it is in the system's temporary folder
	t := &test{Options: options, source: source, report: &Report{Plugin: filepath.Base(source), Checks: []Check{}}}
	if t.state, err = state.Open(ctx, filepath.Join(dir, "state")); err != nil {
		return nil, err
	}
	defer t.state.Close()
	t.state.Real, t.state.Throwaway = options.RealState, true

	if t.check("install", func() error { return t.install(ctx, source) }) {
		at, err := t.workspace(filepath.Join(dir, "workspace"))
		if err == nil && t.approve(ctx, at) {
			err = t.runTests(ctx, at.Workspace)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := t.canned.takeUnanswered(); err != nil {
		t.check("requests", func() error { return err })
	}
	if t.started {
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

// noteOutput adds to the latest check.
func (t *test) noteOutput(output string) {
	t.report.Checks[len(t.report.Checks)-1].Output = clip(t.state.Log(t.plugin.Name).Mask(output), quoteLimit)
}

func (t *test) install(ctx context.Context, source string) (err error) {
	if t.plugin, err = ops.Install(ctx, t.state, source, ops.InstallOptions{Settings: t.Settings}); err != nil {
		return err
	}
	t.report.Plugin, t.report.Version = t.plugin.Name, t.plugin.Manifest.Version
	if err := t.mockHosts(); err != nil {
		return err
	}
	secrets := map[string]string{}
	for _, setting := range t.plugin.MissingSettings() {
		if setting.Type == manifest.TypeSecret && len(t.Allow.Hosts()) == 0 && !t.Allow.Has(capability.NetAny) {
			secrets[setting.Key] = "made-up-" + rand.Text() // no real host will see it
		}
	}
	maps.Copy(secrets, t.Secrets)
	for key, value := range secrets {
		if err := ops.SetSecret(ctx, t.state, t.plugin.Name, key, []byte(value), false); err != nil {
			return err
		}
	}
	configured, err := t.state.Newest(ctx, t.plugin.Name, project.Place{})
	if err != nil {
		return err
	}
	var missing error
	for _, setting := range configured.MissingSettings() {
		missing = errors.Join(missing, fmt.Errorf("the required setting %s has no value; pass --set %[1]s=VALUE, or --secret-env %[1]s=VAR for a secret", setting.Key))
	}
	return missing
}

// approve builds the plugin, starts each child once, and checks what they offer. It reports whether tools can be called.
func (t *test) approve(ctx context.Context, at project.Place) bool {
	errChecked, stage := errors.New("a check has said why"), "start"
	err := ops.Approve(ctx, t.state, ops.Request{Name: t.plugin.Name, Here: at}, func(step ops.Step) error {
		switch step := step.(type) {
		case *ops.Build:
			if !t.check("build", func() error { return t.build(ctx, step) }) {
				return errChecked
			}
		case *ops.Review:
			step.Granted = t.granted()
		case *ops.Trial:
			t.checkStarts(step)
			step.Failure, stage = nil, "approve" // the children that did start are still tested
		}
		return nil
	})
	if err != nil && !errors.Is(err, errChecked) {
		t.check(stage, func() error { return err })
	}
	return err == nil
}

// build reaches the person's package registries, and other hosts only if they are allowed.
func (t *test) build(ctx context.Context, build *ops.Build) error {
	for _, host := range build.Beyond {
		if !t.Allow.Has(capability.Net(host)) && !t.Allow.CoversHost(host) {
			return fmt.Errorf("its build reaches more than your package registries; pass --allow net:%s", host)
		}
	}
	_, err := build.Run(ctx, ops.BuildOptions{})
	return err
}

func (t *test) checkStarts(trial *ops.Trial) {
	t.plugin = trial.Plugin
	if missing := ops.MissingScripts(t.plugin); missing != nil {
		t.check("scripts", func() error { return missing })
	}
	for _, listing := range trial.Listings {
		t.refusals = append(t.refusals, listing.Refusals...)
		t.started = t.started || listing.Child.Lists
		for _, tool := range listing.Definitions.Tools {
			t.uncalled = append(t.uncalled, definitions.Name(tool))
		}
		title := t.plugin.Title(listing.Child.Name)
		if t.check("start "+title, func() error { return t.excuse(listing.Err, listing.Child, listing.Refusals) }) {
			t.check(fmt.Sprintf("definitions of %s (%d)", title, len(listing.Changes)), func() error { return checkDefinitions(listing) })
		}
	}
	t.checkRecorded(trial.Listings)
	if len(trial.Listings) == 0 && len(t.plugin.Manifest.Tests) == 0 {
		t.check("start", func() error {
			return skip("nothing of it can be started, since it offers no tools; ask for agents:tools, or add a test that sends an event")
		})
	}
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
	return safe.With(t.Allow...).With(t.mocked...)
}

// runTests runs the manifest's tests.
func (t *test) runTests(ctx context.Context, workspace string) error {
	if len(t.plugin.Manifest.Tests)+len(t.plugin.Manifest.On) == 0 {
		return nil
	}
	s, err := session.Open(ctx, t.state, session.Options{Version: t.Version, Workspace: workspace, Log: func(string) {}, Refused: t.refused})
	if err != nil {
		return err
	}
	defer s.Close()
	for i, declared := range t.plugin.Manifest.Tests {
		var output string
		t.started = true
		t.canned.begin(i)
		t.check(testName(i, declared), func() (err error) {
			if declared.Event != "" {
				err = t.send(ctx, s, declared)
			} else {
				output, err = t.call(ctx, s, declared)
			}
			if errors.As(err, new(skip)) {
				return err
			}
			return errors.Join(t.canned.takeUnanswered(), cmp.Or(err, t.canned.unused()))
		})
		t.noteOutput(output)
	}
	t.checkMainTakesEvents(ctx, s)
	return nil
}

// workspace returns the one that was named, or else makes a copy of the package's testdata.
func (t *test) workspace(copyTo string) (_ project.Place, err error) {
	testdata := filepath.Join(t.plugin.Dir, "testdata")
	switch info, missing := os.Stat(testdata); {
	case t.Workspace != "":
		return state.NamedPlace(t.Workspace)
	case t.plugin.Dir == "" || missing != nil || !info.IsDir():
		err = os.Mkdir(copyTo, 0o700)
	default:
		err = os.CopyFS(copyTo, os.DirFS(testdata))
	}
	if err != nil {
		return project.Place{}, fmt.Errorf("cannot copy its testdata: %w", err)
	}
	return state.NamedPlace(copyTo)
}
