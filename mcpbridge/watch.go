package mcpbridge

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

const (
	// subscribeTime is how long a child has to accept or end a subscription.
	subscribeTime = 10 * time.Second
	// The pause before a lost subscription is renewed doubles between these.
	firstRenewal, slowestRenewal = 20 * time.Millisecond, 5 * time.Second
)

// A watch keeps one resource subscribed to at one child, through its restarts,
// for as long as anyone wants it.
type watch struct {
	users    int // guarded by route.mu
	stop     context.CancelFunc
	accepted chan struct{} // closed after the first attempt
	err      error         // of that attempt
	gone     chan struct{} // closed once the child has been told of its end
}

// watch has the child report changes to uri until ctx ends.
func (r *route) watch(ctx context.Context, uri string) error {
	w := r.join(uri)
	select {
	case <-w.accepted:
		if w.err == nil {
			context.AfterFunc(ctx, func() { r.leave(w) })
			return nil
		}
		r.leave(w)
		return w.err
	case <-ctx.Done():
		r.leave(w)
		return ctx.Err()
	}
}

func (r *route) join(uri string) *watch {
	r.mu.Lock()
	defer r.mu.Unlock()
	previous := r.watches[uri]
	if previous != nil && previous.users > 0 {
		previous.users++
		return previous
	}
	ctx, stop := context.WithCancel(r.ctx)
	w := &watch{users: 1, stop: stop, accepted: make(chan struct{}), gone: make(chan struct{})}
	if r.watches == nil {
		r.watches = map[string]*watch{}
	}
	r.watches[uri] = w
	go func() {
		if previous != nil {
			<-previous.gone // or its unsubscribe could end this one
		}
		r.maintain(ctx, uri, w)
		close(w.gone)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.watches[uri] == w {
			delete(r.watches, uri)
		}
	}()
	return w
}

func (r *route) leave(w *watch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w.users--; w.users == 0 {
		w.stop()
	}
}

// maintain subscribes, and does so again whenever the child forgets.
func (r *route) maintain(ctx context.Context, uri string, w *watch) {
	settle := sync.OnceFunc(func() { close(w.accepted) })
	defer settle()
	pause := firstRenewal
	for first := true; ; first = false {
		began := time.Now()
		if err := r.holdSubscription(ctx, uri, settle); err != nil && first {
			w.err = err
			return
		}
		if time.Since(began) > slowestRenewal {
			pause = firstRenewal
		}
		if !sleep(ctx, pause) {
			return
		}
		pause = min(2*pause, slowestRenewal)
	}
}

// holdSubscription subscribes and calls accepted, then waits until ctx or the
// subscription ends. It has no loan meanwhile, so the child can be replaced.
func (r *route) holdSubscription(ctx context.Context, uri string, accepted func()) error {
	loan, err := r.borrow(ctx)
	if err != nil {
		return err
	}
	loan.link.subscriptions.Add(1)
	defer loan.link.subscriptions.Add(-1)
	lost, unsubscribe, err := loan.link.subscribe(ctx, uri)
	loan.giveBack()
	if err != nil {
		return err
	}
	accepted()
	select {
	case <-lost:
	case <-ctx.Done():
		defer r.tryBorrow().giveBack() // its idle time starts here
		unsubscribe()
	}
	return nil
}

// Subscribed reports whether the harness follows a resource or a task of the child, which is then not idle.
func (l *Link) Subscribed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.subscriptions.Load() > 0 || l.liveTasks() > 0
}

func (l *Link) subscribe(ctx context.Context, uri string) (lost <-chan struct{}, unsubscribe func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, subscribeTime)
	defer cancel()
	if l.revision.stateless() {
		return l.listenTo(ctx, uri)
	}
	_, err = l.request(ctx, methodSubscribe, jsonscan.Object{}.SetText("uri", uri))
	return l.done, func() {
		ctx, cancel := context.WithTimeout(context.Background(), subscribeTime)
		defer cancel()
		// If the child goes on reporting, its reports are dropped.
		_, _ = l.request(ctx, methodUnsubscribe, jsonscan.Object{}.SetText("uri", uri))
	}, err
}

// A listener awaits a subscriptions/listen on a stateless child.
type listener struct {
	accepted chan bool // whether the child's acknowledgement names any resource
	ended    chan struct{}
	err      error
}

func (w *listener) answered(reply wire.Reply, _ *wire.Later) { w.failed(reply.Clone().Err()) }

func (w *listener) failed(err error) {
	w.err = err
	close(w.ended)
}

func (l *Link) listen(filter jsonscan.Object) (uint64, *listener) {
	w := &listener{accepted: make(chan bool, 1), ended: make(chan struct{})}
	id, err := l.expect(w)
	if err != nil {
		w.failed(err)
	} else {
		l.carrier.request(id, methodListen, l.own(jsonscan.Object{}.Set("notifications", filter.JSON())), nil)
	}
	return id, w
}

func (l *Link) listenTo(ctx context.Context, uri string) (lost <-chan struct{}, unsubscribe func(), err error) {
	id, w := l.listen(jsonscan.Object{}.Set("resourceSubscriptions", jsonscan.Join([]json.RawMessage{jsonscan.Quote(uri)})))
	unsubscribe = func() {
		l.withdraw(id, nil)
		// In go-sdk the end of one listen silences list changes on all the others.
		l.listsChanged()
	}
	select {
	case ok := <-w.accepted:
		if ok {
			return w.ended, unsubscribe, nil
		}
	case <-w.ended:
		err = w.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	unsubscribe()
	return nil, nil, errors.Join(errNoSubscriptions, err)
}

func (l *Link) acknowledged(params jsonscan.Object) {
	id, _ := wire.Serial(jsonscan.Parse(params.Get("_meta")).Get(mcp.MetaKeySubscriptionID))
	l.mu.Lock()
	defer l.mu.Unlock()
	if w, ok := l.pending[id].(*listener); ok && len(w.accepted) == 0 {
		w.accepted <- len(jsonscan.Split(jsonscan.Parse(params.Get("notifications")).Get("resourceSubscriptions"))) > 0
	}
}

// listenToLists asks a stateless child to say when its lists change. It returns
// the id of that listen, or 0 if there is no need for one.
func (l *Link) listenToLists() uint64 {
	var filter jsonscan.Object
	can := l.capabilities
	for i, changes := range [len(listKinds)]bool{
		can.Tools != nil && can.Tools.ListChanged,
		can.Prompts != nil && can.Prompts.ListChanged,
		can.Resources != nil && can.Resources.ListChanged,
	} {
		if changes {
			filter = filter.Set(listKinds[i].filter, []byte("true"))
		}
	}
	if filter == nil || !l.revision.stateless() {
		return 0
	}
	id, _ := l.listen(filter)
	return id
}
