package mcpbridge

import (
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// All children share one stream to the harness, so an answer waits behind
// whatever another child has sent. Each child therefore has an allowance of
// notifications, in which a large one counts once for each KiB.
const (
	notifyRate  = 500 // a second
	notifyBurst = 1000

	// A flooding child is read slowly, or it would take a processor from the others.
	dropsPerPause = 64
	floodPause    = time.Millisecond
)

// An allowance limits one child's notifications. Only the link's reader uses it.
type allowance struct {
	limiter *rate.Limiter
	dropped int
	toldAt  time.Time // when the harness last heard of a loss
}

func newAllowance() allowance { return allowance{limiter: rate.NewLimiter(notifyRate, notifyBurst)} }

func weight(m *wire.Message) int { return min(1+len(m.Line)>>10, notifyBurst) }

// admits reports whether a notification that can be left out is to be passed on.
func (a *allowance) admits(m *wire.Message, later *wire.Later) bool {
	if a.limiter.AllowN(time.Now(), weight(m)) {
		return true
	}
	if a.dropped++; a.dropped%dropsPerPause == 0 {
		later.Now()
		time.Sleep(floodPause)
	}
	return false
}

// await waits until a notification that must not be lost can be passed on.
func (a *allowance) await(m *wire.Message, later *wire.Later) {
	if delay := a.limiter.ReserveN(time.Now(), weight(m)).Delay(); delay > 0 {
		later.Now()
		time.Sleep(delay)
	}
}

// lossNotice returns a log message to send in place of one that is left out, at most once a second.
func (a *allowance) lossNotice(level []byte) jsonscan.Object {
	if time.Since(a.toldAt) < time.Second {
		return nil
	}
	a.toldAt = time.Now()
	text := fmt.Sprintf("Paddock is leaving out log messages, since the server sends more than %d a second.", notifyRate)
	return jsonscan.Object{}.Set("level", level).SetText("data", text)
}
