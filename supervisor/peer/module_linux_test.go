package peer_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"paddock/manifest"
	"paddock/sandbox"
	"paddock/sandbox/wasm"
	"paddock/sandbox/wasm/wasmtest"
	"paddock/supervisor"
	"paddock/supervisor/peer"
)

type testLog struct{ *testing.T }

func (l testLog) Print(lines string)    { l.Log(lines) }
func (testLog) Mask(text string) string { return text }

func TestConcurrentRunsEachGetTheirOwnOutcome(t *testing.T) {
	if err := sandbox.Available(); err != nil {
		t.Skip(err)
	}
	path, cache := filepath.Join(t.TempDir(), "plugin.wasm"), t.TempDir()
	self, err := os.Executable()
	if err := errors.Join(err, os.WriteFile(path, wasmtest.Module(), 0o600)); err != nil {
		t.Fatal(err)
	}
	m := peer.NewModule(manifest.Limits{}.WithDefaults(), func() (*supervisor.Process, error) {
		command := sandbox.Command{Path: self, Args: wasm.Module{Path: path, SizeMB: 1, MemoryMB: 1}.Argv()}
		return supervisor.Launch(sandbox.Policy{Package: []string{self, path}, Home: cache, Brief: true}, command, testLog{t})
	})

	var callers sync.WaitGroup
	for caller := range 24 {
		callers.Go(func() {
			for turn := range 20 {
				tool, word := "echo", fmt.Sprintf(`{"word":"%d.%d"}`, caller, turn)
				if caller == turn && caller%4 == 0 {
					tool = []string{"loop", "grow", "trap"}[caller%3]
				}
				result, err := m.Run(t.Context(), peer.Job{Env: "PADDOCK_TOOL=" + tool, Input: []byte(word), Log: testLog{t}})
				if tool == "echo" && !strings.Contains(string(result), word) || tool != "echo" && !errors.As(err, new(peer.Stopped)) {
					t.Errorf("%s %s gave %s, %v", tool, word, result, err)
				}
			}
		})
	}
	callers.Wait()

	m.Close(errors.New("closed"))
	if _, err := m.Run(t.Context(), peer.Job{}); !errors.As(err, new(peer.NotStarted)) || !m.Unused() {
		t.Errorf("after Close, a run gave %v, and Unused is %v", err, m.Unused())
	}
}
