package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"paddock/capability"
	"paddock/manifest/tree"
	"paddock/mcpbridge"
	"paddock/supervisor/ops"
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

// Survey is the [ops.Surveyor]: it starts children once, together, to see what they offer.
func Survey(ctx context.Context, state *ops.State, snapshot *ops.Plugin, children []policy.Child) []ops.Survey {
	s := newSession(state, Options{})
	defer s.cancel()
	defer s.saveLastReport(nil)

	// The version may not be approved, so it gets neither the person's files nor its own data.
	trial := *snapshot
	trial.DataDir = ""
	workspace, err := emptyWorkspace()
	if err == nil {
		defer tree.Remove(workspace) //nolint:errcheck // it is in the system's temporary folder
	}
	trial.Workspace = workspace
	p := newPlugin(s, &trial)
	if trial.Grants.Has(capability.GraphWrite) {
		defer state.Store.Note(ctx, func(tx *store.Tx) error { return tx.Graph(workspace).Clear() }) //nolint:errcheck // no workspace will see what is left
	}

	surveys := make([]ops.Survey, len(children))
	var running sync.WaitGroup
	for i, child := range children {
		if surveys[i] = (ops.Survey{Child: child, Err: err}); err == nil {
			running.Go(func() { surveys[i] = p.surveyChild(ctx, child) })
		}
	}
	running.Wait()
	return surveys
}

func emptyWorkspace() (string, error) {
	dir, err := os.MkdirTemp("", "paddock-workspace-")
	if err != nil {
		return "", err
	}
	return ops.NamedWorkspace(dir)
}

func (p *plugin) surveyChild(ctx context.Context, child policy.Child) ops.Survey {
	if child.Role == policy.Module {
		return p.compileModule(ctx, child)
	}
	result := ops.Survey{Child: child}
	snapshot, j := p.current.Load(), newJournal(p, child.Name)
	started, err := p.connect(ctx, &spec{snapshot, child}, "", j, error.Error)
	if err == nil {
		result.Offer, err = survey(ctx, started.link, snapshot)
		started.Stop()
	}
	if err != nil {
		result.Err = errors.New(j.Mask(err.Error()))
		j.say("%v", result.Err)
	}
	var a activity
	j.flush(&a)
	_ = p.session.save(a) // the result has them too
	result.Refusals = a.refusals
	return result
}

// survey asks a running child for its lists, within the time that it has to start.
func survey(ctx context.Context, link *mcpbridge.Link, snapshot *ops.Plugin) (mcpbridge.Offer, error) {
	limit := time.Duration(snapshot.Limits.StartSeconds) * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	offer, err := link.Survey(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return offer, fmt.Errorf("did not list what it offers within %v, its start_seconds limit", limit)
	} else if err != nil {
		return offer, fmt.Errorf("did not list what it offers: %w", err)
	}
	return offer, nil
}
