package main

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestRatiosAndVerdicts(t *testing.T) {
	all := results{{"m", direct}: {10}, {"m", cat}: {99, 15, 1}, {"m", paddock}: {19}}
	for want, r := range map[string]row{
		"1.80 × what cat adds ≤ 2 met": {against: cat, added: true, atMost: 2},
		"1.27 × cat ≤ 1.2 MISSED":      {against: cat, atMost: 1.2},
		"0.192 × cat ≥ 0.6 MISSED":     {against: cat, tail: true, atLeast: 0.6},
		"- × go-sdk ≤ 1 MISSED":        {against: baseline, atMost: 1},
	} {
		r.metric = "m"
		if got := r.comparison(all) + " " + r.verdict(all); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyTheRightResultIsAccepted(t *testing.T) {
	for line, right := range map[string]bool{
		`{"jsonrpc":"2.0","id":1,"result":{"a":"b"}}`: true,
		`{"result":{ "a":"\u0062" },"id":1}`:          true,
		`{"jsonrpc":"2.0","id":2,"result":{"a":"b"}}`: false,
		`{"jsonrpc":"2.0","id":1,"result":{"a":"c"}}`: false,
		`{"jsonrpc":"2.0","id":1,"error":{"a":"b"}}`:  false,
	} {
		c := client{lastID: 1, line: []byte(line + "\n")}
		if err := c.expect(`{"a":"b"}`); (err == nil) != right {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestContendersAreMeasuredAndReported(t *testing.T) {
	w, err := newWorkshop(t.Context(), echoProgram, baselineProgram, paddockProgram)
	if err != nil {
		t.Fatal(err)
	}
	defer w.remove()
	all, opt := results{}, options{rounds: 1, period: time.Millisecond}
	var out strings.Builder
	for _, e := range experiments()[:2] {
		if err := errors.Join(e.run(t.Context(), w, opt, all), report(&out, e.rows, all, opt)); err != nil {
			t.Fatal(err)
		}
	}
	for _, title := range []string{"one CPU, p50, µs", "32 in flight"} {
		if !regexp.MustCompile(title + `( +[0-9.]+){4} `).MatchString(out.String()) {
			t.Errorf("the report lacks a figure for %q:\n%s", title, &out)
		}
	}
}
