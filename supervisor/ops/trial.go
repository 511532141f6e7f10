package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"paddock/capability"
	"paddock/mcpbridge"
	"paddock/sandbox/program"
	"paddock/supervisor/offer"
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

// A Surveyor starts each of some children once, confined, in an empty
// workspace and with a HOME that is thrown away, and reports on each in order.
type Surveyor func(ctx context.Context, s *State, p *Plugin, children []policy.Child) []Survey

// A Survey is what one child offered when it was started, or why it did not.
type Survey struct {
	Child policy.Child
	Offer mcpbridge.Offer
	Err   error
	// Refusals are what the sandbox kept it from doing meanwhile.
	Refusals []store.Refusal
	// Changes is how the offer, with the tools that the manifest declares, differs from the accepted one.
	Changes []offer.Change
	// Alarming are the changes that [State.Resurvey] has left for an approval.
	Alarming []offer.Change
}

// A Trial is the second step of an approval: what the plugin offers when it
// runs with the capabilities that the person chose.
type Trial struct {
	Plugin  *Plugin
	Surveys []Survey

	review  *Review
	answers map[capability.Capability]store.Decision
}

// Try starts the plugin once with granted, which answers every question: the
// rest are refused. It fails if no part of the plugin works.
func (r *Review) Try(ctx context.Context, granted capability.Set) (*Trial, error) {
	p := *r.Plugin
	t := &Trial{Plugin: &p, review: r, answers: map[capability.Capability]store.Decision{}}
	for _, q := range r.Questions {
		t.answers[q.Capability] = store.Refused
	}
	for _, c := range granted {
		decision, err := r.state.prepareGrant(&p, c)
		if err != nil {
			return nil, err
		}
		t.answers[c] = decision
	}
	decisions := maps.Clone(p.decisions)
	maps.Copy(decisions, t.answers)
	p.decide(decisions)
	if err := p.CheckSettings(); err != nil {
		return nil, fmt.Errorf("%s cannot start yet: %w", p.Name, err)
	}
	t.Surveys = r.state.surveyOffers(ctx, &p)
	if len(p.RunTools()) > 0 && p.Grants.Has(capability.AgentsTools) {
		t.Surveys = slices.Insert(t.Surveys, 0, t.runTools())
	}
	t.compare()
	return t, errors.Join(ctx.Err(), t.failure())
}

// surveyOffers surveys the children whose offers may reach agents, and compiles a module.
func (s *State) surveyOffers(ctx context.Context, p *Plugin) []Survey {
	children := slices.DeleteFunc(p.Children(), func(child policy.Child) bool {
		_, lacking := p.Lacks(child)
		return lacking || !p.Grants.Has(capability.AgentsTools) && child.Role != policy.Module
	})
	if len(children) == 0 {
		return nil
	}
	return s.survey(ctx, s, p, children)
}

// runTools stands in for a survey of the run tools, which only a call may start.
func (t *Trial) runTools() Survey {
	tools := t.Plugin.RunTools()
	survey := Survey{Child: policy.RunChild(tools[0]), Offer: offer.OfRunTools(tools)}
	for _, tool := range tools {
		if err := t.review.missing[tool.Run[0]]; err != nil {
			survey.Child, survey.Err = policy.RunChild(tool), err
		}
	}
	return survey
}

func (t *Trial) compare() {
	for i, survey := range t.Surveys {
		if missing := t.review.missing[t.Plugin.Installed(survey.Child).Command]; missing != nil {
			t.Surveys[i].Err = missing
		}
		if survey.Err != nil {
			continue
		}
		var before mcpbridge.Offer
		if t.review.Before != nil {
			before = t.review.Before.acceptedOffer(survey.Child)
		}
		t.Surveys[i].Changes = offer.Diff(before, t.Plugin.declared(survey.Child, survey.Offer))
	}
}

// failure is nil if a child works. An update must also not lose one that worked before.
func (t *Trial) failure() error {
	var failures []error
	regressed := false
	for _, survey := range t.Surveys {
		if survey.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", t.Plugin.Title(survey.Child.Name), survey.Err))
			before := t.review.Before
			regressed = regressed || before != nil && before.Version != t.Plugin.Version && before.offers[survey.Child.Name].accepted != nil
		}
	}
	if len(failures) == 0 || len(failures) < len(t.Surveys) && !regressed {
		return nil
	}
	return fmt.Errorf("%s was not approved, because it did not start:\n%w", t.Plugin.Name, errors.Join(failures...))
}

// Accept saves the approval. From here on the version is served.
func (t *Trial) Accept(ctx context.Context) error {
	p, state := t.Plugin, t.review.state
	err := state.edit(ctx, p.Name, func(e *edit) error {
		version := e.Newest()
		if version.ID != p.Version.ID {
			return fmt.Errorf("%s was replaced while you read about it; run `paddock approve %[1]s` again", p.Name)
		}
		for _, l := range t.review.lapses(e.Plugin) {
			delete(e.Scope(l.workspace).Grants, l.capability)
			e.audit(l.workspace, "revoked", string(l.capability))
		}
		programs := e.withProgramsAddedElsewhere(p.Programs)
		if e.Pending != nil {
			e.Previous, e.Approved, e.Pending = e.Approved, version, nil
		}
		e.Publisher = cmp.Or(e.Publisher, version.Publisher)
		version.Manifest, version.Programs, version.ApprovedAt = p.Manifest, programs, time.Now()
		e.Scope(p.Workspace).Approved = true
		e.audit(p.Workspace, "approved", version.Hash)
		for _, c := range slices.Sorted(maps.Keys(t.answers)) {
			e.decide(p, c, t.answers[c])
		}
		return e.accept(version, t.Surveys)
	})
	if err == nil {
		state.dropUnusedPackages(ctx)
	}
	return err
}

// withProgramsAddedElsewhere keeps the paths of programs that a review did not cover, being granted for other workspaces.
func (e *edit) withProgramsAddedElsewhere(reviewed map[string]program.Program) map[string]program.Program {
	programs := maps.Clone(reviewed)
	for name, recorded := range e.Current().Programs {
		for _, scope := range e.Scopes {
			if _, found := programs[name]; !found && scope.Grants[capability.Exec(name)] == store.Added {
				programs[name] = recorded
			}
		}
	}
	return programs
}

// accept records the offers of the children that answered.
func (e *edit) accept(version *store.Version, surveys []Survey) error {
	for _, survey := range surveys {
		if survey.Err != nil || survey.Child.Role == policy.Run {
			continue
		}
		err := errors.Join(
			e.tx.ForgetOffers(e.Name, version.ID, survey.Child.Name),
			e.tx.PutOffer(store.Offer{Plugin: e.Name, Version: version.ID, Child: survey.Child.Name, Recorded: time.Now(), Offer: survey.Offer}))
		if err != nil {
			return err
		}
	}
	return nil
}
