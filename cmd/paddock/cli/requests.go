package cli

import (
	"context"
	"fmt"

	"paddock/manifest/plain"
	"paddock/supervisor/ask"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

const (
	answerAlways = "always"
	answerBlock  = "block for good"
)

// answerAllRequests is approve with no name. Without a terminal it only lists what waits.
func (a *app) answerAllRequests(ctx context.Context) error {
	requests, err := ops.Requests(ctx, a.state, "")
	if err != nil {
		return err
	} else if a.interactive() && !a.json && len(requests) > 0 {
		return a.answerRequests(ctx, requests)
	}
	return a.report(requests, func() {
		if a.showRequests(requests); len(requests) == 0 {
			a.say("No requests are waiting. To approve a plugin, name it: paddock approve NAME")
		}
	})
}

// answerRequestsFirst asks a person about a plugin's requests. done means that nothing else of it waits.
func (a *app) answerRequestsFirst(ctx context.Context, name string, at project.Place, given answers) (done bool, _ error) {
	if given.unattended() || given.details {
		return false, nil
	}
	requests, err := ops.Requests(ctx, a.state, name)
	if err != nil || len(requests) == 0 {
		return false, err
	} else if !a.interactive() {
		a.showRequests(requests)
		return false, nil
	} else if err := a.answerRequests(ctx, requests); err != nil {
		return false, err
	}
	d, err := ops.Describe(ctx, a.state, name, at)
	if err != nil {
		return false, err
	}
	held, err := ops.HeldIn(ctx, a.state, name, at)
	return !d.Update && len(held) == 0 && (d.Approved || at.Workspace == ""), err
}

func (a *app) answerRequests(ctx context.Context, requests []ops.WaitingRequest) error {
	for _, r := range requests {
		a.say("\n%s\nIf you allow it, %s", r.Question, r.Lasting)
		answer, err := a.askOneOf(ctx, "Allow it?", answerBlock)
		if err == nil && answer != answerNo {
			err = ops.AnswerRequest(ctx, a.state, r, answer == answerYes)
		}
		switch {
		case err != nil:
			return err
		case answer == answerYes:
			a.say("Granted %s to %s. The call can be repeated.", plain.Line(string(r.Capability)), r.Plugin)
		case answer == answerBlock:
			a.say("Paddock will not ask again. To change your mind, use `paddock grant`.")
		}
	}
	return nil
}

func (a *app) showRequests(requests []ops.WaitingRequest) {
	if len(requests) > 0 {
		a.say("\nRequests that wait; `paddock approve` asks about each on a terminal")
	}
	for _, r := range requests {
		command := []string{"paddock", "grant", r.Plugin, string(r.Capability)}
		if r.ForProject {
			command = append(command, "--workspace", r.Workspace)
		}
		a.say("  %s\n    to allow it: %s", plain.Line(r.Question), plugin.ShellLine(command...))
	}
}

// A terminalDialog asks during a call from the command line, whose session ends with the call.
type terminalDialog struct{ *console }

func (t terminalDialog) Ask(ctx context.Context, q ask.Question) ask.Choice {
	fmt.Fprintln(t.stderr, plain.Text(q.Message))
	switch answer, err := t.askOneOf(ctx, "Allow it for this call?", answerAlways); {
	case err != nil:
		return ask.Unanswered
	case answer == answerAlways:
		t.warn("%s", q.Lasting)
		return ask.Always
	case answer == answerNo:
		return ask.Deny
	}
	return ask.Session
}

func (terminalDialog) Close() {}
