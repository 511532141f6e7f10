package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"paddock/cmd/bench/payload"
)

// timeout is how long a contender may overrun a trial before it is killed.
const timeout = 2 * time.Minute

// An experiment is a measurement made of each contender, and the rows of the
// report that it yields.
type experiment struct {
	name         string
	fleet        fleet
	contenders   []string
	pinned       bool // everything runs on one CPU
	once         bool // it is slow, and steady enough for one round
	slowBaseline bool // the baseline gets one round: it takes seconds, and no target rests on it
	measure      func(*trial) error
	rows         []row
}

func experiments() []experiment {
	one := fleet{servers: 1, tools: 10}
	everyone, gateways := []string{direct, cat, baseline, paddock}, []string{baseline, paddock}
	return []experiment{
		{
			// Across CPUs, latency is mostly the luck of wake-ups.
			name: "pinned", fleet: one, contenders: everyone, pinned: true,
			measure: func(t *trial) error { return t.latency("pinned") },
			rows: []row{
				{title: "Small call, one CPU, p50, µs", metric: "pinned", against: cat, added: true, atMost: 1.4},
				{title: "Small call, one CPU, p99, µs", metric: "pinned", against: cat, added: true, tail: true},
			},
		},
		{
			name: "calls", fleet: one, contenders: everyone,
			measure: func(t *trial) error { return errors.Join(t.latency("latency"), t.throughput("rate")) },
			rows: []row{
				{title: "Small call, all CPUs, p50, µs", metric: "latency", against: cat, added: true},
				{title: "Small call, all CPUs, p99, µs", metric: "latency", against: cat, added: true, tail: true},
				{title: "Thousand calls a second, 32 in flight", metric: "rate", against: cat, atLeast: 0.8},
			},
		},
		largeMessages(one, everyone),
		kindsOfResult(one, everyone),
		{
			name: "memory", fleet: one, contenders: gateways, once: true, measure: memoryAroundLargeResults,
			rows: []row{
				{title: "Memory before 8 MiB results, MiB", metric: "before", against: baseline},
				{title: "Memory just after, MiB", metric: "during", against: baseline},
				{title: "Memory 2 s later, MiB", metric: "after", against: baseline},
			},
		},
		start(10, gateways, 0.03, 1.4),
		start(100, gateways, 0, 0),
	}
}

func largeMessages(f fleet, contenders []string) experiment {
	e := experiment{name: "large", fleet: f, contenders: contenders, slowBaseline: true}
	for _, size := range []int{1, 8} {
		e.add(row{title: fmt.Sprintf("%d MiB result, ms", size), atMost: 2}, func(t *trial, metric string) error {
			return t.largeResult(metric, payload.Prose, size*mebibyte)
		})
	}
	for _, size := range []int{1, 8} {
		e.add(row{title: fmt.Sprintf("%d MiB argument, ms", size), atMost: 2}, func(t *trial, metric string) error {
			return t.largeArgument(metric, size*mebibyte)
		})
	}
	return e
}

func kindsOfResult(f fleet, contenders []string) experiment {
	e := experiment{name: "kinds", fleet: f, contenders: contenders, once: true}
	for _, kind := range []string{payload.Base64, payload.NonASCII, payload.Escapes, payload.Deep} {
		for _, size := range []int{1, 8} {
			e.add(row{title: fmt.Sprintf("%d MiB result, %s, ms", size, kind)}, func(t *trial, metric string) error {
				return t.largeResult(metric, kind, size*mebibyte)
			})
		}
	}
	return e
}

// add appends to an experiment a measurement with a row of its own, against cat.
func (e *experiment) add(r row, measure func(t *trial, metric string) error) {
	r.metric, r.against = r.title, cat
	earlier := e.measure
	e.rows, e.measure = append(e.rows, r), func(t *trial) error {
		if earlier != nil {
			if err := earlier(t); err != nil {
				return err
			}
		}
		return measure(t, r.metric)
	}
}

func memoryAroundLargeResults(t *trial) error {
	err := errors.Join(t.latency("warm-up"), t.memory("before"), t.largeResult("load", payload.Prose, 8*mebibyte), t.memory("during"))
	time.Sleep(quietTime)
	return errors.Join(err, t.memory("after"))
}

// start measures the way to a full list, from servers as slow to start as Node's.
func start(servers int, contenders []string, timeAtMost, memoryAtMost float64) experiment {
	name, f := fmt.Sprint("start-", servers), fleet{servers: servers, tools: 30, startup: 300 * time.Millisecond}
	return experiment{
		name: name, fleet: f, contenders: contenders, slowBaseline: timeAtMost == 0,
		measure: func(t *trial) error {
			t.record(name, t.listed.Seconds()*1000)
			return errors.Join(t.memory(name+" memory"), t.memoryInUse(name+" in use"))
		},
		rows: []row{
			{title: fmt.Sprintf("Start to a list of %d × %d tools, ms", servers, f.tools), metric: name, against: baseline, atMost: timeAtMost},
			{title: "Memory then, MiB", metric: name + " memory", against: baseline},
			{title: "  of that private, MiB", metric: name + " memory private", against: baseline},
			{title: "Proportional memory in use, with the keeper, MiB", metric: name + " in use", against: baseline, atMost: memoryAtMost},
		},
	}
}

func (e *experiment) run(ctx context.Context, w *workshop, opt options, results results) (err error) {
	if slices.Contains(e.contenders, paddock) {
		if err := w.install(ctx, e.fleet); err != nil {
			return err
		}
	}
	if e.pinned {
		var unpin func() error
		if unpin, err = pin(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, unpin()) }()
	}
	if e.once {
		opt.rounds = 1
	}
	for round := range opt.rounds {
		for i := range e.contenders {
			name := e.contenders[(round+i)%len(e.contenders)] // none always goes first
			if name == baseline && round > 0 && e.slowBaseline {
				continue
			}
			t := trial{period: opt.period, record: func(metric string, samples ...float64) {
				results[series{metric, name}] = append(results[series{metric, name}], samples...)
			}}
			ctx, cancel := context.WithTimeout(ctx, timeout+20*opt.period)
			err := t.run(w.contender(ctx, name, e.fleet), e.fleet.servers*e.fleet.tools, e.measure)
			if cancel(); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}
