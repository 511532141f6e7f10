package wasm

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/tetratelabs/wazero"
)

func init() {
	if len(os.Args) < 4 || os.Args[0] != workerName {
		return
	}
	w := &worker{line: line{bufio.NewReader(os.Stdin), bufio.NewWriter(os.Stdout)}}
	w.module = Module{Path: os.Args[1], Args: os.Args[4:]}
	w.module.SizeMB, _ = strconv.Atoi(os.Args[2]) // zero lets nothing run
	w.module.MemoryMB, _ = strconv.Atoi(os.Args[3])
	w.quit(w.serve(context.Background()))
}

// A worker is the state of a worker process.
type worker struct {
	line     line
	module   Module
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	memory   memory

	stdout []byte // of the present run
	answer []byte // to its last host call
}

// serve compiles the module, and runs it for as long as that goes well.
func (w *worker) serve(ctx context.Context) error {
	if err := w.load(ctx); err != nil {
		return err
	}
	if err := w.memory.reserve(w.module.MemoryMB<<20, func() { w.quit(Memory) }); err != nil {
		return err
	}
	// Native code cannot be preempted, so a collector on another thread would spin at the run's expense.
	runtime.GOMAXPROCS(1)
	debug.FreeOSMemory()
	w.send(frame{kind: ready})
	for config := w.surroundings(); ; {
		job := w.receive()
		name, value, _ := strings.Cut(job.head, "=")
		code, err := w.run(ctx, config.WithEnv(name, value).WithStdin(bytes.NewReader(job.body)))
		if err != nil {
			return err
		}
		w.send(frame{exited, strconv.FormatUint(uint64(code), 10), w.stdout})
		w.stdout, w.answer = nil, nil
		if err := w.memory.wipe(); err != nil {
			return err
		}
	}
}

func (w *worker) send(f frame) {
	if len(f.body) > MaxOutput {
		w.quit(Output)
	}
	if err := w.line.send(f); err != nil {
		w.quit(err)
	}
}

func (w *worker) receive() frame {
	f, err := w.line.receive(math.MaxUint32)
	if errors.Is(err, io.EOF) {
		os.Exit(0)
	} else if err != nil {
		w.quit(err)
	}
	return f
}

// quit tells Paddock why, and ends the process. Called from within a run, it gives the module no chance to carry on.
func (w *worker) quit(why error) {
	last := frame{kind: faulted, head: why.Error()}
	if limit, ok := errors.AsType[Limit](why); ok {
		last = frame{kind: passed, head: string(limit)}
	}
	_ = w.line.send(last) // there is nobody else to tell
	os.Exit(1)
}
