package ops

import (
	"context"
	"fmt"
	"strings"
	"time"

	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// failingCalls is how many calls must fail in a row before that is the plugin's trouble, and not an agent's mistake.
const failingCalls = 3

// A Trouble is a reason that a plugin does not work, although it is approved and enabled.
type Trouble struct {
	Kind  string `json:"kind" jsonschema:"program, setting, off, part, calls or events"`
	Brief string `json:"brief" jsonschema:"in two or three words"`
	Text  string `json:"text"`
}

// troubles returns those that the plugin's record shows, most pressing first.
func troubles(p *plugin.Plugin) (all []Trouble) {
	if err := state.CheckPrograms(p); err != nil {
		all = append(all, Trouble{"program", "its program is gone", err.Error()})
	}
	for _, setting := range p.MissingSettings() {
		if _, stored := p.Record.Secrets[setting.Key]; !stored { // a list does not read their values
			all = append(all, Trouble{"setting", "needs " + setting.Key, p.ErrMissing(setting).Error()})
		}
	}
	kind, brief := "part", "partly off"
	if p.AllRefused() {
		kind, brief = "off", "needs a grant"
	}
	for _, part := range p.RefusedParts() {
		all = append(all, Trouble{kind, brief, fmt.Sprintf("Off: %s %s.", part.Name, part.Why)})
	}
	return all
}

// failures returns, by plugin, the troubles that its recent calls and a workspace's events show.
func failures(ctx context.Context, s *state.State, at project.Place) (map[string][]Trouble, error) {
	return store.Get(ctx, s.Store, func(tx *store.Tx) (map[string][]Trouble, error) {
		found := map[string][]Trouble{}
		names, err := tx.WithFailedCalls(time.Now().Add(-time.Hour))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			recent, err := tx.Trail(store.Filter{Plugin: name, Limit: 50})
			if err != nil {
				return nil, err
			} else if failed := failedInARow(recent); failed >= failingCalls {
				found[name] = []Trouble{{"calls", "calls fail", fmt.Sprintf("Its last %d calls failed; `paddock logs %s` has what it printed.", failed, name)}}
			}
		}
		queues, err := tx.FailedEvents(at.Workspace)
		for _, q := range queues {
			text := fmt.Sprintf("%d of its events could not be delivered; `paddock events failed %s` says why.", q.Failed, q.Plugin)
			found[q.Plugin] = append(found[q.Plugin], Trouble{"events", "events failed", text})
		}
		return found, err
	})
}

// failedInARow counts the calls of its tools in the last hour since one succeeded or the operator changed something.
func failedInARow(newestFirst []store.Entry) (failed int64) {
	for _, e := range newestFirst {
		// Handlers, host calls and requests have subjects such as "on timer".
		ofTool := e.Kind == store.CallEntry && !strings.Contains(e.Subject, " ")
		if e.Kind == store.ChangeEntry || ofTool && e.Outcome == store.Succeeded || time.Since(e.Time) > time.Hour {
			break
		} else if ofTool && e.Outcome == store.Failed {
			failed += e.Count
		}
	}
	return failed
}
