package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/supervisor/ops"
)

// The answers to [console.askOneOf].
const (
	answerYes     = "yes"
	answerNo      = "no"
	answerChoose  = "choose"
	answerDetails = "details"
)

// askOneOf asks a question whose safe answer is no, and which may have other answers than yes.
func (c *console) askOneOf(ctx context.Context, question string, others ...string) (string, error) {
	if len(others) > 0 {
		var hints []string
		for _, other := range others {
			hints = append(hints, other[:1]+": "+other)
		}
		question += " (" + strings.Join(hints, ", ") + ")"
	}
	for {
		line, err := c.askLine(ctx, question+" [y/N] ")
		if err != nil {
			return "", err
		}
		for _, answer := range append([]string{answerNo, answerYes}, others...) {
			if line = strings.ToLower(line); line == "" || line == answer || line == answer[:1] {
				return answer, nil
			}
		}
	}
}

// A proposal is for one plugin.
type proposal struct {
	name string
	ops.Proposal
}

type proposals []proposal

func proposalsOf(name string, all []ops.Proposal) (named proposals) {
	for _, p := range all {
		named = append(named, proposal{name, p})
	}
	return named
}

func (all proposals) of(name string) (own []ops.Proposal) {
	for _, p := range all {
		if p.name == name {
			own = append(own, p.Proposal)
		}
	}
	return own
}

func (a *app) presentProposals(all proposals) {
	for _, p := range all {
		a.say("%s", sentence(p.name, p.Sentence))
		a.presentDetails(p.Question)
	}
}

// askProposals puts them all as one question, and returns those that the person accepts.
func (a *app) askProposals(ctx context.Context, all proposals) (proposals, error) {
	if len(all) == 0 {
		return nil, nil
	}
	a.say("")
	a.presentProposals(all)
	var others []string
	if len(all) > 1 {
		others = append(others, answerChoose)
	}
	switch answer, err := a.askOneOf(ctx, "Accept that too?", others...); answer {
	case answerYes:
		return all, nil
	case answerChoose:
		return a.chooseAmong(ctx, all)
	default:
		return nil, err
	}
}

func (a *app) chooseAmong(ctx context.Context, all proposals) (accepted proposals, _ error) {
	for _, p := range all {
		question := fmt.Sprintf("  Grant %s %s?", p.name, p.Capability)
		if p.Login != "" {
			question = fmt.Sprintf("  Copy ~/%s for %s?", p.Login, p.name)
		} else if p.Secret != "" {
			question = fmt.Sprintf("  Bind %s of %s to %s?", p.Secret, p.name, p.Host)
		}
		if answer, err := a.askOneOf(ctx, question); err != nil {
			return nil, err
		} else if answer == answerYes {
			accepted = append(accepted, p)
		}
	}
	return accepted, nil
}

// askReview puts a review's questions and proposals to a person as one. Choosing among them also turns on the details.
func (a *app) askReview(ctx context.Context, review *ops.Review, given *answers) error {
	var all proposals
	for _, q := range review.Questions {
		if !q.Refused || !given.yes {
			all = append(all, proposal{review.Name, ops.Proposal{Question: q}})
		}
	}
	if len(all) == 0 {
		return nil
	}
	all = append(all, proposalsOf(review.Name, review.Proposals())...)
	a.presentProposals(all)
	// One yes must not undo an earlier refusal. An approved plugin's one new capability is simply granted or refused.
	answer, err := answerChoose, error(nil)
	if !given.details && !slices.ContainsFunc(all, func(p proposal) bool { return p.Refused }) && (review.Before == nil || len(all) > 1) {
		answer, err = a.askOneOf(ctx, "Allow all this?", answerChoose)
	}
	given.details = given.details || answer == answerChoose
	switch answer {
	case answerNo:
		return fmt.Errorf("%s was not approved; to look again, run `%s`", review.Name, a.approveLine(review.Name))
	case answerChoose:
		// A server that may not run or offer tools is of no use, so the last question stands for those two.
		essential := func(p proposal) bool {
			m := review.Plugin.Manifest
			return review.Before == nil && review.Plugin.Version.IsAdded() && (p.Capability == capability.AgentsTools || p.Capability == m.Servers[0].Needs())
		}
		var chosen proposals
		chosen, err = a.chooseAmong(ctx, slices.DeleteFunc(slices.Clone(all), essential))
		all = append(slices.DeleteFunc(all, func(p proposal) bool { return !essential(p) }), chosen...)
	}
	for _, p := range all {
		if err == nil {
			err = review.Accept(ctx, p.Proposal)
		}
	}
	return err
}
