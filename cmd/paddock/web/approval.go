package web

import (
	"crypto/rand"
	"net/http"
	"sync"

	"paddock/manifest/scan"
	"paddock/supervisor/offer"
	"paddock/supervisor/ops"
)

// approvals holds the last step of each plugin's approval. The next step must
// name it, so that what is accepted is what the person read.
type approvals struct{ steps sync.Map }

// A step has either a build, or a review and, once that has been tried with success, a trial.
type step struct {
	id     string
	build  *ops.Build
	review *ops.Review
	trial  *ops.Trial
}

func (c *call) remember(s step) (id string) {
	s.id = rand.Text()
	c.approvals.steps.Store(c.name(), s)
	return s.id
}

// recall returns the step with this id, or an empty one if it is not the last.
func (c *call) recall(id string) step {
	if last, ok := c.approvals.steps.Load(c.name()); ok && last.(step).id == id {
		return last.(step)
	}
	return step{}
}

func (c *call) outOfStep() error {
	return failf(http.StatusConflict, "that does not follow from the last step of %s's approval; review it again", c.name())
}

type reviewed struct {
	Step string `json:"step" jsonschema:"to pass to try, or to build"`
	evidence
	Build     *ops.Build         `json:"build,omitempty" jsonschema:"what must be built before there are questions"`
	Approved  bool               `json:"approved" jsonschema:"a version is approved already, so only what differs is asked"`
	Notes     []string           `json:"notes,omitempty"`
	Questions []ops.Question     `json:"questions,omitempty"`
	AskHosts  bool               `json:"ask_hosts,omitempty" jsonschema:"it does not say which hosts it needs; grant net:HOST for each"`
	Missing   []ops.SettingState `json:"missing,omitempty" jsonschema:"settings to give before a new review"`
}

func (c *call) review(in reach) (out reviewed, err error) {
	workspace, err := in.resolve()
	if err != nil {
		return out, err
	}
	if out.Build, err = c.state.PlanBuild(c.ctx, c.name()); err != nil {
		return out, err
	} else if out.Build != nil {
		out.Step = c.remember(step{build: out.Build})
		out.evidence, err = c.gather(out.Build.Plugin)
		return out, err
	}
	review, err := c.state.Review(c.ctx, c.name(), workspace)
	if err != nil {
		return out, err
	}
	out.Step, out.Approved = c.remember(step{review: review}), review.Before != nil
	out.Notes, out.Questions, out.AskHosts = review.Notes, review.Questions, review.AskHosts
	for _, setting := range review.Plugin.MissingSettings() {
		out.Missing = append(out.Missing, ops.SettingState{Setting: setting})
	}
	out.evidence, err = c.gather(review.Plugin)
	return out, err
}

type building struct {
	stepID
	Hosts []string `json:"hosts,omitempty" jsonschema:"what it may reach beyond those in the review, for an install script that downloads"`
}

func (c *call) build(in building) (*ops.Description, error) {
	last := c.recall(in.Step)
	if last.build == nil {
		return nil, c.outOfStep()
	}
	hosts, err := ops.ParseHosts(in.Hosts)
	if err != nil {
		return nil, failf(http.StatusBadRequest, "%v", err)
	}
	return c.installed(last.build.Run(c.ctx, ops.BuildOptions{Hosts: hosts}))
}

type stepID struct {
	Step string `json:"step" jsonschema:"from the answer to the step before"`
}

type answers struct {
	stepID
	Grant []string `json:"grant,omitempty" jsonschema:"the capabilities to grant; the other questions are refused"`
}

type tried struct {
	Step    string    `json:"step" jsonschema:"to pass to approve, or to try again"`
	Failure string    `json:"failure,omitempty" jsonschema:"why it cannot be approved with these grants"`
	Offers  []offered `json:"offers,omitempty"`
}

// offered is what one child offered when it was started to see.
type offered struct {
	Child    string         `json:"child"`
	Error    string         `json:"error,omitempty"`
	Refusals []string       `json:"refusals,omitempty"`
	Changes  []offer.Change `json:"changes,omitempty"`
	Findings scan.Findings  `json:"findings,omitempty"`
	Problems []string       `json:"problems,omitempty"`
}

func offersOf(surveys []ops.Survey) (all []offered) {
	for _, survey := range surveys {
		one := offered{Child: survey.Child.Name, Changes: survey.Changes, Findings: survey.Findings()}
		if survey.Err != nil {
			one.Error = survey.Err.Error()
			for _, refusal := range survey.Refusals {
				one.Refusals = append(one.Refusals, ops.Cause(refusal))
			}
		}
		for _, problem := range survey.Offer.Problems() {
			one.Problems = append(one.Problems, problem.String())
		}
		all = append(all, one)
	}
	return all
}

func (c *call) try(in answers) (tried, error) {
	last := c.recall(in.Step)
	if last.review == nil {
		return tried{}, c.outOfStep()
	}
	granted, err := ops.ParseCapabilities(in.Grant)
	if err != nil {
		return tried{}, err
	}
	trial, err := last.review.Try(c.ctx, granted)
	switch {
	case trial == nil:
		return tried{}, err
	case err != nil:
		return tried{c.remember(step{review: last.review}), err.Error(), offersOf(trial.Surveys)}, nil
	}
	return tried{Step: c.remember(step{review: last.review, trial: trial}), Offers: offersOf(trial.Surveys)}, nil
}

func (c *call) approve(in stepID) (outcome, error) {
	last := c.recall(in.Step)
	if last.trial == nil {
		return outcome{}, c.outOfStep()
	}
	defer c.approvals.steps.Delete(c.name())
	return c.change(reach{last.trial.Plugin.Workspace}, func(string) error { return last.trial.Accept(c.ctx) })
}
