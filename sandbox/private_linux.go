package sandbox

import (
	"errors"
	"fmt"
	"sync"

	"paddock/sandbox/filter"
	"paddock/sandbox/fsrules"
)

var errNeedsBroker = errors.New("it cannot be given a folder that is writable, very large or on a network")

func needsBroker(hasListener bool) error {
	return fmt.Errorf("%w: %s", errNeedsBroker, brokerProblem(hasListener))
}

// canReadCalls reports whether the broker may read a child's memory.
var canReadCalls = sync.OnceValue(func() bool { return brokerProblem(true) == "" })

// withoutBroker returns the filter for when the kernel gives no listener. There
// is none if the layout cannot do without the broker.
func (m machine) withoutBroker(layout *fsrules.Layout) (string, error) {
	switch {
	case !layout.Exposed() && !layout.WritesGuarded():
		return programFor(filter.Options{ABI: m.abi}), nil
	case !canReadCalls():
		return "", needsBroker(true)
	}
	return "", nil
}

// followPrivateFiles hides the private files that appear under a Landlock rule. A broker
// that sees every read does that by itself, once the layout tells it. Any other child is killed.
func (p *Process) followPrivateFiles(layout *fsrules.Layout, readsSeen bool) {
	review := func() {
		if layout.Review() && !readsSeen {
			p.exposed.Store(true)
			p.keeper.kill()
		}
	}
	p.unfollow = layout.Guard().Watch(review)
	review()
}
