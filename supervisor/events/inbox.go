package events

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paddock/manifest"
	"paddock/supervisor/store"
)

const (
	// MaxMessage is the size of the largest message that a source passes on.
	MaxMessage = 1 << 20
	// MaxBatch is how many messages a feed should add at once.
	MaxBatch = 500

	maxDepth   = 4
	maxSubject = 1024
)

// A Message is something that happened, as a feed reports it.
type Message struct {
	Kind    string
	Subject string // events about one subject keep their order
	Key     string // the same in a duplicate; empty if the feed has none
	Data    any    // becomes a JSON object
	Cause   int    // the depth of the event whose handler caused it, if one did
}

// An Inbox takes one feed's messages.
type Inbox struct {
	// Marks are the feed's, as they were last saved.
	Marks store.Marks

	engine *engine
	feed   Feed
	loaded []unique.Handle[string] // keeps those marks shared with the feeds that load later
}

// loading lets one feed at a time hold a copy of its own of marks that others may have too. A large tree has megabytes of them.
var loading sync.Mutex

func (e *engine) openInbox(ctx context.Context, feed Feed) (*Inbox, error) {
	loading.Lock()
	defer loading.Unlock()
	in := &Inbox{engine: e, feed: feed}
	return in, e.read(ctx, func(queue store.Queue) (err error) {
		in.Marks, err = queue.Marks(feed.Name)
		for name, value := range in.Marks {
			shared := unique.Make(value)
			in.Marks[name], in.loaded = shared.Value(), append(in.loaded, shared)
		}
		return err
	})
}

// Listening says that the feed is in working order. A problem is one that it works around.
func (in *Inbox) Listening(problem error) { in.engine.tell(in.feed.Name, problem, true) }

// CauseOfChange returns the [Message.Cause] for a file that changed at some moment.
func (in *Inbox) CauseOfChange(at time.Time) int {
	if in.engine.Blame == nil {
		return 0
	}
	return in.engine.Blame.cause(at)
}

// Add stores messages and sets marks, both or neither. When it returns nil, the messages
// may be acknowledged. While the queue is full it waits, which holds up the feed.
func (in *Inbox) Add(ctx context.Context, marks store.Marks, messages ...Message) error {
	var events []store.Event
	for _, m := range messages {
		routed, err := in.route(m)
		if err != nil {
			return err
		}
		events = append(events, routed...)
	}
	if len(events)+len(marks) == 0 {
		return nil
	}
	e := in.engine
	for waited := false; ; waited = true {
		err := e.write(func(queue store.Queue) error {
			if err := e.makeRoom(queue, events); err != nil {
				return err
			}
			return errors.Join(queue.Add(events), queue.Mark(in.feed.Name, marks))
		})
		if err == nil {
			if waited {
				in.Listening(nil)
			}
			break
		} else if !errors.Is(err, errFull) {
			return err
		}
		if in.Listening(err); Sleep(ctx, time.Second) != nil {
			return ctx.Err()
		}
	}
	for name, value := range marks {
		if in.Marks[name] = value; value == "" {
			delete(in.Marks, name)
		}
	}
	select {
	case e.added <- struct{}{}:
	default:
	}
	return nil
}

var errFull = errors.New("the queue is full, so nothing more is taken until its handlers catch up")

// makeRoom counts what waits only when all that was ever added would not fit. The caller is within write.
func (e *engine) makeRoom(queue store.Queue, events []store.Event) (err error) {
	full := func() bool { return e.backlog.Count >= e.Room.Count || e.backlog.Bytes >= e.Room.Bytes }
	if full() {
		if e.backlog.Count, e.backlog.Bytes, err = queue.Backlog(); err != nil {
			return err
		} else if full() {
			return errFull
		}
	}
	for _, event := range events {
		e.backlog.Count++
		e.backlog.Bytes += len(event.Data)
	}
	return e.pruneIfDue(queue, len(events))
}

func (e *engine) pruneIfDue(queue store.Queue, count int) error {
	if e.unpruned += count; e.unpruned < pruneEvery {
		return nil
	}
	e.unpruned = 0
	dropped, err := queue.Prune()
	if dropped > 0 {
		e.Log(fmt.Sprintf("the failed list is full, so its oldest %d were dropped", dropped))
	}
	return err
}

// route returns an event for each subscription that wants a message.
func (in *Inbox) route(m Message) (events []store.Event, _ error) {
	data, err := json.Marshal(m.Data, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	event := store.Event{
		Kind: m.Kind, Subject: strings.ToValidUTF8(m.Subject[:min(len(m.Subject), maxSubject)], "\uFFFD"),
		Data: data, Depth: m.Cause + 1, Time: time.Now(), State: store.EventWaiting,
	}
	if m.Key != "" {
		event.Key = Digest([]byte(m.Kind + " " + m.Key))
	}
	if event.Depth > maxDepth {
		event.State = store.EventFailed
		event.Problem = fmt.Sprintf("it was not delivered, since a chain of events that cause each other stops at depth %d", maxDepth)
	}
	subscriptions := in.engine.Subscriptions
	if manifest.Family(m.Kind) == manifest.SourceEvents && !slices.ContainsFunc(subscriptions, func(s Subscription) bool { return s.Takes(m.Kind) }) {
		event.State = store.EventDone // it is for the person to read
		return []store.Event{event}, nil
	}
	for _, s := range subscriptions {
		if (in.feed.For == "" || in.feed.For == s.Name) && s.Takes(m.Kind) && matches(s.Match, data) {
			event.Handler = s.Name
			if events = append(events, event); event.Problem != "" {
				in.engine.Log(fmt.Sprintf("%s for %s: %s", event.Kind, event.Subject, event.Problem))
			}
		}
	}
	return events, nil
}

// Digest stands in for data where only its sameness matters.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}
