package wasm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"paddock/manifest/bounded"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// keptModules is how many modules a cache holds: the one in use, an update, and one to roll back to.
const keptModules = 3

// load makes the module ready to run. The error follows the module's name.
func (w *worker) load(ctx context.Context) error {
	code, err := w.module.read()
	if err != nil {
		return err
	}
	code = joinData(code, w.module.MemoryMB<<20)
	cache := filepath.Join(os.Getenv("HOME"), fmt.Sprintf("%x", sha256.Sum256(code)))
	_, uncached := os.Stat(cache)
	if err = w.compile(ctx, code, cache); err != nil && uncached == nil && os.RemoveAll(cache) == nil {
		err = w.compile(ctx, code, cache) // it may have been the cache that was damaged
	}
	if err != nil {
		_ = os.RemoveAll(cache) // it would only take a good one's place
		return fmt.Errorf("cannot be compiled: %w; build it again as a WASI preview 1 command", err)
	}
	keepRecent(cache)
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, w.runtime); err != nil {
		return err
	}
	if err := w.offerHost(ctx); err != nil {
		return err
	}
	return w.checkInterface()
}

func (m Module) read() ([]byte, error) {
	code, err := bounded.ReadFile(m.Path, m.SizeMB<<20)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("has no file %s; build it first", filepath.Base(m.Path))
	case errors.Is(err, bounded.ErrTooLarge):
		return nil, Size
	case err != nil:
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	return code, nil
}

func (w *worker) compile(ctx context.Context, code []byte, folder string) error {
	cache, err := wazero.NewCompilationCacheWithDir(folder)
	if err != nil {
		return err
	}
	w.runtime = wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(cache).WithDebugInfoEnabled(false))
	w.compiled, err = w.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, min(runtime.GOMAXPROCS(0), 4)), code)
	return err
}

// keepRecent marks a module's folder as used, and removes those beside it that
// were used longest ago. Whatever goes wrong costs only space or a compilation.
func keepRecent(folder string) {
	_ = os.Chtimes(folder, time.Time{}, time.Now())
	entries, _ := os.ReadDir(filepath.Dir(folder))
	var folders []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			folders = append(folders, info)
		}
	}
	slices.SortFunc(folders, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range folders[min(len(folders), keptModules):] {
		_ = os.RemoveAll(filepath.Join(filepath.Dir(folder), old.Name()))
	}
}

// checkInterface finds now what would make every run fail.
func (w *worker) checkInterface() error {
	if w.compiled.ExportedFunctions()["_start"] == nil {
		return errors.New("exports no _start; build it as a WASI preview 1 command, not as a library")
	}
	for _, wanted := range w.compiled.ImportedFunctions() {
		from, name, _ := wanted.Import()
		if host := w.runtime.Module(from); host == nil || host.ExportedFunctionDefinitions()[name] == nil {
			return fmt.Errorf("imports %q from %q, which Paddock does not have; import only from %s and %s", name, from, wasi_snapshot_preview1.ModuleName, hostModule)
		}
	}
	for _, memory := range w.compiled.ExportedMemories() {
		if int(memory.Min())*pageSize > w.module.MemoryMB<<20 {
			return Memory
		}
	}
	return nil
}
