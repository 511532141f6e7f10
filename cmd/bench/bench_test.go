package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"paddock/sandbox"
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

func TestEveryContenderIsMeasured(t *testing.T) {
	if err := sandbox.Available(); err != nil {
		t.Skip(err)
	}
	var out strings.Builder
	if err := run(t.Context(), options{rounds: 1, period: time.Millisecond, only: regexp.MustCompile("pinned|calls")}, &out); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`32 in flight( +[0-9.]+){5} × cat`).MatchString(out.String()) {
		t.Errorf("the report lacks a figure:\n%s", &out)
	}
}
