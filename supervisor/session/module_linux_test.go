package session_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"paddock/manifest"
	"paddock/sandbox"
	"paddock/sandbox/wasm"
	"paddock/sandbox/wasm/wasmtest"
	"paddock/supervisor"
	"paddock/supervisor/peer"
	"paddock/supervisor/session"
)

const echoManifest = `name = "echo"
main = "plugin.wasm"
allow = { agents = "tools", exec = "sh" }
tools = [{ name = "echo" }, { name = "shell", run = ["sh", "-c", 'read -r line; echo "$line"'] }]
`

const echoInGo = `package main

import ("encoding/json"; "os")

func main() {
	var arguments map[string]any
	json.NewDecoder(os.Stdin).Decode(&arguments)
	json.NewEncoder(os.Stdout).Encode(arguments)
}
`

const echoed = `{"word":"hello"}`

// BenchmarkModuleCall sets a warm call beside a shell run tool that does the same, both asked over MCP,
// and beside compiling and interpreting the module for each call, in this very process. Since
// that has no MCP on its way, it is also set beside a run that has none, as an event's has not.
func BenchmarkModuleCall(b *testing.B) {
	b.Run("small", func(b *testing.B) { compareCalls(b, wasmtest.Module()) })
	b.Run("go", func(b *testing.B) {
		dir := b.TempDir()
		must(b, os.WriteFile(filepath.Join(dir, "main.go"), []byte(echoInGo), 0o600))
		build := exec.Command("go", "build", "-ldflags=-s", "-o", "plugin.wasm", "main.go")
		build.Dir, build.Env, build.Stderr = dir, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm"), b.Output()
		must(b, build.Run())
		code, err := os.ReadFile(filepath.Join(dir, "plugin.wasm"))
		must(b, err)
		compareCalls(b, code)
	})
}

func compareCalls(b *testing.B, code []byte) {
	ask := connect(b, openEcho(b, code))
	call := func(tool string) func() (string, error) {
		return func() (string, error) {
			return ask("tools/call", `{"name":"plugin_echo_`+tool+`","arguments":`+echoed+`}`)
		}
	}
	contenders := []func() (string, error){call("echo"), call("shell"), func() (string, error) { return interpret(b.Context(), code) }, runDirectly(b, code)}
	samples := make([][]float64, len(contenders))
	for b.Loop() {
		for i, contender := range contenders {
			for until := time.Now().Add(50 * time.Millisecond); time.Now().Before(until); {
				began := time.Now()
				output, err := contender()
				samples[i] = append(samples[i], time.Since(began).Seconds()*1e6)
				if err != nil || !strings.Contains(output, echoed) || strings.Contains(output, "isError") {
					b.Fatalf("contender %d gave %q, %v", i, output, err)
				}
			}
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(samples[i]))[len(samples[i])/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), "µs/call")
	b.ReportMetric(median(1)/median(0), "×-shell")
	b.ReportMetric(median(2)/median(0), "×-interpreted")
	b.ReportMetric(median(3), "µs/event")
	b.ReportMetric(median(2)/median(3), "×-interpreted/event")
}

// runDirectly returns a function that runs a module in a confined worker, as the handler of an event does.
func runDirectly(b *testing.B, code []byte) func() (string, error) {
	path, cache, limits := filepath.Join(b.TempDir(), "plugin.wasm"), b.TempDir(), manifest.Limits{}.WithDefaults()
	self, err := os.Executable()
	must(b, errors.Join(err, os.WriteFile(path, code, 0o600)))
	module := peer.NewModule(limits, func() (*supervisor.Process, error) {
		argv := wasm.Module{Path: path, SizeMB: limits.WasmModuleMB, MemoryMB: limits.WasmMemoryMB}.Argv()
		return supervisor.Launch(sandbox.Policy{Package: []string{self, path}, Home: cache, Brief: true}, sandbox.Command{Path: self, Args: argv}, benchLog{b})
	})
	b.Cleanup(func() { module.Close(context.Canceled) })
	must(b, module.Compile(b.Context()))
	return func() (string, error) {
		result, err := module.Run(context.Background(), peer.Job{Env: "PADDOCK_TOOL=echo", Input: []byte(echoed), Log: benchLog{b}})
		return string(result), err
	}
}

type benchLog struct{ *testing.B }

func (l benchLog) Print(lines string)    { l.Log(lines) }
func (benchLog) Mask(text string) string { return text }

// connect serves a session on pipes, and returns a function that sends a request and waits for its reply.
func connect(b *testing.B, s *session.Session) func(method, params string) (string, error) {
	in, requests, err := os.Pipe()
	must(b, err)
	replies, out, err := os.Pipe()
	must(b, err)
	served := make(chan error, 1)
	go func() { served <- s.Serve(context.Background(), in, out) }()
	b.Cleanup(func() { must(b, errors.Join(requests.Close(), <-served, replies.Close())) })
	lines := bufio.NewReader(replies)
	ask := func(method, params string) (string, error) {
		if _, err := requests.WriteString(`{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + "}\n"); err != nil {
			return "", err
		}
		return lines.ReadString('\n')
	}
	_, err = ask("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	must(b, err)
	return ask
}

func openEcho(b *testing.B, code []byte) *session.Session {
	state, dir := openState(b), b.TempDir()
	must(b, os.WriteFile(filepath.Join(dir, "plugin.wasm"), code, 0o600))
	install(b, state, dir, echoManifest)
	return openSession(b, state)
}

func interpret(ctx context.Context, code []byte) (string, error) {
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter().WithCloseOnContextDone(true))
	defer runtime.Close(ctx)
	wasi_snapshot_preview1.MustInstantiate(ctx, runtime)
	_, err := runtime.NewHostModuleBuilder("paddock").
		NewFunctionBuilder().WithFunc(func(_, _, _, _ uint32) uint32 { return 0 }).Export("call").
		NewFunctionBuilder().WithFunc(func(uint32) {}).Export("answer").Instantiate(ctx)
	if err != nil {
		return "", err
	}
	var stdout bytes.Buffer
	config := wazero.NewModuleConfig().WithEnv("PADDOCK_TOOL", "echo").WithStdin(strings.NewReader(echoed)).WithStdout(&stdout)
	_, err = runtime.InstantiateWithConfig(ctx, code, config)
	return stdout.String(), err
}
