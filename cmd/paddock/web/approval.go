package web

import (
	"crypto/rand"
	"net/http"
	"slices"
	"sync"

	"paddock/manifest/scan"
	"paddock/supervisor/definitions"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

// stepsKept bounds the approvals that are under way. The oldest must then be reviewed again.
const stepsKept = 64

// approvals holds the last step of each approval that is under way. The next step must
// name it, so that what is accepted is what the person read.
type approvals struct {
	mu    sync.Mutex
	steps []step
}

// A step is where an approval stands. After a trial, its review may be answered again.
type step struct {
	id, plugin string
	current    ops.Step
	review     *ops.Review
}

// remember notes a step in the place of the one before it.
func (c *call) remember(before string, s step) (id string) {
	c.forget(before)
	a := &c.approvals
	a.mu.Lock()
	defer a.mu.Unlock()
	s.id, s.plugin = rand.Text(), c.name()
	a.steps = append(a.steps[max(0, len(a.steps)+1-stepsKept):], s)
	return s.id
}

func (c *call) forget(id string) {
	a := &c.approvals
	a.mu.Lock()
	defer a.mu.Unlock()
	a.steps = slices.DeleteFunc(a.steps, func(s step) bool { return s.id == id })
}

// recall returns the step with this id, or an empty one if it is not the last of an approval of the plugin.
func (c *call) recall(id string) step {
	a := &c.approvals
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.steps, func(s step) bool { return s.id == id && s.plugin == c.name() }); i >= 0 {
		return a.steps[i]
	}
	return step{}
}

func (c *call) outOfStep() error {
	return failf(http.StatusConflict, "that does not follow from the last step of %s's approval; review it again", c.name())
}

type reviewed struct {
	Step string `json:"step" jsonschema:"to pass to try, or to build"`
	evidence
	Build     *ops.Build            `json:"build,omitempty" jsonschema:"what must be built before there are questions"`
	Approved  bool                  `json:"approved" jsonschema:"a version is approved already, so only what differs is asked"`
	Notes     []string              `json:"notes,omitempty"`
	Questions []plugin.Question     `json:"questions,omitempty"`
	AskHosts  bool                  `json:"ask_hosts,omitempty" jsonschema:"it does not say which hosts it needs; grant net:HOST for each"`
	Proposals []proposal            `json:"proposals,omitempty" jsonschema:"what it seems to need and does not ask for; these may be granted too"`
	Logins    []string              `json:"logins,omitempty" jsonschema:"your logins that it seems to need; only paddock approve can give it a copy"`
	Missing   []plugin.SettingState `json:"missing,omitempty" jsonschema:"settings to give before a new review"`
}

func (c *call) review(in reach) (out reviewed, err error) {
	at, err := in.resolve()
	if err != nil {
		return out, err
	}
	first, err := ops.BeginApproval(c.ctx, c.state, ops.Request{Name: c.name(), For: at, Here: c.place()})
	if err != nil {
		return out, err
	}
	review, _ := first.(*ops.Review)
	if out.Step = c.remember("", step{current: first, review: review}); review == nil {
		build := first.(*ops.Build)
		if out.Missing = missingSettings(build.Plugin); out.Missing == nil {
			out.Build = build
		}
		out.evidence, err = c.gather(build.Plugin)
		return out, err
	}
	out.Approved = review.Before != nil
	out.Notes, out.Questions, out.AskHosts = review.Notes, review.Questions, review.AskHosts
	out.Proposals, out.Logins = proposalsOf(review.Proposals())
	out.Missing = missingSettings(review.Plugin)
	out.evidence, err = c.gather(review.Plugin)
	return out, err
}

// A proposal is a capability to grant, or else a secret to bind.
type proposal struct {
	plugin.Question
	Secret string `json:"secret,omitempty" jsonschema:"instead of a capability, a secret to bind to host"`
	Host   string `json:"host,omitempty"`
}

// proposalsOf sets the logins apart, since only the command line copies them.
func proposalsOf(all []ops.Proposal) (proposals []proposal, logins []string) {
	for _, p := range all {
		if p.Login != "" {
			logins = append(logins, "~/"+p.Login)
		} else {
			proposals = append(proposals, proposal{p.Question, p.Secret, p.Host})
		}
	}
	return proposals, logins
}

