package plugintest

import (
	"context"
	"errors"
	"slices"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/peer"
	"paddock/supervisor/plugin"
	"paddock/supervisor/runner"
	"paddock/supervisor/session"
)

// send sends one test's event and judges how its handlers ended.
func (t *test) send(ctx context.Context, s *session.Session, declared manifest.Test) error {
	if needed, guarded := manifest.NeededToSee(declared.Event); guarded && !t.plugin.Grants.Has(needed) {
		return needsAllow(capability.Set{needed})
	}
	before, data := len(t.refusalsSince(0)), declared.Data
	if data == nil {
		data = []byte("{}")
	}
	err := s.SendEvent(ctx, t.plugin.Name, declared.Event, data)
	if lacking := t.lacking(t.refusalsSince(before)); lacking != nil {
		return lacking
	} else if err != nil && declared.Fails {
		return judge(declared, peer.Result{Text: err.Error(), Failed: true})
	} else if declared.Fails {
		return errors.New("its handlers should have failed")
	}
	return err
}

// checkMainTakesEvents finds a main that rejects every event, where no test has sent it one.
// What it makes of an event without data is not judged.
func (t *test) checkMainTakesEvents(ctx context.Context, s *session.Session) {
	for _, on := range t.untestedHandlers() {
		if len(on.Run) > 0 || t.plugin.Child(plugin.MainName).Kind != plugin.Main {
			continue
		}
		if err := s.ProbeHandler(ctx, t.plugin.Name, on); errors.Is(err, runner.ErrNoEvents) {
			t.check("main takes events", func() error { return err })
			return
		}
	}
}

func (t *test) untestedHandlers() []manifest.Subscription {
	return slices.DeleteFunc(slices.Clone(t.plugin.Manifest.On), func(on manifest.Subscription) bool {
		return slices.ContainsFunc(t.plugin.Manifest.Tests, func(declared manifest.Test) bool { return on.Takes(declared.Event) })
	})
}
