package session

import (
	"slices"
	"time"

	"paddock/supervisor"
	"paddock/supervisor/store"
)

// A session rests while it has no child and no call. Its timers then fire only at this interval, in case a notice was lost.
const restInterval = 30 * time.Second

// wake ends a rest.
func (s *Session) wake() {
	if s.resting.Swap(false) {
		poke(s.lookDue)
		poke(s.reportDue)
	}
}

// pause returns how long a timer with some interval waits now.
func (s *Session) pause(interval time.Duration) time.Duration {
	if s.resting.Load() {
		return restInterval
	}
	return interval
}

func isIdle(report store.Report) bool {
	return len(report.Calling) == 0 && !slices.ContainsFunc(report.Children, func(c store.ChildReport) bool {
		return len(c.Draining) > 0 || !slices.Contains([]string{"off", string(supervisor.Stopped), string(supervisor.CutOff)}, c.State)
	})
}

func poke(due chan<- struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}
