// Package command stands behind exec.run: one confined program, run to its end. See [Run].
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
	"unicode/utf8"

	"paddock/capability/host"
	"paddock/manifest/bounded"
	"paddock/sandbox"
)

// maxOutput bounds stdout, and stderr likewise.
const maxOutput = 8 << 20

// A limit is a reason to stop a program that still gets its result.
type limit string

func (l limit) Error() string { return string(l) }

// Run gives a program stdin, and returns what it printed before it ended or passed a limit.
func Run(ctx context.Context, policy sandbox.Policy, command sandbox.Command, stdin string, timeout time.Duration) (result host.ExecResult, _ error) {
	process, streams, err := start(policy, command)
	if err != nil {
		return result, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(timeout, func() { stop(limit(fmt.Sprintf("it ran for more than %v", timeout))) }).Stop()
	defer context.AfterFunc(ctx, func() { process.Stop(0) })()

	var copying sync.WaitGroup
	copying.Go(func() {
		defer streams[0].Close()
		_, _ = streams[0].WriteString(stdin) // a program need not read it
	})
	for i, text := range []*string{&result.Stdout, &result.Stderr} {
		copying.Go(func() {
			defer streams[i+1].Close()
			output, err := bounded.Read(streams[i+1], maxOutput)
			if *text = string(output); errors.Is(err, bounded.ErrTooLarge) {
				stop(limit(fmt.Sprintf("it printed more than %d MiB", maxOutput>>20)))
			}
		})
	}
	exit := process.Wait()
	copying.Wait()

	if !utf8.ValidString(result.Stdout) {
		result.Base64 = []byte(result.Stdout)
	}
	result.Code = exit.Code
	if passed, ok := errors.AsType[limit](context.Cause(ctx)); ok {
		result.Code, result.Stopped = -1, string(passed)
	} else if ctx.Err() != nil {
		return host.ExecResult{}, context.Cause(ctx)
	} else if exit.Code < 0 {
		result.Stopped = "it was " + exit.String()
	}
	return result, nil
}

// start returns our ends of the process's three streams.
func start(policy sandbox.Policy, command sandbox.Command) (process *sandbox.Process, ours [3]*os.File, err error) {
	var errs [3]error
	command.Stdin, ours[0], errs[0] = os.Pipe()
	ours[1], command.Stdout, errs[1] = os.Pipe()
	ours[2], command.Stderr, errs[2] = os.Pipe()
	if err = cmp.Or(errs[:]...); err == nil {
		process, err = sandbox.Start(policy, command)
	}
	for i, theirs := range []*os.File{command.Stdin, command.Stdout, command.Stderr} {
		if theirs.Close(); err != nil {
			ours[i].Close()
		}
	}
	return process, ours, err
}
