package cli

import (
	"context"
	"fmt"
	"strings"

	"paddock/manifest/plain"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

// answerBuild builds the plugin once the person agrees.
func (a *app) answerBuild(ctx context.Context, build *ops.Build, at project.Place, given answers) error {
	name := build.Plugin.Name
	// Whoever types a command has agreed to what it installs.
	if typed := build.Plugin.Version.Source == ""; !typed || given.details || !a.interactive() && !given.unattended() {
		if err := a.agreeToBuild(ctx, build, given); err != nil {
			return err
		}
	}
	a.say("Building %s in the sandbox...", name)
	p, err := a.runBuild(ctx, build, given.build)
	if err != nil {
		return err
	}
	if p.Record.Pending == nil {
		a.say("%s is up to date.", name)
		if here, err := a.state.Plugin(ctx, name, at); err != nil || !here.Approved {
			return err
		}
		return errUpToDate
	}
	a.say("Built %s (%s).", strings.Join(append([]string{name}, p.Version.Build.Packages...), ", with "), shortHash(p.Version.Hash))
	findings, err := ops.Scan(ctx, p)
	if err == nil {
		a.say("  Its scan: %s.", tally(findings))
		a.presentFindings(findings, map[bool]int{true: findingsShown}[given.details])
	}
	return err
}

func (a *app) runBuild(ctx context.Context, build *ops.Build, options ops.BuildOptions) (p *plugin.Plugin, err error) {
	a.withProgress(func(report func(name, step string)) {
		options.Progress = func(step string) { report(build.Plugin.Name, step) }
		p, err = build.Run(ctx, options)
	})
	return p, err
}

// agreeToBuild lets --yes, which grants nothing, answer only for the person's own registries.
func (a *app) agreeToBuild(ctx context.Context, build *ops.Build, given answers) error {
	a.say("\n%s must be built first. Paddock will:", build.Plugin.Name)
	for _, step := range build.Steps {
		a.say("  - %s", plain.Line(step))
	}
	a.say("That runs the packages' own code in the sandbox, with no workspace. It can reach %s.", strings.Join(append(build.Hosts, given.build.Hosts...), ", "))
	if len(build.Paths) > 0 {
		a.say("It reads %s.", strings.Join(build.Paths, ", "))
	}
	flag := "--yes"
	if build.AsksForHosts() {
		flag, given.yes = "--all", false
	}
	if given.unattended() {
		return nil
	}
	agreed, err := a.confirm(ctx, "Build it?", flag)
	if name := build.Plugin.Name; err == nil && !agreed {
		return fmt.Errorf("%s was not built; to look again, run `%s`", name, a.approveLine(name))
	}
	return err
}
