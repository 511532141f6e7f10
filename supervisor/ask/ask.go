// Package ask turns what a plugin needs during a call into a question to the person.
//
// Start with [Asker.Ask]. It gathers the needs of one moment into a [Question], puts that in a
// [Dialog], and has the answer recorded. [Incidental] tells the acts that are worth no question.
package ask

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"paddock/capability"
	"paddock/mcpbridge"
	"paddock/supervisor/plugin"
)

const (
	// gatherTime is how long a question waits for other needs of the same moment.
	gatherTime = 100 * time.Millisecond
	// maxRefusedInCall is how many questions of one call the person may refuse before the rest go unasked.
	maxRefusedInCall = 3
	// A plugin gets at most maxQuestions in any floodWindow.
	maxQuestions = 12
	floodWindow  = 10 * time.Minute
)

// A Choice is how a question ended.
type Choice int

// The choices.
const (
	Unanswered Choice = iota // it could not be asked, or was dismissed
	Deny
	Session
	Always
)

// Allows reports whether the choice grants anything.
func (c Choice) Allows() bool { return c == Session || c == Always }

// A Dialog is a way to the person during one call. The call's result waits until it is closed.
type Dialog interface {
	Ask(context.Context, Question) Choice
	Close()
}

// An Asker asks for one plugin in one session. Set its fields before it is used.
type Asker struct {
	Context context.Context // ends when the plugin leaves the session; an answer counts even if the child has gone
	Plugin  func() *plugin.Plugin
	// Open returns a dialog on a call to a child. The error is [mcpbridge.ErrNoCall] if there is none.
	Open func(child string) (Dialog, error)
	// Record saves an answer. When it returns, the children have what the answer allows.
	Record func(capability.Set, Choice) error
	// Turn is shared by a session's askers, so that the person sees one question at a time.
	Turn *sync.Mutex

	mu       sync.Mutex
	pending  []*Need // asked, or yet to be
	granted  capability.Set
	denied   capability.Set
	refused  capability.Set // denied or dismissed during the present call
	refusals int            // during the present call
	asked    []time.Time
}

// A Need is a capability that a child waits for.
type Need struct {
	capability capability.Capability
	dialog     Dialog
	choice     Choice
	done       chan struct{}
}

// Wait returns the person's choice, or [Unanswered] if ctx ends first.
func (n *Need) Wait(ctx context.Context) Choice {
	select {
	case <-n.done:
		return n.choice
	case <-ctx.Done():
		return Unanswered
	}
}

// Ask has the person asked about a capability, and does not wait. It returns nil if no question will be put.
// duringCall reports whether the child is in a call at all.
func (a *Asker) Ask(child string, c capability.Capability) (_ *Need, duringCall bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.pending, func(n *Need) bool { return n.capability.Covers(c) }); i >= 0 {
		return a.pending[i], true
	}
	dialog, err := a.Open(child)
	if err != nil {
		return nil, !errors.Is(err, mcpbridge.ErrNoCall)
	}
	if a.denied.Has(c) || a.refused.Covers(c) || a.exhausted() || len(a.pending) >= maxQuestions {
		go dialog.Close() // closing may finish the call, which looks at the asker
		return nil, true
	}
	n := &Need{capability: c, dialog: dialog, done: make(chan struct{})}
	if a.pending = append(a.pending, n); len(a.pending) == 1 {
		go a.askPending()
	}
	return n, true
}

// exhausted reports whether the plugin has had all the questions that it may. The caller holds a.mu.
func (a *Asker) exhausted() bool {
	a.asked = slices.DeleteFunc(a.asked, func(at time.Time) bool { return time.Since(at) > floodWindow })
	return a.refusals >= maxRefusedInCall || len(a.asked) >= maxQuestions
}

func (a *Asker) askPending() {
	for more := true; more; {
		time.Sleep(gatherTime)
		a.Turn.Lock()
		needs, q, exhausted := a.next()
		choice := Unanswered
		if !exhausted && a.Context.Err() == nil {
			if choice = needs[0].dialog.Ask(a.Context, q); a.record(q.Needs, choice) != nil {
				choice = Unanswered
			}
		}
		a.Turn.Unlock()
		more = a.settle(needs, choice)
		for _, n := range needs {
			n.choice = choice
			close(n.done)
			n.dialog.Close()
		}
	}
}

// next takes the oldest need, and as many more as one question has room for.
func (a *Asker) next() (needs []*Need, q Question, exhausted bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, n := range a.pending {
		larger, fits := newQuestion(a.Plugin(), append(slices.DeleteFunc(slices.Clone(q.Needs), n.capability.Covers), n.capability))
		if len(needs) == 0 || fits {
			needs, q = append(needs, n), larger
		}
	}
	if exhausted = a.exhausted(); !exhausted {
		a.asked = append(a.asked, time.Now())
	}
	return needs, q, exhausted
}

func (a *Asker) record(needs capability.Set, choice Choice) error {
	a.mu.Lock()
	before := a.granted
	if choice.Allows() {
		a.granted = a.granted.With(needs...)
	}
	a.mu.Unlock()
	err := a.Record(needs, choice)
	if err != nil {
		a.mu.Lock()
		a.granted = before
		a.mu.Unlock()
	}
	return err
}

// settle remembers a choice, and reports whether more needs wait.
func (a *Asker) settle(needs []*Need, choice Choice) (more bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !choice.Allows() {
		a.refusals++
	}
	for _, n := range needs {
		if !choice.Allows() {
			a.refused = a.refused.With(n.capability)
		}
		if choice == Deny {
			a.denied = a.denied.With(n.capability)
		}
	}
	a.pending = slices.DeleteFunc(a.pending, func(n *Need) bool { return slices.Contains(needs, n) })
	return len(a.pending) > 0
}

// CallEnded lets the next call ask again what was dismissed.
func (a *Asker) CallEnded() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refused, a.refusals = nil, 0
}

// Waiting reports whether a child waits for the person.
func (a *Asker) Waiting() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.pending) > 0
}

// Granted returns what the person has allowed in this session.
func (a *Asker) Granted() capability.Set {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.granted
}

// Denied returns what the person has denied in this session.
func (a *Asker) Denied() capability.Set {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.denied
}
