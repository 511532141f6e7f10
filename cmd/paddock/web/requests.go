package web

import (
	"net/http"

	"paddock/capability"
	"paddock/supervisor/ops"
)

func (c *call) requests(none) ([]ops.WaitingRequest, error) { return ops.Requests(c.ctx, c.state, "") }

type requestAnswer struct {
	Capability capability.Capability `json:"capability"`
	Workspace  string                `json:"workspace" jsonschema:"the request's"`
	Allow      bool                  `json:"allow" jsonschema:"false refuses it, so that it is not asked again"`
}

func (c *call) answerRequest(in requestAnswer) (none, error) {
	waiting, err := ops.Requests(c.ctx, c.state, c.name())
	if err != nil {
		return none{}, err
	}
	for _, r := range waiting {
		if r.Capability == in.Capability && r.Workspace == in.Workspace {
			return none{}, ops.AnswerRequest(c.ctx, c.state, r, in.Allow)
		}
	}
	return none{}, failf(http.StatusNotFound, "no request of %s for %.100q waits; it may have been answered elsewhere", c.name(), in.Capability)
}
