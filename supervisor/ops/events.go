package ops

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/store"
)

// Events returns the newest events that pass a filter, newest first.
func (s *State) Events(ctx context.Context, filter store.EventFilter) ([]store.Event, error) {
	return store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.Event, error) {
		if filter.Plugin != "" {
			if _, err := tx.Plugin(filter.Plugin); err != nil {
				return nil, err
			}
		}
		return tx.Events(filter)
	})
}

// Replay gives the failed events that pass a filter five new attempts, and returns how many they were. Changes
// that they made before are not made again. Nor are calls of unknown outcome, unless resend is set.
func (s *State) Replay(ctx context.Context, filter store.EventFilter, resend bool) (count int, err error) {
	filter.State = store.EventFailed
	err = s.Store.Note(ctx, func(tx *store.Tx) error {
		failed, err := tx.Events(filter)
		if count = len(failed); err == nil && count == 0 && filter.ID != 0 {
			return fmt.Errorf("event %d is not among the failed ones; `paddock events failed` lists them", filter.ID)
		}
		for _, e := range failed {
			if err := errors.Join(tx.Replay(e.ID, resend), tx.AuditChange(e.Plugin, e.Workspace, "replayed", fmt.Sprintf("event %d", e.ID))); err != nil {
				return err
			}
		}
		return err
	})
	return count, err
}

// EventQueues sums up the queues of a filter's plugin and workspace. The report of a queue that nothing handles now is empty.
func (s *State) EventQueues(ctx context.Context, filter store.EventFilter) ([]store.QueueStatus, error) {
	queues, err := store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.QueueStatus, error) { return tx.Queues(filter.Plugin, filter.Workspace) })
	for i, q := range queues {
		if !locked(s.EventLock(q.Plugin, q.Workspace)) {
			queues[i].QueueReport = store.QueueReport{}
		}
	}
	return queues, err
}

// EventLock returns the file that is locked by the one process that handles a plugin's events in a workspace.
func (s *State) EventLock(plugin, workspace string) string {
	return s.path(eventsDir, fmt.Sprintf("%s-%.8x.lock", plugin, sha256.Sum256([]byte(workspace))))
}

// Reacts reports whether the plugin has subscriptions or sources.
func (p *Plugin) Reacts() bool { return len(p.Manifest.On)+len(p.Manifest.Sources) > 0 }

// Epoch counts the times that the plugin has been disabled in its workspace.
func (p *Plugin) Epoch() (count int) {
	for workspace, scope := range p.Record.Scopes {
		if workspace == store.Everywhere || workspace == p.Workspace {
			count += scope.Disables
		}
	}
	return count
}

// Subscriptions returns the plugin's subscriptions, without the kinds of event that it may not see or cannot handle.
func (p *Plugin) Subscriptions() (allowed []manifest.Subscription) {
	for _, s := range p.Manifest.On {
		s.Events = slices.DeleteFunc(slices.Clone(s.Events), func(kind string) bool {
			needed, guarded := manifest.NeededToSee(kind)
			return guarded && !p.Grants.Has(needed)
		})
		if len(s.Run) > 0 && !p.Grants.Has(capability.Exec(s.Run[0])) || len(s.Events) == 0 {
			continue
		}
		patterns := s.Match
		s.Match = nil
		for field, pattern := range patterns {
			store.Set(&s.Match, field, p.variables().Expand(pattern))
		}
		allowed = append(allowed, s)
	}
	return allowed
}

// Sources returns the plugin's sources with their settings filled in, except those whose URL is left empty.
func (p *Plugin) Sources() (sources []manifest.Source) {
	variables := p.variables()
	for key := range p.SecretFiles { // Paddock itself is the reader here
		if content, err := os.ReadFile(p.Settings[key]); err == nil {
			variables.Settings[key] = strings.TrimRight(string(content), "\r\n")
		}
	}
	for _, source := range p.Manifest.Sources {
		if source = source.Expanded(variables); source.URL != "" || source.Type == manifest.Poll {
			sources = append(sources, source)
		}
	}
	return sources
}

func (p *Plugin) variables() manifest.Variables {
	v := manifest.Variables{Plugin: p.Dir, Workspace: p.Workspace, Settings: map[string]string{}, Declared: p.Manifest.Settings}
	maps.Copy(v.Settings, p.Settings)
	return v
}
