package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/capability"
	"paddock/manifest/plain"
	"paddock/mcpbridge"
	"paddock/supervisor/offer"
	"paddock/supervisor/ops"
	"paddock/supervisor/ops/source"
	"paddock/supervisor/store"
)

// answers are what flags have decided in advance. Any of them also accepts the tools.
type answers struct {
	all   bool
	grant capability.Set
	yes   bool

	build     ops.BuildOptions
	wholeDiff bool
}

func (given answers) unattended() bool { return given.all || given.yes || len(given.grant) > 0 }

// onlyYes is how updates are taken with nobody watching, so it accepts no alarm.
func (given answers) onlyYes() bool { return given.yes && !given.all && len(given.grant) == 0 }

func (a *app) approveCommand() *cobra.Command {
	var given answers
	var grants []string
	command := &cobra.Command{
		Use:   "approve NAME [--all | --grant CAP...]",
		Short: "Decide what a plugin may do, and accept its tools",
		Long: "Approval has two steps. First you grant or refuse each capability. Then the plugin starts once,\n" +
			"confined, in an empty workspace, and you accept what it offers. After an update only what changed is shown.",
		Args: func(command *cobra.Command, args []string) error {
			if len(grants) > 0 && len(args) > 0 {
				return nil // the rest are further capabilities
			}
			return takes("NAME")(command, args)
		},
		RunE: a.withState(func(ctx context.Context, args []string) (err error) {
			if given.grant, err = capabilities(append(grants, args[1:]...)); err != nil {
				return err
			}
			if given.build.Hosts, err = ops.ParseHosts(given.build.Hosts); err != nil {
				return usageError{err}
			}
			workspace, err := a.scope()
			if err != nil {
				return err
			}
			return a.approve(ctx, args[0], workspace, given)
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&given.all, "all", false, "grant every capability, and accept the tools")
	flags.StringArrayVar(&grants, "grant", nil, "grant `CAP`, refuse the others, and accept the tools; repeatable")
	flags.BoolVarP(&given.yes, "yes", "y", false, "accept new code and definitions that need no new capability")
	flags.StringArrayVar(&given.build.Hosts, "build-host", nil, "let its build reach `HOST` too; repeatable")
	flags.BoolVar(&given.wholeDiff, "diff", false, "show every line that an update changes")
	command.MarkFlagsMutuallyExclusive("all", "grant")
	return a.onPlugin(a.scoped(command))
}

func (a *app) approve(ctx context.Context, name, workspace string, given answers) error {
	if unchanged, err := a.build(ctx, name, given); err != nil {
		return err
	} else if p, err := a.state.Plugin(ctx, name, workspace); unchanged && err == nil && p.Approved {
		return a.reportPlugin(ctx, name, workspace)
	}
	if err := a.askMissingSettings(ctx, name); err != nil {
		return err
	}
	review, err := a.state.Review(ctx, name, workspace)
	if err != nil {
		return err
	}
	a.introduce(review)
	if err := a.presentUpdate(ctx, name, given.wholeDiff); err != nil {
		return err
	}
	if err := a.refuseNewAlarms(ctx, review, given); err != nil {
		return err
	}
	granted, err := a.decide(ctx, review, given)
	if err == nil && review.AskHosts {
		granted, err = a.askHosts(ctx, review.Plugin, given, granted)
	}
	if err != nil {
		return err
	}
	// With no question to answer, this is the person's only chance to keep new code from running.
	if len(review.Questions) == 0 && review.Plugin.Record.Pending != nil {
		if err := a.agree(ctx, given, name, "Start it once, confined, to see what it offers?"); err != nil {
			return err
		}
	}
	return a.tryAndAccept(ctx, review, granted, given)
}

// tryAndAccept is the second step of an approval.
func (a *app) tryAndAccept(ctx context.Context, review *ops.Review, granted capability.Set, given answers) error {
	name, workspace := review.Plugin.Name, review.Plugin.Workspace
	trial, err := review.Try(ctx, granted)
	if trial != nil {
		a.adviseOnFailures(trial.Plugin, trial.Surveys)
	}
	if err != nil {
		return err
	}
	a.presentOffers(trial.Plugin, trial.Surveys)
	if alarms := a.presentDefinitionAlarms(trial.Surveys); alarms > 0 && given.onlyYes() {
		return fmt.Errorf("%s was not approved, because --yes does not accept %s; read them, then run `%s`", name, plural(alarms, "alarm"), a.approveLine(name))
	}
	if err := a.agree(ctx, given, name, "Approve "+name+"?"); err != nil {
		return err
	}
	if err := trial.Accept(ctx); err != nil {
		return err
	}
	a.say("Approved %s%s.", name, forWorkspace(workspace))
	a.remindIfUnserved(ctx, name, workspace)
	return a.reportPlugin(ctx, name, workspace)
}

func forWorkspace(workspace string) string {
	if workspace == store.Everywhere {
		return ""
	}
	return " for " + workspace
}

func (a *app) agree(ctx context.Context, given answers, name, question string) error {
	return a.goAhead(ctx, given.unattended(), question, fmt.Errorf("%s was not approved; to look again, run `%s`", name, a.approveLine(name)))
}

func (a *app) introduce(review *ops.Review) {
	p := review.Plugin
	a.say("\n%s", strings.TrimSpace(p.Name+" "+p.Manifest.Version))
	var rows [][]string
	if p.Manifest.Description != "" {
		rows = append(rows, []string{"says", p.Manifest.Description})
	}
	if p.Version.Source != "" {
		rows = append(rows, []string{"from", source.Shown(p.Version.Source)})
	}
	if before := review.Before; p.Pinned() && before != nil && before.Pinned() && before.Version.Hash != p.Version.Hash {
		rows = append(rows, []string{"code", shortHash(p.Version.Hash) + ", in place of " + shortHash(before.Version.Hash)})
	} else if p.Pinned() {
		rows = append(rows, []string{"code", shortHash(p.Version.Hash)})
	}
	if p.Version.SourceHash() != "" {
		rows = append(rows, []string{"signature", a.state.Signature(p.Version).String()})
	}
	for _, server := range p.Manifest.Servers {
		rows = append(rows, []string{"runs", ops.ShellLine(server.CommandLine()...)})
	}
	a.table("  ", rows)
	for _, note := range review.Notes {
		a.say("  It %s.", plain.Line(note))
	}
}

// decide puts each question, and returns what was granted.
func (a *app) decide(ctx context.Context, review *ops.Review, given answers) (capability.Set, error) {
	granted := given.grant
	asking := !given.all && len(given.grant) == 0
	if asking && !a.interactive() && slices.ContainsFunc(review.Questions, func(q ops.Question) bool { return !q.Refused }) {
		for _, q := range review.Questions {
			a.pose(review.Plugin, q)
			a.say("  needs %s", q.Capability)
		}
		return nil, fmt.Errorf("there is no terminal to ask on; pass --all to grant all of these, or --grant CAP for each one")
	}
	for _, q := range review.Questions {
		a.pose(review.Plugin, q)
		grant := given.all || given.grant.Has(q.Capability)
		switch {
		case asking && a.interactive() && (!given.yes || !q.Refused):
			var err error
			if grant, err = a.confirm(ctx, "  Grant "+string(q.Capability)+"?", "--all"); err != nil {
				return nil, err
			}
		case grant:
			a.say("  granted %s", q.Capability)
		default:
			a.say("  refused %s", q.Capability)
		}
		if grant {
			granted = granted.With(q.Capability)
		}
	}
	return granted, nil
}

func (a *app) pose(p *ops.Plugin, q ops.Question) {
	a.say("\n%s", sentence(p.Name, q.Sentence))
	for _, detail := range q.Details {
		a.say("  - %s", plain.Line(detail))
	}
}

// sentence puts a plugin's name before what it can do.
func sentence(name, predicate string) string {
	if rest, ok := strings.CutPrefix(predicate, "its "); ok {
		return name + "'s " + rest
	}
	return name + " " + predicate
}

// adviseOnFailures tells what the sandbox refused to the children that did not start.
func (a *app) adviseOnFailures(p *ops.Plugin, surveys []ops.Survey) {
	for _, survey := range surveys {
		for _, refusal := range survey.Refusals {
			if survey.Err != nil {
				a.warn("%s was refused %s", p.Title(survey.Child.Name), ops.Advice(p, refusal))
			}
		}
	}
}

// presentOffers shows, in full, the words that agents will newly read.
func (a *app) presentOffers(p *ops.Plugin, surveys []ops.Survey) {
	if len(surveys) == 0 {
		a.say("\nWith these grants, %s offers your agents nothing.", p.Name)
	}
	for _, survey := range surveys {
		title := p.Title(survey.Child.Name)
		switch {
		case survey.Err != nil:
			a.warn("%s stays off until it is approved again, because it %s", title, survey.Err)
		case len(survey.Changes) == 0:
			a.say("\n%s offers nothing new.", title)
		default:
			a.say("\n%s offers:", title)
			a.presentChanges(survey.Changes)
		}
		for _, problem := range survey.Offer.Problems() {
			a.warn("%s: %s", title, problem)
		}
	}
	a.say("")
}

func (a *app) presentChanges(changes []offer.Change) {
	for _, change := range changes {
		if change.How == offer.Added {
			a.say("  %s", plain.Line(change.String()))
		} else {
			a.say("  %s (%s)", plain.Line(change.String()), change.How)
		}
		before, after := wording(change.Before), wording(change.After)
		switch {
		case change.How == offer.Changed && before == after: // the change is in its schema
			a.say("%s\n%s", indented("    - ", string(change.Before)), indented("    + ", string(change.After)))
		case change.How == offer.Changed:
			a.say("%s\n%s", indented("    - ", before), indented("    + ", after))
		case after != "":
			a.say("%s", indented("    | ", after))
		}
	}
}

// wording returns a definition's description, or the text of instructions.
func wording(definition json.RawMessage) (text string) {
	if definition != nil && json.Unmarshal(definition, &text) != nil {
		_, text, _ = mcpbridge.Describe(definition)
	}
	return text
}
