package host

import (
	"context"
	"errors"
	"time"

	"paddock/capability"
)

// Agents are the harnesses that are connected to the workspace.
type Agents interface {
	List(context.Context, Nothing) (AgentList, error)
	Get(context.Context, AgentParams) (Agent, error)
	Transcript(context.Context, TranscriptParams) (Transcript, error)
	Send(context.Context, SendParams) (Sent, error)
	Attach(context.Context, AttachParams) (Nothing, error)
	Start(context.Context, StartParams) (TerminalID, error)
}

// An Agent is a harness with a serve of its own.
type Agent struct {
	ID        string    `json:"id"`
	Name      string    `json:"name" jsonschema:"what the client calls itself, such as claude-code"`
	Version   string    `json:"version,omitzero"`
	Connected time.Time `json:"connected"`
	Calling   []string  `json:"calling" jsonschema:"the tools that it is waiting for; of another serve, as of the last second"`
	Calls     int64     `json:"calls" jsonschema:"how many it has finished"`
	Current   bool      `json:"current,omitzero" jsonschema:"its serve is the one that runs this plugin"`
}

// An AgentList is agents, oldest first.
type AgentList struct {
	Agents []Agent `json:"agents"`
}

// AgentParams name an agent.
type AgentParams struct {
	ID string `json:"id,omitzero" jsonschema:"by default the current agent, or the only one"`
}

func (p AgentParams) subject() string { return p.ID }

// TranscriptParams ask for the end of a conversation.
type TranscriptParams struct {
	AgentParams
	Limit int `json:"limit,omitzero" jsonschema:"how many of the last messages: 100 unless given, up to 10,000"`
}

func (p TranscriptParams) check() error { return within("limit", p.Limit, maxItems) }

// A Transcript is what was said, oldest first.
type Transcript struct {
	Messages []Message `json:"messages" jsonschema:"role is user or assistant"`
}

// A Message is one thing that was said.
type Message struct {
	Role string    `json:"role"`
	Text string    `json:"text"`
	Time time.Time `json:"time,omitzero"`
}

// SendParams are a message for agents.
type SendParams struct {
	ID   string `json:"id,omitzero" jsonschema:"by default every agent in the workspace"`
	Text string `json:"text" jsonschema:"up to 8 KiB"`
}

func (p SendParams) subject() string { return p.ID }

func (p SendParams) check() error { return atMost("text", len(p.Text), maxWords) }

// Sent says how far a message went.
type Sent struct {
	Agents int `json:"agents" jsonschema:"how many will get it"`
}

// AttachParams are text for an agent's composer.
type AttachParams struct {
	AgentParams
	Text string `json:"text" jsonschema:"up to 8 KiB; line breaks and other control characters become spaces"`
}

func (p AttachParams) check() error { return atMost("text", len(p.Text), maxWords) }

// StartParams are what a new agent is told.
type StartParams struct {
	Prompt string `json:"prompt,omitzero" jsonschema:"up to 8 KiB; it needs agents:write too"`
}

func (p StartParams) refusal(grants capability.Set) *Refusal {
	if p.Prompt == "" {
		return need(grants, capability.AgentsStart)
	}
	return need(grants, capability.AgentsStart, capability.AgentsWrite)
}

func (p StartParams) check() error {
	return errors.Join(atMost("prompt", len(p.Prompt), maxWords), noNUL("prompt", p.Prompt))
}
