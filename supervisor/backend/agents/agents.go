// Package agents stands behind the agents calls. An agent is a harness that is
// connected through a serve, and the sessions' reports say which those are.
//
// Start with [Agents]. A message for one waits in its session's [Mailbox].
package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"paddock/capability/host"
	"paddock/manifest"
	"paddock/supervisor/backend/terminal"
	"paddock/supervisor/backend/transcript"
	"paddock/supervisor/store"
)

// Agents are those of one workspace, as one plugin reaches them. They implement [host.Agents].
type Agents struct {
	Plugin, Workspace string
	// Sessions returns the reports of the running sessions, and the id of the one that the plugin runs in.
	Sessions func(context.Context) (reports []store.Report, current string, err error)
	Mask     func(text string) string // hides the plugin's secrets
	// Mailbox is the current session's. Folder returns the folder that any session holds.
	Mailbox *Mailbox
	Folder  func(session string) string

	Terminals terminal.Terminals
	MaxStarts func() int
}

// Of returns the agents among some sessions.
func Of(reports []store.Report, workspace string) []host.Agent {
	list := []host.Agent{}
	for _, report := range reports {
		if isAgent(report, workspace) {
			list = append(list, describe(report))
		}
	}
	return list
}

func isAgent(report store.Report, workspace string) bool {
	return report.Client != "" && report.Workspace == workspace && workspace != ""
}

func describe(report store.Report) host.Agent {
	agent := host.Agent{
		ID: report.ID, Name: report.Client, Version: strings.TrimSpace(strings.TrimPrefix(report.Harness, report.Client)),
		Connected: report.Started.UTC(), Calling: append([]string{}, report.Calling...),
	}
	for _, child := range report.Children {
		if child.Child != manifest.EventsChild {
			agent.Calls += child.Calls
		}
	}
	return agent
}

// A connected agent has the process id of its serve.
type connected struct {
	host.Agent
	pid int
}

func (a Agents) connected(ctx context.Context) (all []connected, _ error) {
	reports, current, err := a.Sessions(ctx)
	for _, report := range reports {
		// Sessions that have no workspace have nothing in common.
		if isAgent(report, a.Workspace) || report.ID == current && report.Client != "" {
			agent := connected{describe(report), report.PID}
			agent.Current = report.ID == current
			all = append(all, agent)
		}
	}
	return all, err
}

const errNone = host.NotFound("no agent is connected to this workspace")

func (a Agents) find(ctx context.Context, id string) (connected, error) {
	all, err := a.connected(ctx)
	i := slices.IndexFunc(all, func(agent connected) bool { return agent.ID == id || id == "" && (agent.Current || len(all) == 1) })
	switch {
	case err != nil:
	case i >= 0:
		return all[i], nil
	case id != "":
		err = host.NotFound(fmt.Sprintf("no agent %.40q is connected to this workspace; agents.list gives the ids", id))
	case len(all) == 0:
		err = errNone
	default:
		err = errors.New("several agents are connected to this workspace; give the id of one")
	}
	return connected{}, err
}

// List returns the agents.
func (a Agents) List(ctx context.Context, _ host.Nothing) (list host.AgentList, _ error) {
	all, err := a.connected(ctx)
	for _, agent := range all {
		list.Agents = append(list.Agents, agent.Agent)
	}
	return list, err
}

// Get returns one.
func (a Agents) Get(ctx context.Context, p host.AgentParams) (host.Agent, error) {
	agent, err := a.find(ctx, p.ID)
	return agent.Agent, err
}

// Transcript returns what one and its person have said.
func (a Agents) Transcript(ctx context.Context, p host.TranscriptParams) (host.Transcript, error) {
	agent, err := a.find(ctx, p.ID)
	if err != nil {
		return host.Transcript{}, err
	}
	reports, _, err := a.Sessions(ctx)
	if err != nil {
		return host.Transcript{}, err
	}
	whose := transcript.Agent{Name: agent.Name, Serve: agent.pid}
	for _, report := range reports {
		if report.ID != agent.ID {
			whose.Others = append(whose.Others, report.PID)
		}
	}
	return transcript.Read(ctx, whose, cmp.Or(p.Limit, 100))
}

// Send returns once the message waits for the next tool result of one agent, or of each.
func (a Agents) Send(ctx context.Context, p host.SendParams) (sent host.Sent, _ error) {
	all, err := a.connected(ctx)
	if p.ID != "" {
		var one connected
		one, err = a.find(ctx, p.ID)
		all = []connected{one}
	}
	if err != nil {
		return sent, err
	}
	err = errNone
	for _, agent := range all {
		if note := quote(a.Plugin, a.Mask(p.Text)); agent.Current {
			err = a.Mailbox.put(note)
		} else {
			err = post(ctx, a.Folder(agent.ID), note)
		}
		if err == nil {
			sent.Agents++
		}
	}
	if sent.Agents > 0 {
		return sent, nil
	}
	return sent, err
}
