package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"paddock/capability/host"
	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/sandbox"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// junkPerFlush bounds the lines of a child's stdout that are logged between two reports.
const junkPerFlush = 100

// A journal gathers what one child does. Calls only count in memory: the log
// and the store get them about once a second, like calls as one entry.
type journal struct {
	group    *Group
	child    string
	starting atomic.Int32 // how many of its processes have yet to finish their handshake
	gate     host.Gate    // nil for the usual one
	latest   atomic.Pointer[sandbox.Process]
	requests requests

	mu              sync.Mutex
	calls, failures int64
	succeeded       bool
	tallies         []tally
	crashes         int64            // since the last flush
	changes         map[string]int64 // host calls since the last flush, by method
	junkLines       int
	refusals        []refusal
	wants           []store.Refusal // the needs that came up during calls, newest last
	waiting         []store.Request // since the last flush
	freshRefusals   int             // since the last flush
	seen            *listing
}

// A tally is the calls of one tool that ended alike.
type tally struct {
	mcpbridge.Call // the first, with the time of all
	count          int64
}

// A listing is what a child listed, and is yet to be recorded.
type listing struct {
	spec
	definitions mcpbridge.Definitions
}

// Print implements [supervisor.Log].
func (j *journal) Print(lines string) { j.group.log.Print(j.child, lines) }

// Mask implements [supervisor.Log].
func (j *journal) Mask(text string) string { return j.group.log.Mask(text) }

// say logs something that Paddock has to say of the child.
func (j *journal) say(format string, args ...any) {
	j.group.log.Print(LogSource, j.child+": "+fmt.Sprintf(format, args...))
}

// junk logs a line of stdout that is not a message.
func (j *journal) junk(line []byte) {
	j.mu.Lock()
	j.junkLines++
	flooding := j.junkLines > junkPerFlush
	j.mu.Unlock()
	if !flooding {
		j.group.log.Print(j.child+" stdout", string(line[:min(len(line), 64<<10)]))
	}
}

// finished counts a call. The note says what was refused meanwhile.
func (j *journal) finished(call mcpbridge.Call) (note string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.calls++
	outcome := outcomeOf(call)
	if outcome == store.Failed {
		j.failures++
	}
	j.succeeded = j.succeeded || outcome == store.Succeeded
	if j.wantedSince(call.Began) {
		note = j.settleWants(call)
	} else if call.Failed {
		note = j.explain(call)
	}
	for i := range j.tallies {
		if t := &j.tallies[i]; t.Tool == call.Tool && outcomeOf(t.Call) == outcome {
			t.count++
			t.Took += call.Took
			return note
		}
	}
	j.tallies = append(j.tallies, tally{call, 1})
	j.group.env.Active()
	return note
}

func outcomeOf(call mcpbridge.Call) string {
	switch {
	case call.Cancelled:
		return store.Cancelled
	case call.Failed:
		return store.Failed
	}
	return store.Succeeded
}

func (j *journal) crashed() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.crashes++
}

func (j *journal) counts() (calls, failures int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.calls, j.failures
}

// used reports whether a call has succeeded, and so may have left state behind.
func (j *journal) used() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.succeeded
}

func (j *journal) saw(current spec, definitions mcpbridge.Definitions) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.seen = &listing{current, definitions}
}

// activity is what has happened since the store was last told.
type activity struct {
	entries  []store.Entry
	requests []store.Request
	minutes  []store.Minute
	refusals []store.Refusal
	listings []*listing
}

// flush logs the calls since the last flush, and moves what the store is owed into a.
func (j *journal) flush(a *activity) {
	j.mu.Lock()
	tallies, seen, junk := j.tallies, j.seen, j.junkLines
	refusals := j.takeRefusals()
	a.requests = append(a.requests, j.takeWaiting()...)
	a.entries = append(a.entries, j.takeChanges()...)
	minute := store.Minute{Plugin: j.group.name, Start: time.Now(), Crashes: j.crashes}
	j.tallies, j.seen, j.junkLines, j.crashes = nil, nil, 0, 0
	j.mu.Unlock()

	a.entries = append(a.entries, j.takeRequests()...)
	entry := store.Entry{Plugin: j.group.name, Workspace: j.group.Plugin().Workspace}
	for _, t := range tallies {
		entry.Kind, entry.Time, entry.Subject, entry.Outcome = store.CallEntry, t.Began, t.Tool, outcomeOf(t.Call)
		if entry.Outcome == store.Failed {
			minute.Failures += t.count
		}
		entry.Count, entry.Micros = t.count, t.Took.Microseconds()
		call := entry
		if j.child != manifest.EventsChild { // nobody calls a handler
			call.Who = j.group.env.Caller()
		}
		a.entries = append(a.entries, call)
		minute.Calls, minute.Micros = minute.Calls+entry.Count, minute.Micros+entry.Micros
		if mean := (t.Took / time.Duration(t.count)).Round(time.Microsecond); t.count == 1 {
			j.say("call %s %s in %v", t.Tool, entry.Outcome, mean)
		} else {
			j.say("call %s %s %d times, in %v on average", t.Tool, entry.Outcome, t.count, mean)
		}
	}
	if minute.Calls+minute.Crashes > 0 {
		a.minutes = append(a.minutes, minute)
	}
	for _, r := range refusals {
		entry.Kind, entry.Time, entry.Subject, entry.Outcome = store.RefusalEntry, r.Last, r.Act+" "+r.Target, "refused"
		entry.Count, entry.Micros = r.Count, 0
		a.entries = append(a.entries, entry)
	}
	a.refusals = append(a.refusals, refusals...)
	if seen != nil {
		a.listings = append(a.listings, seen)
	}
	if junk > junkPerFlush {
		j.say("%d more lines on its stdout were not messages", junk-junkPerFlush)
	}
}

func joinLines(first, second string) string { return strings.TrimSpace(first + "\n" + second) }

func (a activity) save(st *state.State) (err error) {
	ctx := context.Background() // the last of it is saved after the session has ended
	for _, seen := range a.listings {
		err = errors.Join(err, st.RecordSeen(ctx, seen.plugin, seen.child, seen.definitions))
	}
	if len(a.entries)+len(a.minutes) == 0 {
		return err
	}
	return errors.Join(err, st.Store.UpdateQuietly(ctx, func(tx *store.Tx) (err error) {
		for _, entry := range a.entries {
			err = errors.Join(err, tx.Audit(entry))
		}
		for _, minute := range a.minutes {
			err = errors.Join(err, tx.Count(minute))
		}
		for _, request := range a.requests {
			err = errors.Join(err, tx.AddRequest(request))
		}
		for _, refusal := range a.refusals {
			err = errors.Join(err, tx.AddRefusal(refusal))
		}
		return err
	}))
}
