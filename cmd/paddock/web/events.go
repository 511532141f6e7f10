package web

import (
	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

type reactions struct {
	Reacts bool              `json:"reacts" jsonschema:"it has subscriptions or sources"`
	Queue  store.QueueStatus `json:"queue"`
	Events []store.Event     `json:"events" jsonschema:"newest first"`
}

type eventQuery struct {
	State string `json:"state,omitempty" jsonschema:"only those that are waiting, done or failed"`
	Limit int    `json:"limit,omitempty" jsonschema:"100 unless given"`
}

func (c *call) events(in eventQuery) (out reactions, err error) {
	if in.Limit, err = rows(in.Limit); err != nil {
		return out, err
	}
	p, err := c.state.Plugin(c.ctx, c.name(), c.place())
	if err != nil {
		return out, err
	}
	filter := store.EventFilter{Plugin: p.Name, Workspace: c.workspace, State: in.State, Limit: in.Limit}
	queues, err := ops.EventQueues(c.ctx, c.state, filter)
	if err != nil {
		return out, err
	} else if len(queues) > 0 {
		out.Queue = queues[0]
	}
	out.Reacts = p.Reacts()
	out.Events, err = ops.Events(c.ctx, c.state, filter)
	return out, err
}

type replaying struct {
	ID     int64 `json:"id,omitempty" jsonschema:"only this one; by default all that failed"`
	Resend bool  `json:"resend,omitempty" jsonschema:"also repeat the calls whose outcome is unknown"`
}

type replayed struct {
	Count int `json:"count"`
}

func (c *call) replay(in replaying) (replayed, error) {
	count, err := ops.Replay(c.ctx, c.state, store.EventFilter{ID: in.ID, Plugin: c.name(), Workspace: c.workspace}, in.Resend)
	return replayed{count}, err
}
