//go:build linux

// Corpus measures how many real MCP servers do their job after `paddock import`.
//
// Each server in servers.toml is configured as its README says and makes one
// meaningful call: without Paddock, through it without recipes, and through it
// with them. The servers run in namespaces with no route out, against local
// services and mocks. The client allows whatever Paddock asks, and counts.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// options are the flags that a trial needs.
type options struct {
	Dir     string
	Paddock string
	Verbose bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	job := run
	if isolated() {
		job = runIsolated
	}
	err := job(ctx, os.Args[1:])
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "corpus:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	var o options
	var modes []mode
	flags := flag.NewFlagSet("corpus [SERVER...]", flag.ExitOnError)
	flags.StringVar(&o.Dir, "dir", cmp.Or(os.Getenv("PADDOCK_CORPUS"), "/var/tmp/paddock-corpus"), "keep the servers' packages in this `folder`")
	flags.StringVar(&o.Paddock, "paddock", "bin/paddock", "the `binary` to measure")
	flags.BoolVar(&o.Verbose, "v", false, "show what the servers and Paddock print")
	only := flags.String("modes", "direct,bare,recipes", "run only these `modes`")
	fetchOnly := flags.Bool("fetch", false, "only download the servers")
	strict := flags.Bool("strict", false, "fail unless every server works")
	jobs := flags.Int("jobs", 1, "run this `many` servers at a time")
	resume := flags.Bool("resume", false, "keep the outcomes that worked last time, and run only the others")
	_ = flags.Parse(args) // it exits on an error
	for name := range strings.SplitSeq(*only, ",") {
		if modes = append(modes, mode(name)); !slices.Contains([]mode{direct, bare, recipes}, mode(name)) {
			return fmt.Errorf("%q is not a mode; use direct, bare or recipes", name)
		}
	}
	servers, err := chooseServers(flags.Args())
	if err != nil {
		return err
	}
	if err := fetch(ctx, o.Dir, servers); err != nil || *fetchOnly {
		return err
	}
	if _, err := exec.LookPath(o.Paddock); err != nil {
		return fmt.Errorf("%w; run `just build`", err)
	}
	table := newReport(os.Stdout, modes)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(1, *jobs))
	for _, s := range servers {
		group.Go(func() (err error) {
			outcomes := map[mode]outcome{}
			for _, m := range modes {
				t := trial{options: o, server: s, Mode: m}
				// Paddock has no part in the baseline, so that need not be measured again.
				if outcomes[m], err = t.outcome(ctx, *resume || m == direct && !o.Verbose); err != nil {
					return err
				}
			}
			table.add(s, outcomes)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if table.summarize(); *strict && table.failed {
		return errors.New("a server did not work")
	}
	return nil
}
