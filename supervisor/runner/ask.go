package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"paddock/capability"
	"paddock/mcpbridge"
	"paddock/supervisor/ask"
	"paddock/supervisor/project"
	"paddock/supervisor/store"
)

func (g *Group) newAsker() (*ask.Asker, context.CancelFunc) {
	ctx, cancel := context.WithCancel(g.env.Context)
	open := g.env.OpenDialog
	if open == nil {
		open = func(string, string) (ask.Dialog, error) { return nil, mcpbridge.ErrNoCall }
	}
	return &ask.Asker{
		Context: ctx, Plugin: g.Plugin, Turn: &g.env.asking, Record: g.recordAnswer,
		Open: func(child string) (ask.Dialog, error) { return open(g.name, child) },
	}, cancel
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
				if choice != ask.Unanswered {
					err = errors.Join(err, tx.DeleteRequest(store.Request{Plugin: g.name, Workspace: p.Workspace, Capability: c}))
				}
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
