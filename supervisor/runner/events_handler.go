package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/mcpbridge/jsonscan"
	"paddock/supervisor/events"
	"paddock/supervisor/peer"
	"paddock/supervisor/plugin"
)

// handlerFor chooses the code that a subscription's events go to.
func (r *handlers) handlerFor(snapshot *plugin.Plugin, s manifest.Subscription, main *mainHandler) events.Handler {
	if len(s.Run) > 0 {
		return runHandler{r, snapshot, plugin.RunChild(s.Tool())}
	}
	for _, m := range *r.group.members.Load() {
		if handler, ok := m.runner.(events.Handler); ok { // a module
			return handler
		}
	}
	return viaMain{main, s.Via}
}

// counted is a handler whose deliveries show in the log, the audit trail and status, as calls do.
type counted struct {
	events.Handler
	handlers *handlers
}

func (c counted) Handle(ctx context.Context, d *events.Delivery) error {
	c.handlers.delivery.Store(d)
	defer c.handlers.delivery.Store(nil)
	began := time.Now()
	err := c.Handler.Handle(ctx, d)
	if err != nil && ctx.Err() == nil {
		c.handlers.failure.Store(new(c.handlers.journal.Mask(err.Error())))
	}
	if err == nil || ctx.Err() == nil && !errors.As(err, new(events.NotReady)) {
		c.handlers.journal.finished(mcpbridge.Call{Tool: "on " + d.Kind(), Began: began, Took: time.Since(began), Failed: err != nil})
	}
	return err
}

// A runHandler starts a command for each event, as for a call of a run tool.
type runHandler struct {
	handlers *handlers
	snapshot *plugin.Plugin
	child    plugin.Child
}

func (h runHandler) Handle(ctx context.Context, d *events.Delivery) error {
	started, err := h.handlers.group.launch(h.snapshot, h.child, h.handlers.journal)
	if err != nil {
		return events.NotReady{Err: err}
	}
	defer started.cleanUp()
	ctx, cancel := h.handlers.group.withRunLimit(ctx)
	defer cancel()
	raw, err := peer.Run(ctx, started.Process, d.JSON(), nil)
	if err == nil && peer.ReadResult(raw).Failed {
		err = started.Err()
	}
	if err != nil {
		return fmt.Errorf("its command %w", err)
	}
	return nil
}

// eventMethod is the request by which main gets an event.
const eventMethod = "paddock/event"

// A mainHandler keeps a process of main for events alone. Its host calls then belong to the
// event in hand without its saying so, and an event that crashes it fails no agent's call.
type mainHandler struct {
	handlers *handlers
	snapshot *plugin.Plugin

	mu      sync.Mutex
	running *instance
	idle    *time.Timer
}

// viaMain gives events to main: as calls of a tool, if it names one.
type viaMain struct {
	*mainHandler
	tool string
}

func (h viaMain) Handle(ctx context.Context, d *events.Delivery) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.start(ctx); err != nil {
		return events.NotReady{Err: fmt.Errorf("main %w", err)}
	}
	h.idle.Stop()
	ctx, cancel := h.handlers.group.withRunLimit(ctx)
	defer cancel()
	err := h.request(ctx, d.JSON())
	if ctx.Err() != nil || h.ended() {
		h.stop() // so that it makes no more calls for this event
	} else {
		h.idle.Reset(defaultIdle)
	}
	return err
}

// ErrNoEvents says that main rejects the request that carries an event, as one written with an MCP SDK may.
var ErrNoEvents = errors.New("main does not take the request " + eventMethod +
	`; give main a tool with one argument, event, and name that tool in [[on]], as in via = "on_event"`)

func (h viaMain) request(ctx context.Context, event []byte) error {
	if h.tool != "" {
		raw, err := h.running.link.Request(ctx, "tools/call", fmt.Appendf(nil, `{"name":%s,"arguments":{"event":%s}}`, jsonscan.Quote(h.tool), event))
		if result := peer.ReadResult(raw); err == nil && result.Failed {
			return errors.New(result.Text)
		}
		return err
	}
	_, err := h.running.link.Request(ctx, eventMethod, event)
	// Python's SDK answers an unknown method as it does bad parameters, in these words.
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && (refusal.Code == jsonrpc.CodeMethodNotFound || refusal.Message == "Invalid request parameters") {
		return events.Final{Err: ErrNoEvents}
	}
	return err
}

func (h *mainHandler) start(ctx context.Context) (err error) {
	if h.ended() {
		h.stop()
	}
	if h.running != nil {
		return nil
	}
	// What it does as it starts is no part of the event.
	defer h.handlers.delivery.Store(h.handlers.delivery.Swap(nil))
	j, child := h.handlers.journal, h.snapshot.Child(plugin.MainName)
	explain := func(ended error) string { return "main " + ended.Error() }
	options := h.handlers.group.env.LinkOptions(h.snapshot.Protocol(child))
	if h.running, err = h.handlers.group.connect(ctx, spec{h.snapshot, child}, options, j, explain); err != nil {
		return err
	}
	h.handlers.main.Store(h.running)
	j.say("started main as process %d", h.running.PID())
	h.idle = time.AfterFunc(defaultIdle, h.close)
	return nil
}

func (h *mainHandler) ended() bool {
	if h.running == nil {
		return false
	}
	select {
	case <-h.running.Done():
		return true
	default:
		return false
	}
}

func (h *mainHandler) stop() {
	if h.running != nil {
		h.idle.Stop()
		h.running.Stop()
		h.running = nil
		h.handlers.main.Store(nil)
	}
}

func (h *mainHandler) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stop()
}
