package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"paddock/capability"
	"paddock/mcpbridge"
	"paddock/sandbox"
	"paddock/supervisor/ask"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

func (g *Group) newAsker() *ask.Asker {
	open := g.env.OpenDialog
	if open == nil {
		open = func(string, string) (ask.Dialog, error) { return nil, mcpbridge.ErrNoCall }
	}
	return &ask.Asker{
		Context: g.env.Context, Plugin: g.Plugin, Turn: &g.env.asking, Record: g.recordAnswer,
		Open: func(child string) (ask.Dialog, error) { return open(g.name, child) },
	}
}

// Granted returns what the person has allowed the plugin in this session.
func (g *Group) Granted() capability.Set { return g.asker.Granted() }

// recordAnswer audits an answer, and has the session take up what it allows. An answer that cannot be audited grants nothing.
func (g *Group) recordAnswer(needs capability.Set, choice ask.Choice) error {
	ctx, p := store.WithActor(context.Background(), "answer in "+g.env.Caller()), g.Plugin()
	outcome := map[ask.Choice]string{ask.Unanswered: "unanswered", ask.Deny: "denied", ask.Session: "allowed", ask.Always: "granted"}[choice]
	var err error
	if choice == ask.Always {
		err = g.env.State.Settle(ctx, p, needs, true)
	} else {
		err = g.env.State.Store.UpdateQuietly(ctx, func(tx *store.Tx) (err error) {
			for _, c := range needs {
				err = errors.Join(err, tx.AuditChange(g.name, project.Scope{Root: project.Path(p.Workspace)}, outcome, string(c)))
			}
			return err
		})
	}
	if err == nil && choice.Allows() {
		err = g.env.Refresh()
	}
	if err != nil {
		outcome = "not saved, because " + err.Error()
	}
	g.log.Print(LogSource, fmt.Sprintf("asked for %s: %s", strings.Trim(fmt.Sprint(needs), "[]"), outcome))
	return err
}

// hold hears from the sandbox of an act that is not granted, while the child waits. It reports whether the act may go on.
func (j *journal) hold(ctx context.Context, child plugin.Child, raw sandbox.Refusal) bool {
	p := j.group.Plugin()
	r := j.group.env.State.Explain(p, child, raw)
	if p.Session.Has(r.Needs) && p.Grants.Has(r.Needs) { // the answer came just as this act was judged
		return true
	} else if r.Why != "" || ask.Incidental(raw, p.Workspace, j.starting.Load() > 0) {
		return false
	}
	need := j.ask(child, r)
	return need != nil && need.Wait(ctx).Allows()
}

// ask puts the question about a need, if one may be put. It notes the need for the call either way.
func (j *journal) ask(child plugin.Child, r store.Refusal) *ask.Need {
	if j.group.env.Refused != nil || !j.group.Plugin().MayAsk(r.Needs) { // a test never asks
		return nil
	}
	need, duringCall := j.group.asker.Ask(child, r.Needs)
	j.mu.Lock()
	defer j.mu.Unlock()
	if r.Last = time.Now(); duringCall {
		j.wants = slices.DeleteFunc(j.wants, func(w store.Refusal) bool { return w.Needs == r.Needs })
		j.wants = append(j.wants[max(0, len(j.wants)-refusalsKept):], r)
	}
	return need
}

// failing hears of a call that is about to fail. It asks about the acts that could not be held, if they are why.
func (j *journal) failing(call mcpbridge.Call) {
	j.diagnose(call)
	p := j.group.Plugin()
	j.mu.Lock()
	explained := j.wantedSince(call.Began)
	causes := slices.DeleteFunc(slices.Clone(j.refusals), func(r refusal) bool { return r.Last.Before(call.Began) || r.Why != "" })
	j.mu.Unlock()
	for _, r := range causes {
		// The gate's refusals are the plugin's own requests. A closed port of this machine is only part of a scan.
		host, _ := r.Needs.Host()
		if explained || strings.HasPrefix(host, "localhost:") || r.raw.Access != state.Calling && !ask.Blames(call.Complaint, r.raw) {
			continue
		}
		child := p.Child(j.child)
		child.TakesHost = true
		if need := j.ask(child, r.Refusal); need != nil && !call.FromHarness {
			need.Wait(j.group.env.Context) // a terminal's dialog does not hold the result back
		}
	}
}

// wantedSince reports whether a need has come up since a moment. The caller holds j.mu.
func (j *journal) wantedSince(began time.Time) bool {
	return len(j.wants) > 0 && !j.wants[len(j.wants)-1].Last.Before(began)
}

// settleWants says what came of a call's needs, and makes requests of those that nobody has answered.
// A server may report a failure as a success, so the note does not depend on that. The caller holds j.mu.
func (j *journal) settleWants(call mcpbridge.Call) (note string) {
	p, asker := j.group.Plugin(), j.group.asker
	var lines []string
	waits := false
	for _, w := range j.wants {
		switch granted := p.Grants.Has(w.Needs); {
		case w.Last.Before(call.Began):
		case granted && call.Failed:
			lines = append(lines, fmt.Sprintf("Paddock: the person has now allowed %s. The call can be repeated.", w.Needs))
		case granted:
		case asker.Denied(w.Needs):
			lines = append(lines, fmt.Sprintf("Paddock refused %s %s: the person denied it.", w.Act, w.Target))
		default:
			waits, lines = true, append(lines, "Paddock refused "+w.Cause()+".")
			j.waiting = append(j.waiting, store.Request{Plugin: p.Name, Child: j.child, Workspace: p.Workspace, Capability: w.Needs, Time: w.Last})
		}
	}
	if lines = lines[:min(len(lines), refusalsInNote)]; waits {
		lines = append(lines, fmt.Sprintf("The request waits for the person, who can answer it with `paddock approve %s`.", p.Name))
	}
	asker.CallEnded()
	return strings.Join(lines, "\n")
}

// withLimit is [context.WithTimeoutCause] with a clock that starts again while the person is being asked.
func (g *Group) withLimit(ctx context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	answers := len(g.Granted())
	var timer atomic.Pointer[time.Timer]
	timer.Store(time.AfterFunc(limit, func() {
		if now := len(g.Granted()); ctx.Err() == nil && (g.asker.Waiting() || now != answers) {
			answers = now
			timer.Load().Reset(limit)
		} else {
			cancel(cause)
		}
	}))
	return ctx, func() {
		timer.Load().Stop()
		cancel(nil)
	}
}

func (g *Group) withRunLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := time.Duration(g.Plugin().Limits.RunSeconds) * time.Second
	return g.withLimit(ctx, limit, fmt.Errorf("was stopped after %v, its run_seconds limit", limit))
}
