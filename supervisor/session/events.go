package session

import (
	"context"
	"fmt"

	"paddock/manifest"
	"paddock/supervisor/runner"
)

// SendEvent is [runner.Group.SendEvent] for a plugin that is served.
func (s *Session) SendEvent(ctx context.Context, name, kind string, data []byte) error {
	return s.withGroup(name, func(g *runner.Group) error { return g.SendEvent(ctx, kind, data) })
}

// ProbeHandler is [runner.Group.ProbeHandler] for a plugin that is served.
func (s *Session) ProbeHandler(ctx context.Context, name string, on manifest.Subscription) error {
	return s.withGroup(name, func(g *runner.Group) error { return g.ProbeHandler(ctx, on) })
}

func (s *Session) withGroup(name string, use func(*runner.Group) error) error {
	for _, g := range s.currentGroups() {
		if g.Plugin().Name == name {
			return use(g)
		}
	}
	return fmt.Errorf("%s is not served", name)
}
