package session

import (
	"paddock/manifest"
	"paddock/supervisor/events"
	"paddock/supervisor/ops"
)

// feeds returns all that a plugin's events come from.
func (r *reactor) feeds(snapshot *ops.Plugin) (feeds []events.Feed) {
	for _, s := range snapshot.Subscriptions() {
		add := func(family string, listen events.Listen) {
			if s.TakesAny(family) {
				feeds = append(feeds, events.Feed{Name: family + " for " + s.Name, For: s.Name, Listen: listen})
			}
		}
		add(manifest.TimerEvents, events.Timer(s.Every.Duration()))
		if snapshot.Workspace != "" {
			add(manifest.GraphEvents, events.Graph)
		}
	}
	return feeds
}
