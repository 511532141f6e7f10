package session

import (
	"context"
	"errors"

	"paddock/manifest"
	"paddock/supervisor/backend/agents"
	"paddock/supervisor/events"
	"paddock/supervisor/events/connect"
	"paddock/supervisor/events/poll"
	"paddock/supervisor/events/watch"
	"paddock/supervisor/ops"
)

// feeds returns all that a plugin's events come from.
func (s *Session) feeds(snapshot *ops.Plugin) (feeds []events.Feed) {
	for _, on := range snapshot.Subscriptions() {
		add := func(family string, listen events.Listen) {
			if on.TakesAny(family) {
				feeds = append(feeds, events.Feed{Name: family + " events for " + on.Name, For: on.Name, Listen: listen})
			}
		}
		add(manifest.TimerEvents, events.Timer(on.Every.Duration()))
		if tree, err := s.state.Folder(snapshot.Workspace).Tree(); err == nil && snapshot.Workspace != "" {
			add(manifest.FileEvents, watch.Watch(tree, on))
			add(manifest.GraphEvents, events.Graph)
			add(manifest.AgentEvents, events.Agents(s.presentAgents))
		}
	}
	for _, from := range snapshot.Sources() {
		feed := events.Feed{Name: from.Kind()}
		if from.Type == manifest.Poll {
			feed.Listen = poll.Listen(from, func(ctx context.Context) ([]byte, error) { return s.poll(ctx, snapshot, from) })
		} else {
			feed.Listen = connect.Listen(&snapshot.Plugin, from)
		}
		feeds = append(feeds, feed)
	}
	return feeds
}

func (s *Session) presentAgents(ctx context.Context) (map[string]any, error) {
	reports, err := s.state.Sessions(ctx)
	workspace, _ := s.where()
	present := map[string]any{}
	for _, agent := range agents.Of(reports, workspace) {
		present[agent.ID] = map[string]any{"id": agent.ID, "name": agent.Name, "version": agent.Version, "connected": agent.Connected}
	}
	return present, err
}

// poll calls a source's tool along the path that an agent's call takes.
func (s *Session) poll(ctx context.Context, snapshot *ops.Plugin, from manifest.Source) ([]byte, error) {
	ctx, cancel := withRunLimit(ctx, snapshot)
	defer cancel()
	if err := s.CatchUp(); err != nil { // the refresh that started this feed may have yet to tell the bridge
		return nil, err
	}
	for _, tool := range s.Tools(ctx) {
		if tool.Plugin == snapshot.Name && tool.Answers(from.Tool) {
			return s.Call(ctx, tool.Name, from.Arguments)
		}
	}
	return nil, errors.New("it is not served; `paddock show " + snapshot.Name + "` lists the tools")
}
