package main

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"paddock/cmd/bench/payload"
)

const (
	inFlight = 32
	mebibyte = 1 << 20
	// quietTime is how long a contender is given to return memory.
	quietTime = 2 * time.Second
)

// A trial is one contender's turn in one round, from its start to its end.
type trial struct {
	*client
	period     time.Duration
	record     func(metric string, samples ...float64)
	listed     time.Duration // from the start to a full list of tools
	echo, blob string        // the names of those tools
}

func (t *trial) run(cmd *exec.Cmd, tools int, measure func(*trial) error) (err error) {
	started := time.Now()
	if t.client, err = spawn(cmd); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, t.hangUp()); err != nil {
			err = fmt.Errorf("%w\n%s", err, &t.stderr)
		}
	}()
	names, arrived, err := t.greet()
	if err != nil {
		return err
	}
	t.listed, t.echo, t.blob = arrived.Sub(started), endingIn(names, "echo"), endingIn(names, "blob")
	if len(names) != tools {
		return fmt.Errorf("the first list has %d tools, want %d", len(names), tools)
	}
	return measure(t)
}

// endingIn finds a tool that a gateway has renamed.
func endingIn(names []string, suffix string) string {
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, suffix) }); i >= 0 {
		return names[i]
	}
	return suffix
}

func callOf(tool, arguments string) string {
	return `{"name":"` + tool + `","arguments":` + arguments + `}`
}

// greeting differs for each request, which exposes swapped or cached replies.
func greeting(id int) string { return `"hello ` + strconv.Itoa(id) + `"` }

func (t *trial) nextEcho() string { return callOf(t.echo, `{"text":`+greeting(t.lastID+1)+`}`) }

// repeat makes a call again and again for the period, at least once, and
// returns each time in the unit given. Checking the result is not timed.
func (t *trial) repeat(unit time.Duration, next func() (params, want string)) (times []float64, err error) {
	for end := time.Now().Add(t.period); len(times) == 0 || time.Now().Before(end); {
		params, want := next()
		took, err := t.roundTrip("tools/call", params)
		if err == nil {
			err = t.expect(want)
		}
		if err != nil {
			return nil, err
		}
		times = append(times, float64(took)/float64(unit))
	}
	return times, nil
}

// latency times small calls, one at a time.
func (t *trial) latency(metric string) error {
	next := func() (params, want string) { return t.nextEcho(), payload.TextResult(greeting(t.lastID + 1)) }
	if _, err := t.repeat(time.Microsecond, next); err != nil { // to warm up
		return err
	}
	times, err := t.repeat(time.Microsecond, next)
	t.record(metric, times...)
	return err
}

// throughput keeps small calls in flight and counts the answers.
func (t *trial) throughput(metric string) error {
	pending, done, began := map[int]bool{}, 0, time.Now()
	for ; done == 0 || len(pending) > 0; done++ {
		for len(pending) < inFlight && (done == 0 || time.Since(began) < t.period) {
			t.compose("tools/call", t.nextEcho())
			if err := t.send(); err != nil {
				return err
			}
			pending[t.lastID] = true
		}
		if err := t.receive(); err != nil {
			return err
		}
		r, err := t.decode()
		if err != nil || !pending[r.ID] || string(r.Result) != payload.TextResult(greeting(r.ID)) {
			return fmt.Errorf("after %d answers came %.300s", done, t.line)
		}
		delete(pending, r.ID)
	}
	t.record(metric, float64(done)/time.Since(began).Seconds()/1000)
	return nil
}

// large times a call with a large argument or result.
func (t *trial) large(metric, params, want string) error {
	if _, err := t.roundTrip("tools/call", params); err != nil { // the server makes its result now
		return err
	}
	runtime.GC() // not while timing
	times, err := t.repeat(time.Millisecond, func() (string, string) { return params, want })
	t.record(metric, times...)
	return err
}

func (t *trial) largeResult(metric, kind string, size int) error {
	return t.large(metric, callOf(t.blob, fmt.Sprintf(`{"kind":%q,"size":%d}`, kind, size)), payload.Result(kind, size))
}

func (t *trial) largeArgument(metric string, size int) error {
	params := callOf(t.echo, `{"text":`+payload.Text(size)+`}`)
	return t.large(metric, params, payload.TextResult(payload.Digest([]byte(params))))
}

// memory records the resident size of the contender's own process, and the part of it that no other could share.
func (t *trial) memory(metric string) error {
	resident, residentErr := memoryBytes(t.cmd.Process.Pid, "Rss")
	private, privateErr := memoryBytes(t.cmd.Process.Pid, "Anonymous")
	t.record(metric, float64(resident)/mebibyte)
	t.record(metric+" private", float64(private)/mebibyte)
	return errors.Join(residentErr, privateErr)
}

// memoryInUse starts a child, calls it after a pause, and records the proportional size of all the processes that run the contender's own program.
func (t *trial) memoryInUse(metric string) error {
	if _, err := t.roundTrip("tools/call", t.nextEcho()); err != nil {
		return err
	}
	time.Sleep(quietTime)
	if err := t.latency("warm-up"); err != nil {
		return err
	}
	time.Sleep(quietTime) // in which Paddock logs and counts those calls
	total := 0
	for _, pid := range processesOf(t.cmd.Path) {
		size, err := memoryBytes(pid, "Pss")
		if err != nil {
			return err
		}
		total += size
	}
	t.record(metric, float64(total)/mebibyte)
	return nil
}