func missingSettings(p *plugin.Plugin) (missing []plugin.SettingState) {
	for _, setting := range p.MissingSettings() {
		missing = append(missing, plugin.SettingState{Setting: setting})
	}
	return missing
}

type building struct {
	stepID
	Hosts []string `json:"hosts,omitempty" jsonschema:"what it may reach beyond those in the review, for an install script that downloads"`
}

func (c *call) build(in building) (*ops.Description, error) {
	build, ok := c.recall(in.Step).current.(*ops.Build)
	if !ok {
		return nil, c.outOfStep()
	}
	hosts, err := ops.ParseHosts(in.Hosts)
	if err != nil {
		return nil, failf(http.StatusBadRequest, "%v", err)
	}
	return c.installed(build.Run(c.ctx, ops.BuildOptions{Hosts: hosts}))
}

type stepID struct {
	Step string `json:"step" jsonschema:"from the answer to the step before"`
}

type answers struct {
	stepID
	Grant []string          `json:"grant,omitempty" jsonschema:"the capabilities to grant; the other questions are refused"`
	Bind  map[string]string `json:"bind,omitempty" jsonschema:"the host to bind each secret to, as proposed; this is saved at once"`
}

type tried struct {
	Step      string        `json:"step" jsonschema:"to pass to approve, or to try again"`
	Failure   string        `json:"failure,omitempty" jsonschema:"why it cannot be approved with these grants"`
	Offers    []offered     `json:"offers,omitempty"`
	Off       []plugin.Part `json:"off,omitempty" jsonschema:"what stays off with these grants"`
	Proposals []proposal    `json:"proposals,omitempty" jsonschema:"what it was refused as it failed; try again with these granted too"`
}

// offered is what one child offered when it was started to see.
type offered struct {
	Child    string               `json:"child"`
	Error    string               `json:"error,omitempty"`
	Refusals []string             `json:"refusals,omitempty"`
	Changes  []definitions.Change `json:"changes,omitempty"`
	Findings scan.Findings        `json:"findings,omitempty"`
	Problems []string             `json:"problems,omitempty"`
}

func offersOf(listings []ops.Listing) (all []offered) {
	for _, listing := range listings {
		one := offered{Child: listing.Child.Name, Changes: listing.Changes, Findings: listing.Findings()}
		if listing.Err != nil {
			one.Error = listing.Err.Error()
			for _, refusal := range listing.Refusals {
				one.Refusals = append(one.Refusals, refusal.Cause())
			}
		}
		for _, problem := range listing.Definitions.Problems() {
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
	review := *last.review
	var err error
	if review.Granted, err = ops.ParseCapabilities(in.Grant); err != nil {
		return tried{}, err
	}
	if err := c.bind(&review, in.Bind); err != nil {
		return tried{}, err
	}
	next, err := review.Next(c.ctx)
	if err != nil {
		return tried{}, err
	}
	trial := next.(*ops.Trial)
	out := tried{Offers: offersOf(trial.Listings), Off: trial.Plugin.OffParts()}
	out.Proposals, _ = proposalsOf(trial.Proposals())
	if trial.Failure != nil {
		out.Failure, next = trial.Failure.Error(), nil
	}
	out.Step = c.remember(in.Step, step{current: next, review: last.review})
	return out, nil
}

func (c *call) bind(review *ops.Review, hosts map[string]string) error {
	for key, host := range hosts {
		if _, set := review.Plugin.SecretValues[key]; !set {
			return failf(http.StatusBadRequest, "%s has no secret %.100q; bind one that the review proposed", c.name(), key)
		} else if !review.Granted.OpensHost(host) {
			return failf(http.StatusBadRequest, "%s can be bound to %.100s only if that host is granted; grant both, or refuse both", key, host)
		}
	}
	for key, host := range hosts {
		if err := review.Accept(c.ctx, ops.Proposal{Secret: key, Host: host}); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) approve(in stepID) (outcome, error) {
	trial, ok := c.recall(in.Step).current.(*ops.Trial)
	if !ok {
		return outcome{}, c.outOfStep()
	}
	defer c.forget(in.Step)
	return c.change(reach{trial.For().Workspace}, func(project.Place) error {
		_, err := trial.Next(c.ctx)
		return err
	})
}
