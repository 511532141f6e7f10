// Package wasm runs a WebAssembly module in a worker: this very program, started again as a confined child.
//
// Start with [Worker.Run], which is Paddock's end. worker.go is the other end, and instance.go is what a
// module sees. A program that imports this package is its own worker; nothing has to be called.
//
// A worker holds one module and does one run at a time, each in a fresh instance. A run that must be stopped
// is killed with its worker. So the module's code needs no checks compiled into it, and holds up no other run.
package wasm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"
)

// MaxOutput is the most that one run may print, or pass to one host call.
const MaxOutput = 64 << 20

// A Limit is the error of a module that has passed one.
type Limit string

// The limits.
const (
	Size   Limit = "size"
	Memory Limit = "memory"
	Time   Limit = "time"
	Calls  Limit = "host calls"
	Stack  Limit = "stack"
	Output Limit = "output"
)

func (l Limit) Error() string { return "passed its limit on " + string(l) }

// A Fault is the error of a module that cannot be loaded, or that has trapped.
type Fault string

func (f Fault) Error() string { return string(f) }

// A Module is what one worker runs.
type Module struct {
	Path             string
	Args             []string // after its own name
	SizeMB, MemoryMB int
}

// workerName is the first word of a worker's command line, by which it knows itself.
const workerName = "paddock-wasm"

// Argv returns the command line that makes this program a worker. It keeps native code in its HOME, and trusts what it finds there.
func (m Module) Argv() []string {
	return append([]string{workerName, m.Path, strconv.Itoa(m.SizeMB), strconv.Itoa(m.MemoryMB)}, m.Args...)
}

// A Job is one run.
type Job struct {
	Env    string // its one variable, as NAME=VALUE
	Stdin  []byte
	Stderr io.Writer
	Host   func(ctx context.Context, method string, params []byte) (answer []byte)
	// Time is for computing and sleeping. Waiting for the host, or for a busy machine, is free.
	Time  time.Duration
	Calls int
}

// An Exit is how a run ended by itself.
type Exit struct {
	Code   int64
	Stdout []byte
}

// ErrGone is the error of a worker that has ended or is out of order.
var ErrGone = errors.New("the worker has ended")

// A Worker is Paddock's end of a worker, which it does not trust. It takes one
// call at a time, and none after an error.
type Worker struct {
	line line
	pid  int
	kill func()
}

// Attach waits until a process that was started with [Module.Argv] has compiled its module.
func Attach(ctx context.Context, pid int, stdin io.Writer, stdout io.Reader, kill func()) (*Worker, error) {
	w := &Worker{line{bufio.NewReader(stdout), bufio.NewWriter(stdin)}, pid, kill}
	spare := context.AfterFunc(ctx, kill)
	first, err := w.receive()
	if !spare() {
		return nil, context.Cause(ctx)
	} else if err != nil || first.kind != ready {
		return nil, cmp.Or(err, ErrGone)
	}
	return w, nil
}

// Run runs a fresh instance to its end. The error is a [Limit], a [Fault], [ErrGone] or the cause of ctx's end.
func (w *Worker) Run(ctx context.Context, job Job) (Exit, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	spare := context.AfterFunc(ctx, w.kill)
	meter := startMeter(w.pid, job.Time, func() { stop(Time) })
	defer meter.stop()
	exit, err := w.converse(ctx, job, meter)
	if !spare() {
		return Exit{}, context.Cause(ctx)
	}
	return exit, err
}

func (w *Worker) converse(ctx context.Context, job Job, meter *meter) (Exit, error) {
	// If the worker cannot be written to, the next receive says so.
	_ = w.line.send(frame{begin, job.Env, job.Stdin})
	for calls := 0; ; {
		f, err := w.receive()
		if err != nil {
			return Exit{}, err
		}
		switch f.kind {
		case call:
			if calls++; calls > job.Calls {
				return Exit{}, Calls
			}
			_ = w.line.send(frame{kind: answer, body: job.Host(ctx, f.head, f.body)})
		case stderr:
			_, _ = job.Stderr.Write(f.body)
		case sleep:
			meter.add(time.Duration(f.number()))
		case exited:
			return Exit{f.number(), f.body}, nil
		default:
			return Exit{}, ErrGone
		}
	}
}

// receive returns the next frame, and a worker's last words as an error.
func (w *Worker) receive() (frame, error) {
	f, err := w.line.receive(MaxOutput)
	switch {
	case err != nil:
		return f, fmt.Errorf("%w: %w", ErrGone, err)
	case f.kind == passed:
		return f, Limit(f.head)
	case f.kind == faulted:
		return f, Fault(f.head)
	}
	return f, nil
}
