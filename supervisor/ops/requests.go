package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"paddock/capability"
	"paddock/supervisor/ask"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// A WaitingRequest is a need that the person has yet to answer.
type WaitingRequest struct {
	store.Request
	Question   string `json:"question"`
	Lasting    string `json:"lasting"`     // what granting it means
	ForProject bool   `json:"for_project"` // an answer holds for the workspace's project alone

	plugin *plugin.Plugin
}

// Requests returns the requests that wait, of one plugin or of all.
func Requests(ctx context.Context, s *state.State, name string) ([]WaitingRequest, error) {
	stored, err := store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.Request, error) { return tx.Requests(name) })
	waiting := []WaitingRequest{}
	for _, r := range stored {
		at, gone := state.NamedPlace(r.Workspace)
		p, failure := s.Plugin(ctx, r.Plugin, at)
		if gone != nil || failure != nil || p.Off != "" || !p.MayAsk(r.Capability) {
			continue
		}
		// One answer may be for every project.
		if !slices.ContainsFunc(waiting, func(w WaitingRequest) bool {
			return w.Plugin == r.Plugin && w.Capability == r.Capability && w.plugin.ScopeFor(w.Capability) == p.ScopeFor(r.Capability)
		}) {
			q := ask.NewQuestion(p, r.Capability)
			waiting = append(waiting, WaitingRequest{r, q.Message, q.Lasting, p.ScopeFor(r.Capability) != project.Everywhere, p})
		}
	}
	return waiting, err
}

// AnswerRequest grants what a request asks for, or refuses it so that it is not asked again.
func AnswerRequest(ctx context.Context, s *state.State, r WaitingRequest, allow bool) error {
	if err := s.Settle(ctx, r.plugin, capability.Set{r.Capability}, allow); err != nil {
		return err
	}
	return s.Store.UpdateQuietly(ctx, func(tx *store.Tx) error { return tx.DeleteRequest(r.Request) })
}

// sessionGrants words what running sessions allow a plugin beyond its record. Each note follows its name.
func sessionGrants(ctx context.Context, s *state.State, name string) (notes []string, _ error) {
	sessions, err := s.Sessions(ctx)
	for _, session := range sessions {
		for _, c := range session.Granted[name] {
			notes = append(notes, fmt.Sprintf("was allowed %s in the session of process %d", c, session.PID))
		}
	}
	return notes, err
}

// askedFor returns the capabilities that a plugin has needed, or has for a session. They can be revoked, although no record grants them.
func askedFor(tx *store.Tx, name string) (asked capability.Set, _ error) {
	refusals, err := tx.Refusals(name)
	for _, r := range refusals {
		asked = asked.With(r.Needs)
	}
	reports, failure := tx.Reports()
	for _, report := range reports {
		asked = asked.With(report.Granted[name]...)
	}
	return asked.Without(""), errors.Join(err, failure)
}
