//go:build linux

package main

import (
	"fmt"
	"io"
	"strings"
	"sync"

	"paddock/manifest/plain"
)

// A report is a table with a row for each server, printed as it goes, and then the totals.
type report struct {
	mu     sync.Mutex
	out    io.Writer
	modes  []mode
	totals map[group]*tally
	failed bool
}

// A group is the servers that are counted together.
type group struct {
	mode   mode
	unseen bool
}

type tally struct {
	tried, worked, bound int
	within               [3]int // those that worked with at most 0, 1 and 2 questions
}

func newReport(out io.Writer, modes []mode) *report {
	fmt.Fprintf(out, "%-20s", "server")
	for _, m := range modes {
		fmt.Fprintf(out, " %-26s", m)
	}
	fmt.Fprintln(out)
	return &report{out: out, modes: modes, totals: map[group]*tally{}}
}

func (r *report) add(s server, outcomes map[mode]outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.out, "%-20s", s.Name)
	var notes strings.Builder
	for _, m := range r.modes {
		o := outcomes[m]
		fmt.Fprintf(r.out, " %-26s", o)
		for _, question := range o.Questions {
			fmt.Fprintf(&notes, "    %s asked: %.200s\n", m, plain.Line(question))
		}
		if o.Failure != "" {
			r.failed = true
			fmt.Fprintf(&notes, "    %s: %.400s\n", m, plain.Line(o.Failure))
		}
		if m == direct || outcomes[direct].Failure == "" { // Paddock cannot mend what fails without it
			r.count(group{m, s.Unseen}, o)
		}
	}
	fmt.Fprintf(r.out, "\n%s", &notes)
}

func (o outcome) String() string {
	text := "works"
	if o.Failure != "" {
		text = "FAILS"
	}
	if len(o.Questions) > 0 {
		text += fmt.Sprintf(", %d asked", len(o.Questions))
	}
	if o.Repeats > 0 {
		text += fmt.Sprintf(", %d again", o.Repeats)
	}
	if o.Bound {
		text += ", bound"
	}
	return text
}

func (r *report) count(g group, o outcome) {
	if r.totals[g] == nil {
		r.totals[g] = &tally{}
	}
	t := r.totals[g]
	if t.tried++; o.Failure != "" {
		return
	}
	if t.worked++; o.Bound {
		t.bound++
	}
	for n := len(o.Questions); n < len(t.within); n++ {
		t.within[n]++
	}
}

func (r *report) summarize() {
	for _, unseen := range []bool{false, true} {
		for _, m := range r.modes {
			t := r.totals[group{m, unseen}]
			if t == nil {
				continue
			}
			share := func(n int) string { return fmt.Sprintf("%d (%d%%)", n, 100*n/t.tried) }
			fmt.Fprintf(r.out, "\n%s%s: of %d, %s work", map[bool]string{true: "unseen, "}[unseen], m, t.tried, share(t.worked))
			if m != direct {
				fmt.Fprintf(r.out, "; %s with at most two questions, %s with at most one, %s with none; %d with a bound key",
					share(t.within[2]), share(t.within[1]), share(t.within[0]), t.bound)
			}
		}
	}
	fmt.Fprintln(r.out)
}
