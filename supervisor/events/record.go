package events

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paddock/capability"
	"paddock/capability/host"
	"paddock/supervisor/store"
)

// Bounds on what is recorded with one event.
const (
	maxChanges  = 10_000
	maxReadings = 4 << 20 // bytes; later readings are made afresh by a retry
)

// A Delivery is one attempt to handle one event.
type Delivery struct {
	engine *engine
	event  store.Event

	mu      sync.Mutex
	earlier []store.EventCall // of earlier attempts, and not yet met again in this one
	next    int               // the number for a new call
	unsaved []store.EventCall // calls that changed nothing, to be saved with the next that does
	read    int
	doubt   error // a call whose outcome is unknown
}

func newDelivery(e *engine, event store.Event, earlier []store.EventCall) *Delivery {
	d := &Delivery{engine: e, event: event, earlier: earlier}
	if len(earlier) > 0 {
		d.next = earlier[len(earlier)-1].Number + 1
	}
	return d
}

// Kind returns the kind of the event.
func (d *Delivery) Kind() string { return d.event.Kind }

// JSON returns the event as the plugin's code gets it.
func (d *Delivery) JSON() []byte {
	e := d.event
	encoded, _ := json.Marshal(struct { // the data was valid when it was stored
		ID      int64          `json:"id"`
		Kind    string         `json:"kind"`
		Handler string         `json:"handler"`
		Time    time.Time      `json:"time"`
		Attempt int            `json:"attempt"`
		Depth   int            `json:"depth"`
		Data    jsontext.Value `json:"data"`
	}{e.ID, e.Kind, e.Handler, e.Time.UTC(), e.Failures + 1, e.Depth, jsontext.Value(e.Data)})
	return encoded
}

// Call is a [host.Gate] at which a change that an earlier attempt made is not
// made again: it gets the answer that it got then. It is safe for concurrent use.
func (d *Delivery) Call(ctx context.Context, method string, params []byte) ([]byte, error) {
	m, known := host.Lookup(method)
	switch {
	case known && m.Capability == string(capability.GraphRead):
		return d.readGraph(ctx, method, params)
	case !known || m.Effect == host.None || isPlainFetch(method, params):
		return d.pass(ctx, nil, method, params)
	}
	call, err := d.recall(method, params)
	switch {
	case err != nil:
		return nil, err
	case call.Outcome == store.CallAnswered:
		return call.Answer, nil
	case m.Effect == host.Stored:
		return d.changeStore(ctx, call, params)
	}
	return d.changeOutside(ctx, call, params)
}

func (d *Delivery) pass(ctx context.Context, tx *store.Tx, method string, params []byte) ([]byte, error) {
	return d.engine.Host(tx, d.event.Depth)(ctx, method, params)
}

func isPlainFetch(method string, params []byte) bool {
	return method == "net.fetch" && slices.Contains([]string{"", "GET", "HEAD"}, strings.ToUpper(Field(params, "method")))
}

// readGraph shows a retry the graph as the first attempt saw it. It would
// otherwise find its own changes there, and take another course.
func (d *Delivery) readGraph(ctx context.Context, method string, params []byte) ([]byte, error) {
	call := store.EventCall{Method: method, Digest: Digest(params), Outcome: store.CallAnswered}
	d.mu.Lock()
	earlier, found := d.take(func(c store.EventCall) bool { return c.Method == method && c.Digest == call.Digest })
	d.mu.Unlock()
	if found {
		return earlier.Answer, nil
	}
	answer, err := d.pass(ctx, nil, method, params)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.read += len(answer); err == nil && d.read <= maxReadings {
		call.Number, call.Answer = d.next, answer
		d.next, d.unsaved = d.next+1, append(d.unsaved, call)
	}
	return answer, err
}

// recall finds what an earlier attempt recorded of a changing call: the same call or, since
// parameters may hold the time or a random id, the next of the same method. Else the call is new.
func (d *Delivery) recall(method string, params []byte) (store.EventCall, error) {
	digest := Digest(params)
	d.mu.Lock()
	defer d.mu.Unlock()
	call, found := d.take(func(c store.EventCall) bool { return c.Method == method && c.Digest == digest })
	if !found {
		call, found = d.take(func(c store.EventCall) bool { return c.Method == method })
	}
	switch {
	case call.Outcome == store.CallUnknown:
		d.doubt = fmt.Errorf("%s was begun by an earlier attempt and may have taken effect, so it was not sent again; "+
			"if it did not, run `paddock events replay --resend %d`", method, d.event.ID)
		return call, d.doubt
	case !found && d.next >= maxChanges:
		return call, fmt.Errorf("%s: the calls of one event are limited to %d", method, maxChanges)
	case !found:
		call = store.EventCall{Number: d.next, Method: method}
		d.next++
	}
	call.Digest = digest
	return call, nil
}

func (d *Delivery) take(wanted func(store.EventCall) bool) (store.EventCall, bool) {
	i := slices.IndexFunc(d.earlier, wanted)
	if i < 0 {
		return store.EventCall{}, false
	}
	call := d.earlier[i]
	d.earlier = slices.Delete(d.earlier, i, i+1)
	return call, true
}

// changeStore commits a change and its record together. That need not wait for the disk: if
// a power cut undoes both, it also undoes all that followed, and the event is handled again.
func (d *Delivery) changeStore(ctx context.Context, call store.EventCall, params []byte) ([]byte, error) {
	e := d.engine
	e.writing.Lock()
	defer e.writing.Unlock()
	err := e.Store.UpdateUnsynced(context.Background(), func(tx *store.Tx) (err error) {
		if call.Answer, err = d.pass(ctx, tx, call.Method, params); err != nil {
			return err
		}
		call.Outcome = store.CallAnswered
		return d.save(tx.Queue(e.queue), call)
	})
	if err != nil {
		// It keeps its place, so that a retry does not take it for the next call.
		d.mu.Lock()
		defer d.mu.Unlock()
		call.Outcome, call.Answer = store.CallFailed, nil
		d.unsaved = append(d.unsaved, call)
	}
	return call.Answer, err
}

// changeOutside records that a call begins, and then how it ended. A crash between the two leaves it unknown.
func (d *Delivery) changeOutside(ctx context.Context, call store.EventCall, params []byte) ([]byte, error) {
	record := func(outcome string) error {
		call.Outcome = outcome
		return d.engine.write(func(queue store.Queue) error { return d.save(queue, call) })
	}
	if err := record(store.CallUnknown); err != nil {
		return nil, err
	}
	// A request that fails once it has a connection may have been acted on, and so may a call that is cut short.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	answer, err := d.pass(ctx, nil, call.Method, params)
	switch call.Answer = answer; {
	case err == nil:
		return answer, record(store.CallAnswered)
	case !connected.Load() && ctx.Err() == nil && !errors.Is(err, context.DeadlineExceeded):
		return nil, errors.Join(err, record(store.CallFailed))
	}
	return nil, err
}

func (d *Delivery) save(queue store.Queue, call store.EventCall) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range append(d.unsaved, call) {
		err = errors.Join(err, queue.PutCall(d.event.ID, c))
	}
	if err == nil {
		d.unsaved = nil
	}
	return err
}
