// Bench measures what Paddock adds to a server that costs almost nothing.
//
//	go run ./cmd/bench [-rounds N] [-only REGEXP]
//
// It builds Paddock, installs the server in throw-away state with the real
// commands, and measures `paddock serve`, with its defaults, beside three
// others: the server alone; the server between two cats, which is the floor for
// anything that stands in between; and a pass-through on the Go SDK.
//
// Each round starts and measures every one in turn, so that a noisy moment
// affects them alike. Every reply is checked. The exit status is 1 if one is
// wrong, but not if a target is missed: that depends on the machine's load.
//
// Start at the table in experiments.go. Below this folder, launch measures the
// sandbox, hostapi the host API, packages installing, and scale how every job
// grows. The others are parts of this benchmark.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

type options struct {
	rounds int
	period time.Duration
	only   *regexp.Regexp
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	opt := options{only: regexp.MustCompile("")}
	flag.IntVar(&opt.rounds, "rounds", 5, "how many times to start and measure each contender")
	flag.DurationVar(&opt.period, "period", 100*time.Millisecond, "how long each measurement lasts in a round")
	flag.Func("only", "run only the experiments that match this `regexp`: pinned, calls, large, kinds, memory, start-10, start-100",
		func(pattern string) (err error) {
			opt.only, err = regexp.Compile(pattern)
			return err
		})
	flag.Parse()
	if opt.rounds < 1 || opt.period <= 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, opt, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, opt options, out io.Writer) error {
	chosen := slices.DeleteFunc(experiments(), func(e experiment) bool { return !opt.only.MatchString(e.name) })
	if len(chosen) == 0 {
		return fmt.Errorf("no experiment matches %q; see -help", opt.only)
	}
	w, err := newWorkshop(ctx, echoProgram, baselineProgram, paddockProgram)
	if err != nil {
		return err
	}
	defer w.remove()

	results := results{}
	var rows []row
	for _, e := range chosen {
		log.Print("measuring: ", e.name)
		if err := e.run(ctx, w, opt, results); err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
		rows = append(rows, e.rows...)
	}
	return report(out, rows, results, opt)
}
