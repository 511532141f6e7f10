package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"text/tabwriter"
)

// results holds the samples of all rounds.
type results map[series][]float64

type series struct{ metric, contender string }

// A row of the report shows one metric, and how Paddock compares.
type row struct {
	title, metric   string
	tail            bool    // the 99th percentile, not the median
	against         string  // the contender that the ratio is to
	added           bool    // the ratio is of what each adds to a direct call
	atMost, atLeast float64 // the target for the ratio, if there is one
}

// value returns a contender's figure, or NaN if it was not measured.
func (r row) value(all results, contender string) float64 {
	samples := slices.Sorted(slices.Values(all[series{r.metric, contender}]))
	switch {
	case len(samples) == 0:
		return math.NaN()
	case r.tail:
		return samples[len(samples)*99/100]
	}
	return samples[len(samples)/2]
}

func (r row) ratio(all results) float64 {
	floor := 0.0
	if r.added {
		floor = r.value(all, direct)
	}
	if ours, theirs := r.value(all, paddock)-floor, r.value(all, r.against)-floor; ours > 0 && theirs > 0 {
		return ours / theirs
	}
	return math.NaN() // noise made one faster than no gateway at all
}

func (r row) comparison(all results) string {
	if r.added {
		return figure(r.ratio(all)) + " × what " + r.against + " adds"
	}
	return figure(r.ratio(all)) + " × " + r.against
}

func (r row) verdict(all results) string {
	target, met := fmt.Sprint("≤ ", r.atMost), r.ratio(all) <= r.atMost
	if r.atLeast > 0 {
		target, met = fmt.Sprint("≥ ", r.atLeast), r.ratio(all) >= r.atLeast
	} else if r.atMost == 0 {
		return ""
	}
	if met {
		return target + " met"
	}
	return target + " MISSED"
}

// figure writes a number to three digits.
func figure(value float64) string {
	if math.IsNaN(value) {
		return "-"
	}
	decimals := 2 - math.Floor(math.Log10(math.Abs(value)))
	return strconv.FormatFloat(value, 'f', int(max(0, min(decimals, 3))), 64)
}

func report(out io.Writer, rows []row, all results, opt options) error {
	fmt.Fprintf(out, "%s; %d rounds of %v\n\n", describeMachine(), opt.rounds, opt.period)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	contenders := []string{direct, cat, baseline, paddock}
	for _, name := range contenders {
		fmt.Fprintf(table, "\t%7s", name)
	}
	fmt.Fprintln(table, "\tratio\ttarget")
	for _, r := range rows {
		fmt.Fprint(table, r.title)
		for _, name := range contenders {
			fmt.Fprintf(table, "\t%7s", figure(r.value(all, name)))
		}
		fmt.Fprintf(table, "\t%s\t%s\n", r.comparison(all), r.verdict(all))
	}
	return table.Flush()
}
