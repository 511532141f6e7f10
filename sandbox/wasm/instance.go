package wasm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"
)

// hostModule is where a module imports call and answer from.
const hostModule = "paddock"

// surroundings are what every instance has: streams, clocks and random numbers, and no files or sockets.
func (w *worker) surroundings() wazero.ModuleConfig {
	return wazero.NewModuleConfig().WithName("").
		WithArgs(append([]string{filepath.Base(w.module.Path)}, w.module.Args...)...).
		WithStdout(writer(w.print)).WithStderr(writer(w.complain)).
		WithSysWalltime().WithSysNanotime().WithNanosleep(w.sleep).WithRandSource(rand.Reader)
}

// run runs a fresh instance.
func (w *worker) run(ctx context.Context, config wazero.ModuleConfig) (exitCode uint32, _ error) {
	instance, err := w.runtime.InstantiateModule(experimental.WithMemoryAllocator(ctx, &w.memory), w.compiled, config)
	if err == nil {
		return 0, instance.Close(ctx)
	}
	if exit, ok := errors.AsType[*sys.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	// wazero does not export its errors.
	trap := strings.TrimPrefix(err.Error(), "module[] function[_start] failed: ")
	if strings.HasPrefix(strings.TrimPrefix(trap, "wasm error: "), "stack overflow") {
		return 0, Stack
	}
	return 0, fmt.Errorf("trapped: %s", trap)
}

type writer func([]byte)

func (w writer) Write(text []byte) (int, error) {
	w(text)
	return len(text), nil
}

func (w *worker) print(text []byte) {
	if len(w.stdout)+len(text) > MaxOutput {
		w.quit(Output)
	}
	w.stdout = append(w.stdout, text...)
}

// complain passes text on at once, so that it outlives a run that is killed.
func (w *worker) complain(text []byte) { w.send(frame{kind: stderr, body: text}) }

func (w *worker) sleep(nanoseconds int64) {
	w.send(frame{kind: sleep, head: strconv.FormatInt(nanoseconds, 10)})
	time.Sleep(time.Duration(nanoseconds))
}

func (w *worker) offerHost(ctx context.Context) error {
	const i32 = api.ValueTypeI32
	host := w.runtime.NewHostModuleBuilder(hostModule)
	host.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(w.call), []api.ValueType{i32, i32, i32, i32}, []api.ValueType{i32}).Export("call")
	host.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(w.copyAnswer), []api.ValueType{i32}, nil).Export("answer")
	_, err := host.Instantiate(ctx)
	return err
}

// call is call(method, method_length, params, params_length) -> answer_length.
func (w *worker) call(_ context.Context, instance api.Module, stack []uint64) {
	w.send(frame{call, string(w.view(instance, stack[0], stack[1])), w.view(instance, stack[2], stack[3])})
	w.answer = w.receive().body
	stack[0] = uint64(len(w.answer))
}

// copyAnswer is answer(buffer).
func (w *worker) copyAnswer(_ context.Context, instance api.Module, stack []uint64) {
	copy(w.view(instance, stack[0], uint64(len(w.answer))), w.answer)
}

func (w *worker) view(instance api.Module, address, length uint64) []byte {
	view, ok := instance.Memory().Read(api.DecodeU32(address), api.DecodeU32(length))
	if !ok {
		w.quit(errors.New("trapped: it gave a host call an address outside its memory"))
	}
	return view
}
