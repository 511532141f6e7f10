package refusal

import (
	"context"
	"sync"
)

// maxHeld bounds the acts of one child that wait for an answer.
const maxHeld = 64

// An Asker holds a child's acts while someone decides about them. It is safe for concurrent use.
type Asker struct {
	ask    func(context.Context, Refusal) bool
	report func(Refusal)
	ctx    context.Context
	cancel context.CancelFunc
	open   sync.WaitGroup // the questions

	mu      sync.Mutex
	waiting map[Refusal][]func(allowed bool)
	held    int
}

// NewAsker returns an asker that reports each act that ask does not allow. A nil ask allows nothing.
func NewAsker(ask func(context.Context, Refusal) bool, report func(Refusal)) *Asker {
	ctx, cancel := context.WithCancel(context.Background())
	return &Asker{ask: ask, report: report, ctx: ctx, cancel: cancel, waiting: map[Refusal][]func(bool){}}
}

// CanAsk reports whether there is anyone to ask.
func (a *Asker) CanAsk() bool { return a.ask != nil }

// Report reports an act that is refused with no question.
func (a *Asker) Report(r Refusal) { a.report(r) }

// Hold asks about an act, and passes the answer to then on another goroutine. Equal acts
// share one question. If the act cannot be held, Hold reports it and returns false.
func (a *Asker) Hold(r Refusal, then func(allowed bool)) bool {
	if a.CanAsk() && !r.Protected && a.enqueue(r, then) {
		return true
	}
	a.report(r)
	return false
}

// Allows is [Asker.Hold] for a caller that can wait.
func (a *Asker) Allows(r Refusal) bool {
	answer := make(chan bool, 1)
	return a.Hold(r, func(allowed bool) { answer <- allowed }) && <-answer
}

func (a *Asker) enqueue(r Refusal, then func(bool)) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.held == maxHeld || a.ctx.Err() != nil {
		return false
	}
	if a.waiting[r] == nil {
		a.open.Go(func() { a.decide(r) })
	}
	a.waiting[r] = append(a.waiting[r], then)
	a.held++
	return true
}

func (a *Asker) decide(r Refusal) {
	answer, allowed := make(chan bool, 1), false
	go func() { answer <- a.ask(a.ctx, r) }()
	select {
	case allowed = <-answer:
	case <-a.ctx.Done():
	}
	if !allowed {
		a.report(r)
	}
	a.mu.Lock()
	acts := a.waiting[r]
	delete(a.waiting, r)
	a.held -= len(acts)
	a.mu.Unlock()
	for _, then := range acts {
		then(allowed)
	}
}

// Close refuses the acts that are held, and returns when each has been told.
func (a *Asker) Close() {
	a.mu.Lock()
	a.cancel()
	a.mu.Unlock()
	a.open.Wait()
}
