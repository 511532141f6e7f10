package mcpbridge

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// In the stateless era a server asks for input by ending the call, and the
// client calls again with the answers. This file plays the client's part for a
// harness that does not know how, and the server's part for such a child.

const (
	maxRounds = 32
	// parkTime is how long a stateless harness has to come back with answers.
	parkTime = 15 * time.Minute
)

var (
	errNoAnswer         = errors.New("the client gave no answer")
	errTooManyQuestions = fmt.Errorf("it asks too often: a call may have %d rounds of %d questions", maxRounds, maxQuestions)
)

// gatherInput handles a stateless child's request for input.
func (c *call) gatherInput(ctx context.Context, l *Link, result jsonscan.Object) {
	if err := c.playRound(ctx, l, result); err != nil {
		c.failed(fmt.Errorf("%s asked for input: %w", c.route.label(), err))
	}
}

func (c *call) playRound(ctx context.Context, l *Link, result jsonscan.Object) error {
	if c.rounds++; c.rounds > maxRounds {
		return errTooManyQuestions
	}
	questions, answers, err := c.sortQuestions(l, jsonscan.Parse(result.Get("inputRequests")))
	if err != nil {
		return err
	}
	state := result.Get("requestState")
	if c.caller.revision.stateless() && answers == nil {
		reply := inputRequired(questions, state)
		reply.Set("_meta", result.Get("_meta"))
		c.finish(reply, false, nil)
		return nil
	}
	given, err := c.askAll(ctx, l, questions)
	if err != nil {
		return err
	}
	c.params = c.params.Delete("inputResponses").Set("requestState", state)
	if answers = append(answers, given...); len(answers) > 0 {
		c.params = c.params.Set("inputResponses", answers.JSON())
	}
	return c.sendAgain()
}

// sortQuestions answers those for roots, and vets the rest for the harness.
func (c *call) sortQuestions(l *Link, asked jsonscan.Object) (questions, answers jsonscan.Object, err error) {
	if len(asked) > maxQuestions {
		return nil, nil, errTooManyQuestions
	}
	for _, m := range asked {
		if q := questionFrom(m.Value); q.method == methodListRoots {
			answers = append(answers, jsonscan.Member{Name: m.Name, Value: l.roots()})
		} else if q, err := c.route.vet(l, q, c.caller); err != nil {
			return nil, nil, err
		} else {
			questions = append(questions, jsonscan.Member{Name: m.Name, Value: q.JSON()})
		}
	}
	return questions, answers, nil
}

// askAll returns the harness's answers to vetted questions, under the same names.
func (c *call) askAll(ctx context.Context, l *Link, questions jsonscan.Object) (answers jsonscan.Object, err error) {
	if c.caller.revision.stateless() && len(questions) > 0 {
		return c.park(ctx, questions)
	}
	for _, m := range questions {
		reply := c.session.ask(ctx, questionFrom(m.Value), l)
		if err := reply.Err(); err != nil {
			return nil, err
		}
		answers = append(answers, jsonscan.Member{Name: m.Name, Value: reply.JSON()})
	}
	return answers, nil
}

// askOne returns the harness's answer to a request that a child sent during c.
func (c *call) askOne(ctx context.Context, r *route, l *Link, q question) wire.Reply {
	q, err := r.vet(l, q, c.caller)
	if err != nil {
		return refuseQuestion(err)
	}
	return c.put(ctx, q, l)
}

// put asks the harness in the way of its era, for the child at from or, if that is nil, for Paddock.
func (c *call) put(ctx context.Context, q question, from *Link) wire.Reply {
	if !c.caller.revision.stateless() {
		return c.session.ask(ctx, q, from)
	}
	answers, err := c.park(ctx, jsonscan.Object{}.Set("input", q.JSON()))
	if answer := answers.Get("input"); jsonscan.KindOf(answer) == jsonscan.KindObject {
		return wire.Reply{Result: answer}
	} else if err == nil {
		err = errNoAnswer
	}
	return wire.Fail(codeInternal, "%v", err)
}

// A parking is a call whose request has been answered with questions, and that
// waits for the harness to repeat it.
type parking struct {
	call    *call
	answers chan jsonscan.Object
	outcome chan wire.Reply // receives the call's result if it ends meanwhile
	expiry  *time.Timer
}

// park puts questions to a stateless harness, and waits for it to come back.
func (c *call) park(ctx context.Context, questions jsonscan.Object) (jsonscan.Object, error) {
	ended := c.context().Done()
	select {
	case c.asking <- struct{}{}: // released when the harness is back
	case <-ctx.Done():
		return nil, errNoAnswer
	case <-ended:
		return nil, errNoAnswer
	}
	s, p := c.session, &parking{call: c, answers: make(chan jsonscan.Object, 1), outcome: make(chan wire.Reply, 1)}
	c.mu.Lock()
	to, possible := c.to.clone(), !c.over && c.caller.revision.asksDuring(c.method)
	if possible {
		c.parking = p
	}
	c.mu.Unlock()
	if !possible {
		return nil, errNoAnswer
	}
	state := s.nonce + rand.Text()
	s.mu.Lock()
	s.parked[state] = p
	p.expiry = time.AfterFunc(parkTime, func() { s.abandon(state) })
	s.mu.Unlock()
	s.untrack(to.key, c)
	s.respond(to, inputRequired(questions, jsonscan.Quote(state)), nil)
	select {
	case answers := <-p.answers:
		return answers, nil
	case <-ctx.Done():
	case <-ended:
	}
	return nil, errNoAnswer
}

// abandon cancels a parked call that the harness will not come back for.
func (s *session) abandon(state string) {
	if p := s.unpark(state); p != nil {
		p.call.cancel(nil)
	}
}

func (s *session) unpark(state string) *parking {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.parked[state]
	if p != nil {
		delete(s.parked, state)
		p.expiry.Stop()
	}
	return p
}

// resume lets a repeated request adopt its parked call, and reports whether req
// was such a request.
func (s *session) resume(req *request, about *entry) bool {
	state := jsonscan.Text(req.params.Get("requestState"))
	if !bytes.HasPrefix(state, []byte(s.nonce)) {
		return false
	}
	s.mu.Lock()
	p := s.parked[string(state)]
	s.mu.Unlock()
	defer s.unpark(string(state)) // only afterwards, so that OpenDialog finds the call throughout
	if p == nil || !p.expiry.Stop() || !p.call.isRepeatedBy(req, about) {
		if p != nil {
			p.call.cancel(nil)
		}
		s.answer(req, wire.Fail(codeInvalidParams, "the requestState is used up, expired or another request's; start again without it"))
		return true
	}
	c := p.call
	c.mu.Lock()
	over := c.over
	if !over {
		c.parking = nil
		c.answerTo(req)
	}
	c.mu.Unlock()
	if over {
		to := req.to.clone()
		go func() {
			select {
			case reply := <-p.outcome:
				s.respond(to, reply, nil)
			case <-s.ctx.Done():
			}
		}()
		return true
	}
	p.answers <- jsonscan.Parse(bytes.Clone(req.params.Get("inputResponses")))
	<-c.asking
	return true
}

func (c *call) isRepeatedBy(req *request, about *entry) bool {
	if c.entry == nil || about == nil {
		return c.method == req.method && c.entry == about
	}
	return c.method == req.method && c.entry.route == about.route && c.entry.name == about.name
}
