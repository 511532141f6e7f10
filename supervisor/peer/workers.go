package peer

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"paddock/manifest"
	"paddock/sandbox/wasm"
	"paddock/supervisor"
)

const (
	// maxWorkers is how many runs of one module go on at once. More wait their turn.
	maxWorkers = 16
	// timeout is how long a run waits for a busy worker before another is started for it.
	timeout = 10 * time.Millisecond
	// How long an unused worker lives: the only one, and each further one.
	lastIdle, spareIdle = 10 * time.Minute, 10 * time.Second
)

// A Module is one WebAssembly module under one set of limits, with as many
// workers as its runs need. It is safe for concurrent use.
type Module struct {
	launch   func() (*supervisor.Process, error)
	limits   manifest.Limits
	ctx      context.Context // ends at Close
	cancel   context.CancelCauseFunc
	starting sync.WaitGroup

	mu       sync.Mutex
	workers  []*worker
	idle     []*worker     // the most recently used last
	starts   int           // under way
	compiled bool          // a worker has started, so the cache has the code
	changed  chan struct{} // closed and replaced when a waiting run should look again
	retired  bool
	closed   error
}

type worker struct {
	*wasm.Worker
	process *supervisor.Process
	unused  *time.Timer
}

// NewModule returns a module that has no worker yet. launch starts one.
func NewModule(limits manifest.Limits, launch func() (*supervisor.Process, error)) *Module {
	m := &Module{launch: launch, limits: limits, changed: make(chan struct{})}
	m.ctx, m.cancel = context.WithCancelCause(context.Background())
	return m
}

// Compile starts a worker, and so finds whether the module can run at all.
func (m *Module) Compile(ctx context.Context) error {
	w, err := m.take(ctx)
	if err == nil {
		m.release(w)
	}
	return err
}

// take returns whichever worker is free first: one that ends its run, or one that is started meanwhile.
func (m *Module) take(ctx context.Context) (*worker, error) {
	var started chan error // of the start that this run has asked for
	for since := time.Now(); ctx.Err() == nil; {
		m.mu.Lock()
		w, closed, changed := m.popIdle(), m.closed, m.changed
		left := timeout - time.Since(since)
		if w == nil && closed == nil && started == nil && m.mayGrow(left <= 0) {
			started = m.grow()
		}
		m.mu.Unlock()
		if closed != nil || w != nil {
			return w, closed
		}
		var impatient <-chan time.Time
		if left > 0 {
			impatient = time.After(left)
		}
		select {
		case err := <-started:
			if started = nil; err != nil {
				return nil, err
			}
		case <-changed:
		case <-impatient:
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// popIdle passes over a worker that has died unused. The caller holds m.mu.
func (m *Module) popIdle() *worker {
	for len(m.idle) > 0 {
		w := m.idle[len(m.idle)-1]
		m.idle = m.idle[:len(m.idle)-1]
		w.unused.Stop()
		select {
		case <-w.process.Done():
			m.forget(w)
			kill(w.process)
		default:
			return w
		}
	}
	return nil
}

func (m *Module) mayGrow(impatient bool) bool {
	count := len(m.workers) + m.starts
	return count == 0 || impatient && m.compiled && count < maxWorkers
}

// grow starts a worker in the background. The caller holds m.mu.
func (m *Module) grow() chan error {
	m.starts++
	started := make(chan error, 1)
	m.starting.Go(func() {
		w, err := m.start()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.starts--
		if err == nil {
			w.unused = time.AfterFunc(lastIdle, func() { m.expire(w) })
			m.compiled, m.workers = true, append(m.workers, w)
			m.pushIdle(w)
		} else {
			m.wake()
		}
		started <- err
	})
	return started
}

func (m *Module) start() (*worker, error) {
	ctx, cancel := m.withRunLimit(m.ctx, "was not compiled within")
	defer cancel()
	process, err := m.launch()
	if err != nil {
		return nil, err
	}
	attached, err := wasm.Attach(ctx, process.PID(), process.Stdin, process.Stdout, func() { process.Process.Stop(0) })
	if err != nil {
		kill(process)
		return nil, m.explain(process, err)
	}
	return &worker{Worker: attached, process: process}, nil
}

func (m *Module) withRunLimit(ctx context.Context, outcome string) (context.Context, context.CancelFunc) {
	limit := time.Duration(m.limits.RunSeconds) * time.Second
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s %v, its run_seconds limit", outcome, limit))
}

func (m *Module) release(w *worker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pushIdle(w)
}

func (m *Module) pushIdle(w *worker) {
	switch m.idle = append(m.idle, w); {
	case m.retired:
		w.unused.Reset(timeout)
	case len(m.idle) == 1:
		w.unused.Reset(lastIdle)
	default:
		w.unused.Reset(spareIdle)
	}
	m.wake()
}

func (m *Module) wake() {
	close(m.changed)
	m.changed = make(chan struct{})
}

func (m *Module) expire(w *worker) {
	m.mu.Lock()
	i := slices.Index(m.idle, w)
	if i >= 0 {
		m.idle = slices.Delete(m.idle, i, i+1)
	}
	m.mu.Unlock()
	if i >= 0 {
		m.dismiss(w)
	}
}

// dismiss ends a worker that is not idle.
func (m *Module) dismiss(w *worker) {
	kill(w.process)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forget(w)
}

func (m *Module) forget(w *worker) {
	m.workers = slices.DeleteFunc(m.workers, func(other *worker) bool { return other == w })
	m.wake()
}

// kill needs no manners, since a worker holds nothing.
func kill(process *supervisor.Process) {
	process.Process.Stop(0)
	<-process.Done()
	process.Stdin.Close()
	process.Stdout.Close()
}

// Usage returns the process and resident bytes of the largest worker, or zeros if there is none.
func (m *Module) Usage() (pid int, memory int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.workers {
		if used := w.process.Memory(); used >= memory {
			pid, memory = w.process.PID(), used
		}
	}
	return pid, memory
}

// Retire keeps no worker that has nothing to do.
func (m *Module) Retire() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retired = true
	for _, w := range m.idle {
		w.unused.Reset(0)
	}
}

// Unused reports whether the module has no worker, and is starting none.
func (m *Module) Unused() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.workers)+m.starts == 0
}

// Close ends every run with reason, and returns when the workers are gone.
func (m *Module) Close(reason error) {
	m.mu.Lock()
	m.closed = reason
	m.wake()
	m.mu.Unlock()
	m.cancel(reason)
	m.starting.Wait()
	m.mu.Lock()
	workers := slices.Clone(m.workers)
	m.mu.Unlock()
	var ending sync.WaitGroup
	for _, w := range workers {
		ending.Go(func() {
			m.dismiss(w)
			w.unused.Stop()
		})
	}
	ending.Wait()
}
