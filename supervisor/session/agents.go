package session

import (
	"context"
	"slices"
	"strings"

	"paddock/mcpbridge"
	"paddock/supervisor/ask"
	"paddock/supervisor/store"
)

// sessions returns the running sessions' reports, with this one's as it stands now, and its id.
func (s *Session) sessions(ctx context.Context) ([]store.Report, string, error) {
	own, err := s.currentReport()
	if err != nil {
		return nil, "", err
	}
	reports, err := s.state.Sessions(ctx)
	if i := slices.IndexFunc(reports, func(r store.Report) bool { return r.ID == own.ID }); i >= 0 {
		reports[i] = own
	} else {
		reports = append(reports, own)
	}
	return reports, own.ID, err
}

// withMail adds to a call's note what plugins have sent to the agent. Only an answer that the harness will read takes it.
func (s *Session) withMail(finished func(mcpbridge.Call) string) func(mcpbridge.Call) string {
	return func(call mcpbridge.Call) string {
		note := finished(call)
		if !call.FromHarness || call.Cancelled {
			return note
		}
		return strings.TrimSpace(note + "\n" + s.env.Mailbox.Take())
	}
}

// openDialog returns a way to ask the person during a call to a plugin's child.
func (s *Session) openDialog(name, child string) (ask.Dialog, error) {
	if s.options.Terminal != nil && s.directCalls.Load() > 0 {
		return s.options.Terminal, nil
	}
	dialog, err := s.bridge.OpenDialog(name, child)
	if err != nil {
		return nil, err
	}
	return ask.Form{Dialog: dialog}, nil
}
