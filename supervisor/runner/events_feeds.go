package runner

import (
	"context"
	"fmt"
	"slices"

	"paddock/manifest"
	"paddock/sandbox/paths"
	"paddock/supervisor/backend/agents"
	"paddock/supervisor/events"
	"paddock/supervisor/events/connect"
	"paddock/supervisor/events/poll"
	"paddock/supervisor/plugin"
	"paddock/supervisor/policy"
)

// feeds returns all that a plugin's events come from.
func (g *Group) feeds(snapshot *plugin.Plugin) (feeds []events.Feed) {
	rules := policy.Guard(snapshot)
	// A grant within the workspace may open a private file to this plugin alone.
	opened := slices.DeleteFunc(slices.Concat(rules.Read, rules.Write), func(path string) bool {
		return path == snapshot.Workspace || !paths.Within(path, snapshot.Workspace)
	})
	for _, on := range snapshot.Subscriptions() {
		add := func(family string, listen events.Listen) {
			if on.TakesAny(family) {
				feeds = append(feeds, events.Feed{Name: family + " events for " + on.Name, For: on.Name, Listen: listen})
			}
		}
		add(manifest.TimerEvents, events.Timer(on.Every.Duration()))
		if tree, err := g.env.State.Folder(snapshot.Workspace, rules).Tree(); err == nil && snapshot.Workspace != "" {
			add(manifest.FileEvents, g.env.trees.Watch(fmt.Sprintf("%q", [][]string{rules.Folders, rules.Patterns, opened}), tree, on))
			add(manifest.GraphEvents, events.Graph)
			add(manifest.AgentEvents, events.Agents(g.presentAgents))
		}
	}
	for _, from := range snapshot.Sources() {
		feed := events.Feed{Name: from.Kind()}
		if from.Type == manifest.Poll {
			feed.Listen = poll.Listen(from, func(ctx context.Context) ([]byte, error) {
				ctx, cancel := g.withRunLimit(ctx)
				defer cancel()
				return g.env.Poll(ctx, g.name, from)
			})
		} else {
			feed.Listen = connect.Listen(snapshot, from)
		}
		feeds = append(feeds, feed)
	}
	return feeds
}

func (g *Group) presentAgents(ctx context.Context) (map[string]any, error) {
	reports, err := g.env.State.Sessions(ctx)
	present := map[string]any{}
	for _, agent := range agents.Of(reports, g.Plugin().Workspace) {
		present[agent.ID] = map[string]any{"id": agent.ID, "name": agent.Name, "version": agent.Version, "connected": agent.Connected}
	}
	return present, err
}
