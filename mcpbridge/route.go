package mcpbridge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

const (
	// callOverhead is about what a waiting call costs beside its params.
	callOverhead = 1 << 10

	// noticeTime is how long a peer may go on lending a link that has ended.
	noticeTime = 2 * time.Second
)

var errRetired = errors.New("the plugin is no longer being served")

// A route is the way to one server. It outlasts updates, and restarts of the child.
//
// Calls that cannot be sent at once wait in its queue, in order, so that they
// hold up no other server's.
type route struct {
	bridge       *Bridge
	plugin, name string
	server       atomic.Pointer[Server]
	link         atomic.Pointer[Link] // the last one used
	ctx          context.Context      // ends when the server is no longer served
	retire       context.CancelFunc

	busy atomic.Bool // the queue is being worked off

	mu      sync.Mutex
	queue   []*call
	queued  int               // bytes
	watches map[string]*watch // by URI
}

func (b *Bridge) newRoute(plugin, name string) *route {
	r := &route{bridge: b, plugin: plugin, name: name}
	r.ctx, r.retire = context.WithCancel(context.Background())
	return r
}

func (r *route) label() string { return "plugin " + r.plugin }

// qualify makes an id that the child chose one that no other child can have.
func (r *route) qualify(own string) string { return r.plugin + "/" + r.name + "/" + own }

func (r *route) features() Features { return r.server.Load().Definitions.Features }

// A loan is a borrowed link.
type loan struct {
	peer Peer
	link *Link
}

func (l loan) giveBack() {
	if l.link != nil {
		l.peer.Return(l.link)
	}
}

// tryBorrow returns a loan with no link unless the child is running.
func (r *route) tryBorrow() loan {
	peer := r.server.Load().Peer
	return loan{peer, peer.TryBorrow()}
}

// borrow waits for a live link.
func (r *route) borrow(ctx context.Context) (loan, error) {
	var giveUp time.Time
	for {
		if r.ctx.Err() != nil {
			return loan{}, errRetired
		}
		peer := r.server.Load().Peer
		link, err := peer.Borrow(ctx)
		if err != nil {
			return loan{}, err
		}
		if !link.ended() {
			r.adopt(link)
			return loan{peer, link}, nil
		}
		// The child has ended, and its supervisor is about to notice.
		peer.Return(link)
		if giveUp.IsZero() {
			giveUp = time.Now().Add(noticeTime)
		}
		if time.Now().After(giveUp) || !sleep(ctx, 5*time.Millisecond) {
			return loan{}, errLinkDown
		}
	}
}

// forward sends c to the child: at once if it can, else through the queue.
// params last only during this call.
func (r *route) forward(c *call, params jsonscan.Object, later *wire.Later) {
	if !c.needsCheck() && !r.busy.Load() {
		loan := r.tryBorrow()
		if l := loan.link; l != nil && l.owner.Load() == r && l.logsFor(c.caller) && c.send(loan, params, later) == nil {
			return
		}
		loan.giveBack()
	}
	c.keep(params)
	r.enqueue(c)
}

func (r *route) enqueue(c *call) {
	r.mu.Lock()
	full := r.queued >= wire.MaxMessage
	if !full {
		r.queue, r.queued = append(r.queue, c), r.queued+c.params.Size()+callOverhead
		if !r.busy.Swap(true) {
			go r.work()
		}
	}
	r.mu.Unlock()
	if full {
		c.failed(errOverloaded)
	}
}

// work sends the waiting calls, in order, until there are none.
func (r *route) work() {
	for c := r.next(); c != nil; c = r.next() {
		ctx := c.context()
		if ctx.Err() != nil {
			continue
		}
		if err := c.check(); err != nil {
			c.failed(err)
			continue
		}
		if err := r.deliver(ctx, c); err != nil && ctx.Err() == nil {
			c.failed(err)
		}
	}
}

func (r *route) deliver(ctx context.Context, c *call) error {
	for {
		loan, err := r.borrow(ctx)
		if err != nil {
			if ctx.Err() == nil {
				defer r.failWaiting(err)
			}
			return err
		}
		loan.link.setLevel(ctx, c.caller)
		if err = c.send(loan, nil, nil); err != nil {
			loan.giveBack()
		}
		if !errors.Is(err, errLinkDown) { // never sent, so safe to try again
			return err
		}
	}
}

func (r *route) next() *call {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue) == 0 {
		r.queue = nil
		r.busy.Store(false)
		return nil
	}
	c := r.queue[0]
	r.queue[0], r.queue, r.queued = nil, r.queue[1:], r.queued-c.params.Size()-callOverhead
	return c
}

// failWaiting fails the calls that were waiting for a start that has failed.
// Each would otherwise sit through a start of its own.
func (r *route) failWaiting(err error) {
	r.mu.Lock()
	waiting := r.queue
	r.queue, r.queued = nil, 0
	r.mu.Unlock()
	for _, c := range waiting {
		c.failed(err)
	}
}

// adopt makes r the one to hear from a link.
func (r *route) adopt(l *Link) {
	r.link.Store(l)
	if previous := l.owner.Swap(r); previous == nil && !l.isLocal() {
		l.listsChanged()
		go l.followLists()
	} else if previous != r {
		l.listsChanged()
	}
}

// explain names the plugin in an error about one of its calls.
func (r *route) explain(err error) string {
	_, onTheWay := err.(*remoteError) //nolint:errorlint // one that a peer has wrapped names the plugin already
	if onTheWay || errors.Is(err, errLinkDown) || errors.Is(err, errOverloaded) || errors.Is(err, errRetired) {
		return fmt.Sprintf("%s: %v", r.label(), err)
	}
	return err.Error()
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
