package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/capability"
	"paddock/manifest/plain"
	"paddock/mcpbridge"
	"paddock/supervisor/definitions"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
	"paddock/supervisor/state"
)

// answers are what flags have decided in advance. Any of them also accepts the tools.
type answers struct {
	all   bool
	grant capability.Set
	yes   bool

	build     ops.BuildOptions
	wholeDiff bool
	// details shows each definition in full and, at a terminal, asks about each capability.
	details bool
}

func (given answers) unattended() bool { return given.all || given.yes || len(given.grant) > 0 }

// onlyYes is how updates are taken with nobody watching, so it accepts no alarm.
func (given answers) onlyYes() bool { return given.yes && !given.all && len(given.grant) == 0 }

func (a *app) approveCommand() *cobra.Command {
	var given answers
	var grants []string
	command := &cobra.Command{
		Use:   "approve [NAME] [--all | --grant CAP...]",
		Short: "Approve a plugin, or answer the requests that wait",
		Long: `Show what a plugin asks for, so that you can grant all of it or choose. Paddock then starts the
plugin once in the sandbox, to list its tools. It asks you again only if a tool's definition has
changed or raises an alarm.

If the plugin has requests that wait, Paddock asks about those instead. A request is a question that
your harness could not show during a call. Without NAME, Paddock asks about every plugin's requests.`,
		Example: "  paddock approve notes\n  paddock approve notes --all\n  paddock approve",
		Args: func(command *cobra.Command, args []string) error {
			if len(grants) > 0 && len(args) > 0 {
				return nil // the rest are further capabilities
			}
			if len(args) == 0 && !given.unattended() && len(grants) == 0 {
				return nil
			}
			return takes("NAME")(command, args)
		},
		RunE: a.withState(func(ctx context.Context, args []string) (err error) {
			if len(args) == 0 {
				return a.answerAllRequests(ctx)
			}
			if given.grant, err = capabilities(append(grants, args[1:]...)); err != nil {
				return err
			}
			if given.build.Hosts, err = ops.ParseHosts(given.build.Hosts); err != nil {
				return usageError{err}
			}
			at, err := a.scope()
			if err != nil {
				return err
			}
			if done, err := a.answerRequestsFirst(ctx, args[0], at, given); done || err != nil {
				return err
			}
			return a.approve(ctx, args[0], at, given)
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&given.all, "all", false, "grant every capability, and accept the tools")
	flags.StringArrayVar(&grants, "grant", nil, "grant `CAP`, refuse the others, and accept the tools; repeatable")
	flags.BoolVarP(&given.yes, "yes", "y", false, "accept new code and definitions that need no new capability")
	flags.StringArrayVar(&given.build.Hosts, "build-host", nil, "also let the plugin's build reach `HOST`; repeatable")
	flags.BoolVar(&given.wholeDiff, "diff", false, "show every line that an update changes")
	flags.BoolVar(&given.details, "details", false, "ask about each capability, and show each tool's description")
	command.MarkFlagsMutuallyExclusive("all", "grant")
	return a.onPlugin(a.scoped(command))
}

// errUpToDate ends an approval whose build has changed nothing.
var errUpToDate = errors.New("it is up to date")

func (a *app) approve(ctx context.Context, name string, at project.Place, given answers) error {
	if err := a.askMissingSettings(ctx, name); err != nil {
		return err
	}
	request, agreed := ops.Request{Name: name, For: at, Here: a.state.Here(), Unwatched: given.onlyYes()}, false
	err := ops.Approve(ctx, a.state, request, func(step ops.Step) error {
		switch step := step.(type) {
		case *ops.Build:
			return a.answerBuild(ctx, step, at, given)
		case *ops.Review:
			at, agreed = step.For, step.Before == nil && len(step.Questions) > 0
			return a.answerReview(ctx, step, &given)
		}
		return a.answerTrial(ctx, step.(*ops.Trial), given, agreed)
	})
	if alarmed, ok := errors.AsType[*ops.AlarmError](err); ok {
		if alarmed.InCode {
			a.say("\nNew in its scan:")
			a.presentFindings(alarmed.Alarms, 0)
		}
		return fmt.Errorf("%s was not approved, because --yes does not accept %s; read the scan, then run `%s`",
			name, plural(len(alarmed.Alarms), "new alarm"), a.approveLine(name))
	} else if err == nil {
		a.say("Approved %s%s.", name, forProject(at))
		a.remindIfUnserved(ctx, name, at)
		held, _ := ops.HeldIn(ctx, a.state, name, at) // this is only advice
		for _, place := range held {
			a.say("Its tools differ again in %s; `%s` shows those next.", place.Workspace, a.approveLine(name))
		}
	} else if !errors.Is(err, errUpToDate) {
		return err
	}
	return a.reportPlugin(ctx, name, at)
}

func (a *app) answerReview(ctx context.Context, review *ops.Review, given *answers) (err error) {
	a.introduce(review)
	if err := a.presentUpdate(ctx, review.Name, given.wholeDiff); err != nil {
		return err
	}
	if a.interactive() && !given.all && len(given.grant) == 0 {
		err = a.askReview(ctx, review, given)
	} else {
		review.Granted, err = a.decide(review, *given)
	}
	if err == nil && review.AskHosts {
		review.Granted, err = a.askHosts(ctx, review.Plugin, *given, review.Granted)
	}
	// With no question to answer, this is the person's only chance to keep new code from running.
	if err == nil && len(review.Questions) == 0 && review.IsUpdate() {
		return a.agree(ctx, *given, review.Name, "Start it once in the sandbox, to list its tools?")
	}
	return err
}

// answerTrial shows what the plugin offers. agreed means that the person has just allowed a plugin that is new here,
// which is answer enough unless there is something to read.
func (a *app) answerTrial(ctx context.Context, trial *ops.Trial, given answers, agreed bool) error {
	if err := a.signInIfNeeded(ctx, trial); err != nil {
		return err
	}
	for a.interactive() && !given.unattended() && trial.Failure != nil {
		accepted, err := a.askProposals(ctx, proposalsOf(trial.Plugin.Name, trial.Proposals()))
		if err == nil && len(accepted) == 0 {
			break
		} else if err == nil {
			err = trial.Retry(ctx, accepted.of(trial.Plugin.Name))
		}
		if err != nil {
			return err
		}
	}
	p, findings := trial.Plugin, trial.Findings()
	if a.adviseOnFailures(p, trial.Listings); trial.Failure != nil {
		return trial.Failure
	}
	if here, _ := a.here(); p.Workspace != here.Workspace && p.Workspace != "" {
		a.say("\nIt was started in %s.", p.Workspace)
	}
	alarming := len(findings.Alarms()) > 0
	a.presentOffers(p, trial.Listings, given.details || alarming || trial.IsChange())
	if len(findings) > 0 {
		a.say("The scan of these definitions: %s.", tally(findings))
		a.presentFindings(findings, len(findings))
	}
	if agreed && !alarming && !given.details {
		return nil
	}
	return a.agree(ctx, given, p.Name, "Approve "+p.Name+"?")
}

func forProject(at project.Place) string {
	if at.Workspace == "" {
		return ""
	}
	return " for " + at.Project.String()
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
		if !server.IsRemote() { // a note says where its calls go
			rows = append(rows, []string{"runs", plugin.ShellLine(server.CommandLine()...)})
		}
	}
	a.table("  ", rows)
	for _, note := range review.Notes {
		a.say("  It %s.", plain.Line(note))
	}
}

// decide answers the questions as the flags say, and returns what was granted.
func (a *app) decide(review *ops.Review, given answers) (capability.Set, error) {
	granted := given.grant
	unanswered := !given.all && len(given.grant) == 0 && slices.ContainsFunc(review.Questions, func(q plugin.Question) bool { return !q.Refused })
	for _, q := range review.Questions {
		switch {
		case unanswered:
			a.poseAs("needs", review.Name, q)
		case given.all || given.grant.Has(q.Capability):
			a.poseAs("granted", review.Name, q)
			granted = granted.With(q.Capability)
		default:
			a.poseAs("refused", review.Name, q)
		}
	}
	if unanswered {
		return nil, errors.New("there is no terminal to ask you at; pass --all to grant all of these, or --grant CAP for each one")
	}
	return granted, nil
}

func (a *app) poseAs(answer, name string, q plugin.Question) {
	a.say("%s (%s %s)", sentence(name, q.Sentence), answer, q.Capability)
	a.presentDetails(q)
}

func (a *app) pose(p *plugin.Plugin, q plugin.Question) {
	a.say("%s", sentence(p.Name, q.Sentence))
	a.presentDetails(q)
}

func (a *app) presentDetails(q plugin.Question) {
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
func (a *app) adviseOnFailures(p *plugin.Plugin, listings []ops.Listing) {
	for _, listing := range listings {
		for _, refusal := range listing.Refusals {
			if listing.Err != nil {
				a.warn("%s was refused %s", p.Title(listing.Child.Name), state.Advice(p, refusal))
			}
		}
	}
}

// presentOffers names what agents will newly be offered, or shows its words in full.
func (a *app) presentOffers(p *plugin.Plugin, listings []ops.Listing, inFull bool) {
	if len(listings) == 0 {
		a.say("\nWith these grants, %s offers your agents nothing.", p.Name)
	}
	for _, listing := range listings {
		title := p.Title(listing.Child.Name)
		switch {
		case listing.Err != nil:
			a.warn("%s stays off until it is approved again: %s", title, listing.Err)
		case len(listing.Changes) == 0:
			a.say("\n%s offers nothing new.", title)
		case !inFull:
			a.say("\n%s offers %s", title, strings.Replace(summary(listing.Changes)+".", "….", "…", 1))
		default:
			a.say("\n%s offers:", title)
			a.presentChanges(listing.Changes)
		}
		for _, problem := range listing.Definitions.Problems() {
			a.warn("%s: %s", title, problem)
		}
	}
	for _, part := range p.OffParts() {
		a.say("Off: %s %s.", part.Name, part.Why)
	}
}

// summary counts definitions by their kind, and names the first few after the count of the first kind.
func summary(changes []definitions.Change) string {
	const named = 5
	var kinds, names []string
	counts := map[string]int{}
	for _, change := range changes {
		kind, name, _ := strings.Cut(change.String(), " ")
		if counts[kind]++; counts[kind] == 1 {
			kinds = append(kinds, kind)
		}
		switch {
		case name == "" || kind != kinds[0]:
		case len(names) < named:
			names = append(names, gist(name))
		case len(names) == named:
			names = append(names, "…")
		}
	}
	for i, kind := range kinds {
		if !strings.HasSuffix(kind, "s") {
			kinds[i] = plural(counts[kind], kind)
		}
	}
	text := strings.TrimSuffix(kinds[0]+": "+strings.Join(names, ", "), ": ")
	if len(kinds) > 1 {
		text += "; also " + strings.Join(kinds[1:], ", ")
	}
	return text
}

func (a *app) presentChanges(changes []definitions.Change) {
	for _, change := range changes {
		if change.How == definitions.Added {
			a.say("  %s", plain.Line(change.String()))
		} else {
			a.say("  %s (%s)", plain.Line(change.String()), change.How)
		}
		before, after := wording(change.Before), wording(change.After)
		switch {
		case change.How == definitions.Changed && before == after: // the change is in its schema
			a.say("%s\n%s", indented("    - ", string(change.Before)), indented("    + ", string(change.After)))
		case change.How == definitions.Changed:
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
