//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
)

// A result is what is kept of a trial, beside its log.
type result struct {
	Server  server
	Outcome outcome
}

// outcome runs the trial. With reuse it does not if the same entry worked last time.
func (t trial) outcome(ctx context.Context, reuse bool) (outcome, error) {
	name := filepath.Join(t.Dir, "results", t.Name+"."+string(t.Mode))
	var last result
	if text, err := os.ReadFile(name + ".json"); reuse && err == nil && json.Unmarshal(text, &last) == nil &&
		last.Outcome.Failure == "" && reflect.DeepEqual(last.Server, t.server) {
		return last.Outcome, nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return outcome{}, err
	}
	log, err := os.Create(name + ".log")
	if err != nil {
		return outcome{}, err
	}
	defer log.Close()
	if t.log = log; t.Verbose {
		t.log = io.MultiWriter(log, os.Stderr)
	}
	o, err := isolate(ctx, t)
	if err != nil {
		return o, err
	}
	text, err := json.Marshal(result{t.server, o})
	return o, cmp.Or(err, os.WriteFile(name+".json", text, 0o644))
}
