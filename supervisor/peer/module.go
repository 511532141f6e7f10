package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"paddock/capability/host"
	"paddock/manifest"
	"paddock/sandbox/wasm"
	"paddock/supervisor"
)

const (
	keptStderr  = 16 << 10 // of one run, for the log
	shownStderr = 20       // lines, in a failed result
)

// A Job is one run of a module.
type Job struct {
	Env   string // tells the module what it is run for, as NAME=VALUE
	Input json.RawMessage
	Host  host.Gate
	Log   supervisor.Log // takes its stderr
}

// Stopped is the error of a module that passed a limit, trapped or cannot be loaded, and would do so again.
type Stopped struct{ Err error }

func (s Stopped) Error() string { return s.Err.Error() }

// NotStarted is the error of a run that found no worker.
type NotStarted struct{ Err error }

func (n NotStarted) Error() string { return n.Err.Error() }

// Run runs a fresh instance of the module, and makes a tool result of what it
// prints. The text of an error follows the name of the tool or module.
func (m *Module) Run(ctx context.Context, job Job) (json.RawMessage, error) {
	w, err := m.take(ctx)
	if err != nil {
		return nil, NotStarted{err}
	}
	ctx, cancel := m.withRunLimit(ctx, "was stopped after") // for host calls that never end
	defer cancel()
	var stderr tail
	exit, err := w.Run(ctx, wasm.Job{
		Env: job.Env, Stdin: inputLine(job.Input), Stderr: &stderr, Host: job.Host.Answer,
		Time: time.Duration(m.limits.WasmRunMS) * time.Millisecond, Calls: m.limits.WasmHostCalls,
	})
	if len(stderr) > 0 {
		job.Log.Print(stderr.String())
	}
	if err != nil {
		m.dismiss(w)
		return nil, stderr.after(m.explain(w.process, err), job.Log)
	}
	m.release(w)
	if exit.Code != 0 {
		return failure(job.Log.Mask(string(exit.Stdout)), stderr.after(fmt.Errorf("ended with exit status %d", exit.Code), job.Log))
	}
	return success(exit.Stdout, nil)
}

// explain words the error of a worker whose process has ended.
func (m *Module) explain(process *supervisor.Process, err error) error {
	if limit, ok := errors.AsType[wasm.Limit](err); ok {
		return Stopped{errors.New(passed(limit, m.limits))}
	} else if errors.As(err, new(wasm.Fault)) {
		return Stopped{err}
	} else if !errors.Is(err, wasm.ErrGone) {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed != nil {
		return m.closed
	}
	return fmt.Errorf("lost its worker, which %w", process.Err())
}

func passed(limit wasm.Limit, l manifest.Limits) string {
	switch limit {
	case wasm.Size:
		return fmt.Sprintf("is larger than %d MiB, its wasm_module_mb limit", l.WasmModuleMB)
	case wasm.Memory:
		return fmt.Sprintf("was stopped for wanting more than %d MiB of memory, its wasm_memory_mb limit", l.WasmMemoryMB)
	case wasm.Time:
		return fmt.Sprintf("was stopped after %d ms, its wasm_run_ms limit", l.WasmRunMS)
	case wasm.Calls:
		return fmt.Sprintf("was stopped for making more than %d host calls, its wasm_host_calls limit", l.WasmHostCalls)
	case wasm.Stack:
		return "was stopped for recursing past the limit of its call stack"
	default:
		return fmt.Sprintf("was stopped for putting out more than %d MiB, the limit for one result or host call", wasm.MaxOutput>>20)
	}
}

// A tail is the end of what one run wrote to stderr.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	*t = append(*t, text[max(0, len(text)-keptStderr):]...)
	*t = (*t)[max(0, len(*t)-keptStderr):]
	return len(text), nil
}

func (t *tail) String() string { return strings.TrimRight(string(*t), "\n") }

// after adds the last lines to an error.
func (t *tail) after(err error, log supervisor.Log) error {
	if len(*t) == 0 {
		return err
	}
	lines := strings.Split(log.Mask(t.String()), "\n")
	return fmt.Errorf("%w. The end of its stderr:\n%s", err, strings.Join(lines[max(0, len(lines)-shownStderr):], "\n"))
}
