package ops

import (
	"context"
	"errors"
	"slices"

	"paddock/supervisor/offer"
	"paddock/supervisor/store"
)

// Resurvey records again what a plugin offers, after a change of its grants or
// settings. Definitions that were already waiting for approval go on waiting, as do
// those that raise an alarm, and a child that fails keeps its record.
func (s *State) Resurvey(ctx context.Context, name, workspace string) ([]Survey, error) {
	p, err := s.approvedSomewhere(ctx, name, workspace)
	if err != nil || !p.Approved || p.CheckSettings() != nil {
		return nil, err
	}
	surveys := s.surveyOffers(ctx, p)
	if len(surveys) == 0 {
		return nil, nil
	}
	return surveys, s.edit(ctx, name, func(e *edit) error {
		if e.Approved == nil || e.Approved.ID != p.Version.ID {
			return nil // the approval that came in between has recorded its own
		}
		known, err := e.tx.AllOffers(name, p.Version.ID)
		if err != nil {
			return err
		}
		waiting := p.keepHeld(surveys, known)
		if err := e.accept(e.Approved, surveys); err != nil {
			return err
		}
		for _, seen := range waiting {
			err = errors.Join(err, e.tx.PutOffer(seen))
		}
		return err
	})
}

// keepHeld takes out of surveys what is alarming or held in any workspace, and returns the offers that showed the latter.
func (p *Plugin) keepHeld(surveys []Survey, known []store.Offer) (waiting []store.Offer) {
	for i := range surveys {
		survey := &surveys[i]
		if survey.Err != nil {
			continue
		}
		for _, seen := range known {
			if seen.Child != survey.Child.Name {
				continue
			}
			if held := p.Held(survey.Child, &seen.Offer); len(held) > 0 {
				survey.Offer, waiting = offer.Undo(survey.Offer, held), append(waiting, seen)
			}
		}
		survey.Alarming = slices.DeleteFunc(p.Held(survey.Child, &survey.Offer), func(c offer.Change) bool { return len(findingsIn(c).Alarms()) == 0 })
		survey.Offer = offer.Undo(survey.Offer, survey.Alarming)
		survey.Changes = offer.Diff(p.acceptedOffer(survey.Child), p.declared(survey.Child, survey.Offer))
	}
	return waiting
}
