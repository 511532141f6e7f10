// Package events takes what happens to the handlers of the plugins that react to it.
//
// Start with [Run], which serves one plugin in one workspace. A [Feed] (listen.go)
// puts messages in its [Inbox], where they are stored before anything is acknowledged
// (inbox.go). They go one at a time to a [Handler] (deliver.go), whose changing
// host calls are recorded so that a retry repeats none of them (record.go).
// blame.go follows a chain of events through the files that handlers write.
//
// The feeds for timers, the graph and agents are in feeds.go. Those for files and
// for each type of source are the packages below.
package events

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"paddock/capability/host"
	"paddock/manifest"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/store"
)

// pollInterval is how soon a process notices what another has done: died, replayed an event or changed the graph.
const pollInterval = 250 * time.Millisecond

// A Subscription is one that the plugin may have, with its variables expanded.
type Subscription struct {
	manifest.Subscription
	Handler Handler
}

// A Plugin is one plugin in one workspace, as far as events go.
type Plugin struct {
	Name, Workspace string
	// Epoch differs after the plugin has been disabled, so that it does not catch up on that time.
	Epoch         int
	Subscriptions []Subscription
	Feeds         []Feed
	// Blame is nil unless its handlers can change the workspace, and so cause file events.
	Blame *Blame
	Room  Size // for the events that wait

	Store *store.Store
	Lock  string // the file whose holder handles these events
	// Host returns the gate for the calls made during an event of some depth. Its graph is within tx, unless that is nil.
	Host func(tx *store.Tx, depth int) host.Gate
	Log  func(text string)
	Mask func(text string) string // hides secrets in text that is stored
}

// A Size is a number of events, and of bytes of their data.
type Size struct{ Count, Bytes int }

// An engine is a Plugin whose lock is held.
type engine struct {
	Plugin
	queue int64
	added chan struct{}

	// writing queues this engine's transactions, which SQLite would do by sleeping. It guards the rest.
	writing  sync.Mutex
	finished []int64 // done, and yet to be saved as such
	unsaved  error   // why that has failed
	backlog  Size    // at least what waits
	unpruned int
	report   store.QueueReport
}

// Run handles a plugin's events until ctx ends. While another process does so, it waits to take over.
func Run(ctx context.Context, p Plugin) {
	e := &engine{Plugin: p, added: make(chan struct{}, 1)}
	var last string
	for pause := (backoff{}); ; {
		err := e.lead(ctx)
		if ctx.Err() != nil {
			return
		} else if err.Error() != last {
			last = err.Error()
			p.Log("cannot be handled: " + last)
		}
		pause.wait(ctx)
	}
}

func (e *engine) lead(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Dir(e.Lock), 0o700); err != nil {
		return err
	}
	lock := flock.New(e.Lock)
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return err
	}
	if err := e.open(ctx); err != nil {
		return err
	}
	defer e.write(func(queue store.Queue) error { return queue.Report(store.QueueReport{}) }) //nolint:errcheck // the next holder replaces it
	var feeding sync.WaitGroup
	defer feeding.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, feed := range e.Feeds {
		feeding.Go(func() { e.keepListening(ctx, feed) })
	}
	return errors.Join(e.deliver(ctx), e.flush())
}

func (e *engine) open(ctx context.Context) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	var feeds []string
	for _, feed := range e.Feeds {
		feeds = append(feeds, feed.Name)
	}
	e.report, e.unpruned = store.QueueReport{PID: os.Getpid()}, pruneEvery
	return e.Store.UpdateQuietly(ctx, func(tx *store.Tx) (err error) {
		if e.queue, err = tx.OpenQueue(e.Name, e.Workspace, e.Epoch); err != nil {
			return err
		}
		queue := tx.Queue(e.queue)
		e.backlog.Count, e.backlog.Bytes, err = queue.Backlog()
		return errors.Join(err, queue.KeepMarks(feeds), queue.Report(e.report))
	})
}

// pruneEvery is how many events are added or settled between two prunings.
const pruneEvery = 1000

// write commits work. It is not interrupted, since what has been done must be recorded.
func (e *engine) write(work func(store.Queue) error) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	return e.Store.UpdateQuietly(context.Background(), func(tx *store.Tx) error { return work(tx.Queue(e.queue)) })
}

func (e *engine) read(ctx context.Context, look func(store.Queue) error) error {
	return e.Store.Read(ctx, func(tx *store.Tx) error { return look(tx.Queue(e.queue)) })
}

// tell says, once, in the log and the queue's report, what is wrong with a part. A nil problem ends that.
func (e *engine) tell(part string, problem error, listening bool) {
	var text string
	if problem != nil {
		text = e.Mask(problem.Error())
	}
	e.writing.Lock()
	defer e.writing.Unlock()
	r := &e.report
	if r.Problems[part] == text && slices.Contains(r.Listening, part) == listening {
		return
	}
	nilmap.Set(&r.Problems, part, text)
	maps.DeleteFunc(r.Problems, func(_, text string) bool { return text == "" })
	r.Listening = slices.DeleteFunc(r.Listening, func(name string) bool { return name == part })
	if listening {
		r.Listening = append(r.Listening, part)
		slices.Sort(r.Listening)
	}
	if problem != nil {
		e.Log(part + ": " + text)
	} else if listening {
		e.Log(part + ": listening")
	}
	_ = e.Store.UpdateQuietly(context.Background(), func(tx *store.Tx) error { return tx.Queue(e.queue).Report(*r) }) // the log has it
}
