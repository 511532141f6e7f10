package runner

import (
	"context"
	"slices"
	"sync"

	"paddock/capability"
	"paddock/mcpbridge"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// A Result is what one child listed when it was started to see, or why it did not.
type Result struct {
	Child       plugin.Child
	Definitions mcpbridge.Definitions // with marks in place of its folders
	Err         error
	// Refusals are what the sandbox kept it from doing meanwhile.
	Refusals []store.Refusal
}

// Probe starts each child of a trial that is not off, once and together, and reports on each in order.
func Probe(ctx context.Context, st *state.State, p *plugin.Plugin, work *state.WorkFolder) []Result {
	g := NewGroup(&Env{
		State: st, Context: ctx, Active: func() {},
		WorkFolder: func() (*state.WorkFolder, error) { return work, nil },
		Sessions: func(ctx context.Context) ([]store.Report, string, error) {
			reports, err := st.Sessions(ctx)
			return reports, "", err
		},
	}, p)
	if p.Grants.Has(capability.GraphWrite) {
		defer st.Store.UpdateQuietly(ctx, func(tx *store.Tx) error { return tx.Graph(work.Dir).Clear() }) //nolint:errcheck // no workspace will see what is left
	}
	// A module is compiled even if it only handles events.
	children := slices.DeleteFunc(slices.Clone(p.Children), func(c plugin.Child) bool { return c.Off != "" && c.Kind != plugin.Module })
	results := make([]Result, len(children))
	var running sync.WaitGroup
	for i, child := range children {
		running.Go(func() {
			m := g.newMember(child)
			listed, err := m.probe(ctx)
			if err != nil {
				err = masked{err, g.log.Mask(err.Error())}
				m.journal.say("%v", err)
			}
			var a activity
			m.journal.flush(&a)
			_ = a.save(st) // the result has them too
			results[i] = Result{child, listed, err, a.refusals}
		})
	}
	running.Wait()
	return results
}

// A masked error says what another does, without the plugin's secrets.
type masked struct {
	cause error
	text  string
}

func (m masked) Error() string { return m.text }
func (m masked) Unwrap() error { return m.cause }
